"""Checks an installation and, given a config, its environment, network and memory."""

import contextlib
import importlib.metadata
import importlib.util
import socket
import traceback
from collections.abc import Callable

from r2d2.cluster.private_ray import PrivateRay, object_store_bytes
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.layout import LearnerSettings
from r2d2.config.settings import Config
from r2d2.devices import machine
from r2d2.devices.device import choose_device, cores_per_rank, shared_gpus
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.errors import InputError, RunError
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan, make_plan
from r2d2.run.start.ranks import agree_on, join
from r2d2.run.start.request import checked_config, hardware_of
from r2d2.tools.allreduce_check import try_allreduce, try_alone


def doctor(source: ConfigSource | None, overrides: Overrides, show: Callable[[str], None]) -> int:
    """Gives the exit code. Under a launcher, every rank checks and rank 0 shows it all."""
    with contextlib.ExitStack() as stack:
        group, config = join(stack, source, overrides), None
        if source is not None:
            hardware = hardware_of(group)
            config, _ = agree_on(group, lambda: (checked_config(source, overrides, hardware), None))
        learner, found = config.learner if config else LearnerSettings(), {"device": "CPU:0"}

        def device() -> str:
            found["device"] = name = choose_device(learner.device, learner.threads, group)
            works = "; cuBLAS, cuDNN and XLA with libdevice work" * name.startswith("GPU")
            return f"{name}, with TensorFlow {import_tensorflow().__version__}{works}"

        def own_gpu() -> str:
            if sharing := shared_gpus(found["device"], group):
                raise RunError(sharing)
            return "no two ranks share a GPU"

        checks: dict[str, Callable[[], str]] = {
            "device": device,
            **({"ranks": own_gpu} if group.size > 1 else {}),
            "cores": lambda: (
                f"{cores_per_rank(group)}, with {machine.free_memory() / 1e9:.1f} GB free"
            ),
            "shared memory": lambda: _shared_memory(group),
            "Ray": _ray,
            "Horovod": lambda: _horovod(group, found["device"]),
        }
        if config:
            on_gpu = config.learner.device != "cpu" and machine.gpus() > 0
            plan = make_plan(config, group, "GPU:0" if on_gpu else "CPU:0")
            checks["config"] = lambda: _config(config, group, plan)
        lines, code = [f"Rank {group.rank} on {socket.gethostname()}"] * (group.size > 1), 0
        for name, check in checks.items():
            try:
                lines.append(f"ok    {name}: {check()}")
            except Exception as error:  # One failure must not hide the other checks.
                known = isinstance(error, InputError | RunError)
                lines.append(f"FAIL  {name}: {error if known else traceback.format_exc()}")
                code = 1
        reports = group.gather(("\n".join(lines), code))
        if group.rank == 0:
            show("\n".join(text for text, _ in reports))
        group.gather(None)
    return max(code for _, code in reports)


def _shared_memory(group: Group) -> str:
    def fail(problem: str) -> None:
        raise RunError(problem)

    size, free = object_store_bytes(group.local_size, fail), machine.shared_memory()
    where = "its temporary folder" if free is None else f"/dev/shm, which has {free / 1e9:.1f} GB"
    return f"Ray's store of {size / 1e9:.1f} GB fits in {where}"


def _ray() -> str:
    with contextlib.closing(PrivateRay(0)) as ray:
        return f"{importlib.metadata.version('ray')} starts, at {ray.address()}"


def _horovod(group: Group, device: str) -> str:
    if group.size == 1 and importlib.util.find_spec("horovod") is None:
        return "not installed; only several learners need it (r2d2 install-horovod)"
    from r2d2.cluster.horovod_group import built_backends

    if group.size > 1:
        return f"{group.size} ranks, {try_allreduce(group, device)}"
    loads = f"loads, with {', '.join(built_backends())}"
    return f"{loads}; {try_alone()}" if device.startswith("GPU") else loads


def _config(config: Config, group: Group, plan: Plan) -> str:
    from r2d2.tools.dry_run import dry_run  # Only now, as it loads TensorFlow.

    found, warnings = dry_run(config, group, plan)
    return "\nWARN  config: ".join([found, *warnings])
