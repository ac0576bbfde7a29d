"""Loads TensorFlow without its start-up noise."""

import contextlib
import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any


@contextlib.contextmanager
def captured_stderr() -> Iterator[IO[bytes]]:
    """Holds back what native code prints, and shows it only if the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield held
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


def import_tensorflow() -> Any:
    """Set TF_CPP_MIN_LOG_LEVEL yourself to see TensorFlow's own messages."""
    quiet = "tensorflow" not in sys.modules and os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    collecting = gc.isenabled()
    gc.disable()  # Collections take a tenth of the import's time, and find nothing.
    try:
        with captured_stderr() if quiet else contextlib.nullcontext():
            import tensorflow as tf
    finally:
        if collecting:
            gc.enable()
    if quiet:
        tf.get_logger().setLevel(logging.ERROR)
    return tf
