"""Chooses the training device, and sets TensorFlow's threads. This must precede its first op."""

import contextlib
import ctypes
from typing import Any

from r2d2.system import machine
from r2d2.system.errors import InputError
from r2d2.system.group import Group
from r2d2.system.tensorflow_start import import_tensorflow

_USE_CPU = "Or train on the CPU with learner.device=cpu."


def why_unusable(tf: Any) -> str:
    if not tf.test.is_built_with_cuda():
        return "this TensorFlow was built without CUDA. Install the `gpu` extra."
    try:
        code = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError as error:
        return f"NVIDIA's driver does not load ({error}). Install it."
    if code:
        return f"NVIDIA's driver does not start (cuInit gave {code}). Check `nvidia-smi`."
    return (
        "TensorFlow cannot load CUDA's libraries. In a clone of r2d2, run pip install '.[gpu]'. "
        "TF_CPP_MIN_LOG_LEVEL=0 shows which is missing."
    )


def claim_share(
    tf: Any, wanted: str, threads: int | None, group: Group, serial: bool = False
) -> bool:
    """Limits TensorFlow to this rank's GPU and cores, and says whether it has a GPU."""
    gpus = [] if wanted == "cpu" else tf.config.list_physical_devices("GPU")
    own = [gpus[group.local_rank % len(gpus)]] if gpus else []
    threads = threads or cores_per_rank(group)
    # These raise once TensorFlow has run an op, as in a notebook. Its first settings then stand.
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices(own, "GPU")
        for gpu in own:
            tf.config.experimental.set_memory_growth(gpu, True)
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        # With two ops at a time, the order of a sum can depend on which ends first.
        at_a_time = 1 if serial else min(cores_per_rank(group), 2)
        tf.config.threading.set_inter_op_parallelism_threads(at_a_time)
    return bool(own)


def cores_per_rank(group: Group) -> int:
    return max(1, machine.cores() // group.local_size)


def choose_device(wanted: str, threads: int | None, group: Group, serial: bool = False) -> str:
    tf = import_tensorflow()
    own = claim_share(tf, wanted, threads, group, serial)
    if not own and wanted != "cpu" and machine.gpus():
        raise InputError(f"There is a GPU, but {why_unusable(tf)} {_USE_CPU}")
    if not own and wanted == "gpu":
        raise InputError(f"learner.device is gpu, but there is none. Check the host. {_USE_CPU}")
    if not own:
        logical = tf.config.list_logical_devices("CPU")
        return f"CPU:{group.local_rank % len(logical)}"
    try:
        with tf.device("GPU:0"):  # One op from each of cuBLAS and cuDNN.
            tf.matmul(tf.ones([2, 2]), tf.ones([2, 2])).numpy()
            tf.nn.conv2d(tf.ones([1, 4, 4, 2]), tf.ones([3, 3, 2, 2]), 1, "VALID").numpy()
    except (tf.errors.OpError, RuntimeError) as error:
        raise InputError(f"The GPU cannot compute: {error}\nFree or fix it. {_USE_CPU}") from None
    return "GPU:0"
