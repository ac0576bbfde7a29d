"""Chooses the training device, and sets TensorFlow's threads. This must precede its first op."""

import contextlib
import ctypes
import os
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

from r2d2.devices import machine
from r2d2.devices.tensorflow_start import cause_of, import_tensorflow
from r2d2.errors import InputError, RunError
from r2d2.ranks.group import Group

_USE_CPU = "Or train on the CPU with learner.device=cpu."
_repeating = threading.Event()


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
    # These raise once TensorFlow has run an op, as in a notebook. Its first settings then stand.
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices(own, "GPU")
        for gpu in own:
            tf.config.experimental.set_memory_growth(gpu, True)
    use_threads(threads or cores_per_rank(group))
    with contextlib.suppress(RuntimeError):
        # With two ops at a time, the order of a sum can depend on which ends first.
        at_a_time = 1 if serial else min(cores_per_rank(group), 2)
        tf.config.threading.set_inter_op_parallelism_threads(at_a_time)
    return bool(own)


def use_threads(threads: int) -> None:
    """For each op. After TensorFlow's first, this changes nothing."""
    with contextlib.suppress(RuntimeError):
        import_tensorflow().config.threading.set_intra_op_parallelism_threads(threads)


def repeat_on_gpu() -> None:
    """From now on, this process's ops give the same bits each time."""
    import_tensorflow().config.experimental.enable_op_determinism()
    _repeating.set()


def repeats_on_gpu() -> bool:
    return _repeating.is_set()


def cores_per_rank(group: Group) -> int:
    return machine.cores(group.local_size)


def choose_device(wanted: str, threads: int | None, group: Group, serial: bool = False) -> str:
    tf = import_tensorflow()
    own = claim_share(tf, wanted, threads, group, serial)
    if not own and wanted != "cpu" and machine.gpus():
        raise InputError(f"There is a GPU, but {why_unusable(tf)} {_USE_CPU}")
    if not own and wanted == "gpu":
        raise InputError(f"learner.device is gpu, but there is none. Check the host. {_USE_CPU}")
    if not own:  # Listing the logical devices would fix the threads, as an op does.
        logical = tf.config.get_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0]
        )
        return f"CPU:{group.local_rank % len(logical) if logical else 0}"
    try:
        with tf.device("GPU:0"):  # One op from each of cuBLAS and cuDNN.
            tf.matmul(tf.ones([2, 2]), tf.ones([2, 2])).numpy()
            tf.nn.conv2d(tf.ones([1, 4, 4, 2]), tf.ones([3, 3, 2, 2]), 1, "VALID").numpy()
    except (tf.errors.OpError, RuntimeError) as error:
        raise InputError(f"The GPU cannot compute: {error}\nFree or fix it. {_USE_CPU}") from None
    try:
        with tf.device("GPU:0"):  # A logarithm comes from libdevice.
            tf.function(lambda x: tf.math.log1p(tf.exp(x)), jit_compile=True)(tf.ones([2])).numpy()
    except tf.errors.OpError as error:
        raise InputError(
            f"XLA cannot compile for the GPU: {cause_of(error)}\nIt needs CUDA's libdevice and "
            "ptxas. In a clone of r2d2, run pip install '.[gpu]', or name a CUDA toolkit with "
            f"XLA_FLAGS=--xla_gpu_cuda_data_dir=/usr/local/cuda. {_USE_CPU}"
        ) from None
    return "GPU:0"


def shared_gpus(device: str, group: Group) -> str | None:
    """Says which ranks have the same GPU, if any do. Every rank must call this together."""
    identity = None
    if device.startswith("GPU"):
        place = int(import_tensorflow().config.get_visible_devices("GPU")[0].name.split(":")[-1])
        cuda, handle, bus = (
            ctypes.CDLL("libcuda.so.1"),
            ctypes.c_int(),
            ctypes.create_string_buffer(32),
        )
        cuda.cuDeviceGet(ctypes.byref(handle), place)
        cuda.cuDeviceGetPCIBusId(bus, len(bus), handle)
        # The slices of one GPU have the same bus, and different names.
        names = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        identity = group.host, bus.value, names[place] if names[0] else str(place)
    identities = group.gather(identity)
    for own in filter(None, identities):
        if len(ranks := [rank for rank, other in enumerate(identities) if other == own]) > 1:
            return (
                f"There are more ranks than GPUs on {own[0]}: ranks {ranks} have the same one, "
                "which NCCL refuses and Gloo makes slow. Launch one rank for each GPU."
            )
    return None


@contextlib.contextmanager
def naming_what_to_lower() -> Iterator[None]:
    """Turns TensorFlow's report of full memory, which runs to pages, into advice."""
    try:
        yield
    except Exception as error:
        tf = sys.modules.get("tensorflow")
        if not tf or not isinstance(error, tf.errors.OpError):
            raise
        cause = cause_of(error)
        if re.search("quota exceeded|No space left", cause):
            raise RunError(f"The disk has filled up ({cause[:200]}). Resume the run.") from None
        copying = "Dst tensor is not initialized" in cause  # A copy to a GPU that is full.
        if not (copying or isinstance(error, tf.errors.ResourceExhaustedError)):
            raise
        raise RunError(
            f"The training device is out of memory ({cause[:200]}). Lower learner.batch_size, "
            "sequence.length, sequence.burn_in, learner.prefetch or network.core_size, raise "
            "learner.minibatches, or set learner.precision=bfloat16. `nvidia-smi` shows what else "
            "uses a GPU."
        ) from None
