"""Chooses the shapes that a run can take, and ties its parts to them."""

from collections.abc import Callable
from typing import Any

from r2d2.config.settings import Config
from r2d2.config.widening import Shape, from_step
from r2d2.data.spec import EnvSpec
from r2d2.loop.updates import Updates
from r2d2.loop.widening import Steps, Widening
from r2d2.pipeline.mixer import Mixer
from r2d2.pipeline.rollout import Width
from r2d2.ranks.group import Group
from r2d2.run.assembly.memory import has_room_for
from r2d2.run.assembly.plan import Plan

Say = Callable[[str], None]


def coming_shapes(
    config: Config, plan: Plan, group: Group, env: EnvSpec, clock: int
) -> list[Shape]:
    """The present one, and those that the run may reach. Every rank must call this together."""
    first, *later = plan.shapes
    own_room = [has_room_for(shape, config, plan, group, env) for shape in later]
    rooms = zip(*group.gather(own_room), strict=True)
    fitting = [shape for shape, room in zip(later, rooms, strict=True) if all(room)]
    present, *coming = from_step([first, *fitting], clock)
    limit = getattr(config.stop, config.clock)
    return [present, *(shape for shape in coming if limit is None or shape.start < limit)]


def make_widening(
    shapes: list[Shape],
    plan: Plan,
    group: Group,
    updates: Updates,
    mixer: Mixer,
    actors: Any,
    say: Say,
) -> Widening:
    """Every rank must call this together."""

    def enter(stage: int) -> None:
        shape = shapes[stage]
        updates.enter(stage)
        mixer.size = group.share(shape.batch_size)
        if shape != plan.shapes[0]:
            say(f"{shape.describe()}.")
            actors.width = Width(plan.shapes.index(shape), shape.envs_growth, mixer.size)

    enter(0)
    lead = max(group.gather(plan.prefetch if plan.threaded else 0))
    return Widening(shapes, lead, Steps(updates.prepare, enter))
