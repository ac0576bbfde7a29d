"""What the ranks of a run do first."""

import contextlib
from collections.abc import Callable
from typing import Any

from r2d2.actor.probe import Probe
from r2d2.cluster.launcher import join_group
from r2d2.config import layers
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.layout import LearnerSettings
from r2d2.config.load import load_config, load_without_agent
from r2d2.config.settings import Config
from r2d2.config.variables import Expanded
from r2d2.data.episodes import Episode
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.devices import machine
from r2d2.devices.device import claim_share, naming_what_to_lower
from r2d2.devices.tensorflow_start import import_tensorflow, set_switches
from r2d2.envs.streams import Outcome
from r2d2.errors import InputError
from r2d2.ranks import wire
from r2d2.ranks.group import Group
from r2d2.replay.archive import Chunk
from r2d2.run.start.resume import Origin
from r2d2.user_code.local_code import LocalCode

_DEVICE_KEYS = ("learner.device", "learner.threads")


wire.allow(Chunk, EnvSpec, Episode, Expanded, Leaf, LocalCode, Origin, Outcome, Probe)


def join(stack: contextlib.ExitStack, source: ConfigSource | None, overrides: Overrides) -> Group:
    set_switches()
    group = join_group()
    stack.enter_context(group.together())
    stack.enter_context(naming_what_to_lower())
    if group.size > 1:  # The first collective is an op, after which GPU and threads are fixed.
        learner = _learner_here(source, overrides)
        machine.show_only(machine.Gpu(group.local_rank, named=False))
        claim_share(import_tensorflow(), learner.device, learner.threads, group)
    return group


def _learner_here(source: ConfigSource | None, overrides: Overrides) -> LearnerSettings:
    """The `learner` section as far as this host can read it. Rank 0 reports any mistakes."""
    entries = []
    with contextlib.suppress(InputError):
        entries += layers.from_source(source or {}, [])
    with contextlib.suppress(InputError):
        entries += layers.from_overrides(overrides, [])
        own = {entry.key: entry.value for entry in entries if entry.key in _DEVICE_KEYS}
        return load_without_agent({"env.id": "any"}, own).learner
    return LearnerSettings()


def agree_on(group: Group, read: Callable[[], tuple[Config, Any]]) -> tuple[Config, Any]:
    """Rank 0 reads the config. The others get it, and the user's code, without a shared disk."""
    if group.size == 1:
        return read()

    read_here: list[Config] = []

    def portable() -> tuple[dict[str, Any], LocalCode, Any]:
        config, more = read()
        read_here.append(config)
        return config.portable(), LocalCode.collect(), more

    settings, code, more = group.from_first(portable)
    if group.rank:
        code.install()
    return load_config(settings) if group.rank else read_here[0], more
