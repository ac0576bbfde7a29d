"""One real allreduce on the training device. Horovod opens NCCL no sooner than for the first."""

import os
import subprocess
import sys

import numpy as np

from r2d2.devices.device import choose_device
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.errors import InputError, RunError
from r2d2.ranks.group import Group

_SECONDS = 300


def try_allreduce(group: Group, device: str) -> str:
    """Every rank must call this together."""
    if len({name[:3] for name in group.gather(device)}) > 1:
        raise RunError("only some ranks have a working GPU, so no allreduce was tried.")
    tf = import_tensorflow()
    with group.together(), group.bounded(), tf.device(device):
        total = (
            group.sum_tensor(tf.identity(np.array([1, group.rank], np.float32))).numpy().tolist()
        )
    if total != [group.size, sum(range(group.size))]:
        raise RunError(f"an allreduce on {device} gave the wrong sums, {total}.")
    through = group.backend if not group.nccl else group.backend.split(", ")[device[:3] == "CPU"]
    staged = ", by way of the host" * (device.startswith("GPU") and not group.nccl)
    return f"an allreduce on {device} works with {through}{staged}"


def try_alone() -> str:
    """As one rank, in a process of its own, since a faulty build can crash or hang."""
    command = [sys.executable, "-P", "-m", __name__]
    environ = os.environ | {"HOROVOD_CONTROLLER": "gloo", "HOROVOD_CPU_OPERATIONS": "gloo"}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=_SECONDS, env=environ
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"An allreduce on the GPU has not ended in {_SECONDS} s.") from None
    if done.returncode:
        raise RunError(f"The GPU is not ready for several learners: {done.stderr.strip()[-2000:]}")
    return done.stdout.strip()


def _main() -> None:
    from r2d2.cluster.horovod_group import HorovodGroup

    try:
        device = choose_device("auto", 1, Group())
        if device.startswith("GPU"):
            print(try_allreduce(HorovodGroup(1), device))
        else:
            print("there is no GPU here to try it on")
    except (InputError, RunError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
