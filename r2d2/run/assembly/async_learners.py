"""Starts an asynchronous run's learners and their store, and builds each in its own process."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from r2d2 import seeds
from r2d2.config.load import load_config
from r2d2.config.settings import Config
from r2d2.config.widening import Shape
from r2d2.data.spec import EnvSpec
from r2d2.devices import machine
from r2d2.devices.device import choose_device
from r2d2.devices.tensorflow_start import leave_out_unused_imports, set_switches
from r2d2.envs.hosts.payload import Payload
from r2d2.policy.policy_set import PolicySet
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan
from r2d2.run.start.resume import Origin
from r2d2.user_code.local_code import LocalCode

if TYPE_CHECKING:  # A worker loads this module before it has chosen its device and threads.
    from r2d2.cluster.async_updates import AsyncUpdates
    from r2d2.learner.state import Policies
    from r2d2.learner.trainer import Trainer
    from r2d2.loop.progress import Progress

_STALENESS_FOR_EACH_LEARNER = 8


class _Recipe(NamedTuple):
    settings: dict[str, Any]
    plan: Plan
    specs: dict[str, EnvSpec]
    graph: PolicySet
    shapes: list[Shape]  # From here on.


def start_learners(
    config: Config,
    plan: Plan,
    specs: dict[str, EnvSpec],
    graph: PolicySet,
    state: "Policies",
    trainer: "Trainer",
    progress: "Progress",
    origin: Origin,
    say: Callable[[str], None],
) -> "AsyncUpdates":
    from r2d2.cluster.async_updates import AsyncUpdates
    from r2d2.cluster.async_workers import AsyncWorkers, size_up

    settings, recipe = (
        config.learner,
        _Recipe(config.portable(), plan, specs, graph, state.schedules.shapes),
    )
    count, on_gpus, together = size_up(settings, resumed=origin.start > 0)
    bound = settings.max_staleness
    bound = _STALENESS_FOR_EACH_LEARNER * count if bound is None else bound
    say(
        f"Learners {count}, each on {'its own GPU' if on_gpus else 'a CPU'}. A gradient that over "
        f"{bound} others have overtaken is dropped."
    )
    code = LocalCode.collect()

    def payload(make: Callable[..., Any], *arguments: Any) -> Payload:
        return Payload.of((partial(make, recipe, *arguments), config.env), config.env, code)

    def learner(index: int, restarts: int) -> Payload:
        seed = seeds.derive(config.seed, f"learner {index} of start {origin.start}", restarts)
        return payload(_make_learner, on_gpus, together, seed)

    workers = AsyncWorkers(
        count, on_gpus, config.env.max_failures, partial(payload, _make_store, bound), learner
    )
    return AsyncUpdates(workers, state, trainer, progress, settings.update_timeout)


def _build(recipe: _Recipe, on_gpu: bool, threads: int | None) -> tuple[Any, Any, Any]:
    """The policies, their first trainer, and what builds that of a later stage."""
    set_switches()
    leave_out_unused_imports()
    plan = recipe.plan._replace(device=choose_device("gpu" if on_gpu else "cpu", threads, Group()))
    from r2d2.learner.state import Policies
    from r2d2.run.assembly import policies

    config = load_config(recipe.settings)
    state = Policies(config.for_policies, recipe.specs, plan.device)
    shapes = state.schedules.shapes = recipe.shapes
    build = partial(policies.build, config, plan, Group(), state, recipe.graph, lambda text: None)
    first = build(shapes[0])
    return state, first, lambda stage: build(shapes[stage], first)


def _make_learner(recipe: _Recipe, on_gpu: bool, together: int, seed: int) -> Any:
    """`together` learners share its host's cores."""
    threads = recipe.settings["learner"]["threads"] or max(1, machine.cores() // together)
    state, trainer, later = _build(recipe, on_gpu, threads)
    from r2d2.learner.async_learner import AsyncLearner

    learner = AsyncLearner(state, trainer, seed, later)
    machine.give_back_memory()
    return learner


def _make_store(recipe: _Recipe, bound: int, restarts: int) -> Any:
    state, trainer, _ = _build(recipe, False, recipe.settings["learner"]["threads"])
    from r2d2.learner.async_store import AsyncStore

    return AsyncStore(state, trainer, bound, restarts)
