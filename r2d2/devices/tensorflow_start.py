"""Loads TensorFlow without its start-up noise, and reads its errors."""

import contextlib
import gc
import logging
import os
import platform
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from r2d2.devices.cache import keep_compiled_steps

_left_out: list[str] = []


@contextlib.contextmanager
def captured_stderr() -> Iterator[None]:
    """Holds back what native code prints, and shows it only if the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


def leave_out_unused_imports() -> None:
    """For a process of our own. In a user's, Keras should keep its support for these."""
    _left_out[:] = "boto3", "botocore", "jax", "matplotlib", "pandas", "scipy", "sklearn"


@contextlib.contextmanager
def _without_unused_imports() -> Iterator[None]:
    """TensorFlow and Keras load these packages if they find them, which takes 40% of their time."""
    hidden = [name for name in _left_out if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def set_switches() -> None:
    """TensorFlow reads these on import, and a user's agent may import it before we do."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if platform.machine() == "x86_64":
        # TensorFlow only chooses these kernels on newer Intel CPUs. They halve a convolution's
        # backward pass on the others too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"


def import_tensorflow() -> Any:
    """Set TF_CPP_MIN_LOG_LEVEL yourself to see TensorFlow's own messages."""
    set_switches()
    first = "tensorflow" not in sys.modules
    if first:
        keep_compiled_steps()
    quiet = first and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3"
    collecting = gc.isenabled()
    gc.disable()  # Collections take a tenth of the import's time, and find nothing.
    try:
        with (
            captured_stderr() if quiet else contextlib.nullcontext(),
            _without_unused_imports() if first else contextlib.nullcontext(),
        ):
            import tensorflow as tf
    finally:
        if first and _left_out:  # In our own process, no later collection need walk it either.
            gc.freeze()
        if collecting:
            gc.enable()
    if quiet:
        tf.get_logger().setLevel(logging.ERROR)
    return tf


def cause_of(error: Exception) -> str:
    """An op's error without the tracebacks and the names of nodes that stand around its cause."""
    text = re.sub(r"\{\{[^}]*\}\}|\[\[[^\]]*\]\]|\[Op:[^\]]*\]( name: *\S*)?", "", str(error))
    noise = re.compile(r"\s*(File \"|Detected at node|Graph execution error|<stack traces|Hint: )")
    return " ".join(word for x in text.splitlines() if not noise.match(x) for word in x.split())
