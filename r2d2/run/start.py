"""What the ranks of a run do first."""

import contextlib
from collections.abc import Callable
from typing import Any

from r2d2.cluster.launcher import join_group
from r2d2.config import layers
from r2d2.config.errors import InputError
from r2d2.config.layers import Overrides, Source
from r2d2.config.load import load_config, load_without_agent
from r2d2.config.local_code import LocalCode
from r2d2.config.settings import Config, Learner
from r2d2.learner.group import Group
from r2d2.policy.tensorflow_start import import_tensorflow, set_switches
from r2d2.run.device import claim_share


def join(stack: contextlib.ExitStack, source: Source | None, overrides: Overrides) -> Group:
    set_switches()
    group = join_group()
    stack.enter_context(group.together())
    if group.size > 1:  # The first collective is an op, after which GPU and threads are fixed.
        claim_share(import_tensorflow(), _learner_here(source, overrides), group)
    return group


def _learner_here(source: Source | None, overrides: Overrides) -> Learner:
    """The `learner` section as far as this host can read it. Rank 0 reports any mistakes."""
    entries = []
    with contextlib.suppress(InputError):
        entries += layers.from_source(source or {}, [])
    with contextlib.suppress(InputError):
        entries += layers.from_overrides(overrides, [])
        own = {entry.key: entry.value for entry in entries if entry.key.startswith("learner.")}
        return load_without_agent({"env.id": "any"}, own).learner
    return Learner()


def agree_on(group: Group, read: Callable[[], tuple[Config, Any]]) -> tuple[Config, Any]:
    """Rank 0 reads the config. The others get it, and the user's code, without a shared disk."""
    if group.size == 1:
        return read()

    def portable() -> tuple[dict[str, Any], LocalCode, Any]:
        config, more = read()
        return config.to_dict(), LocalCode.collect(), more

    settings, code, more = group.from_first(portable)
    if group.rank:
        code.install()
    return load_config(settings), more
