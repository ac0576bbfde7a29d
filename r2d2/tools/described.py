"""The plan that a config would get on hardware that the user describes."""

from typing import TypeVar

from r2d2.config.hardware import Hardware
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.load import load_config
from r2d2.config.widening import from_step
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import make_plan

T = TypeVar("T")


class _Alike(Group):
    """Rank 0 among others that would say what it does."""

    def __init__(self, size: int) -> None:
        self.size = size

    def gather(self, value: T) -> list[T]:
        return [value] * self.size


def plan_for(source: ConfigSource, overrides: Overrides, hardware: Hardware) -> str:
    config = load_config(source, overrides, hardware=hardware)
    on_gpu = hardware.trains_on_gpu(config)
    device = "GPU:0" if on_gpu else "CPU:0"
    plan = make_plan(config, _Alike(hardware.ranks), device, hardware.cores)
    lines = [f"Learners {hardware.ranks}, each on {'a GPU' if on_gpu else 'the CPU'}."]
    if not plan.offline:
        actors = "a serial actor" if plan.serial else f"actors {len(plan.actors)}"
        lines.append(f"For each: {actors}, environments {plan.envs}.")
    return "\n".join(lines + [f"{shape.describe()}." for shape in from_step(plan.shapes, 0)])
