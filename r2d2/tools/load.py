"""A trained policy, opened from a checkpoint. It needs neither Ray nor the agent's code."""

import contextlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from r2d2.actor.evaluation import EvaluatorMaker
from r2d2.config import layers
from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import final_discount
from r2d2.config.load import load_without_agent
from r2d2.config.schema import schema
from r2d2.config.settings import Config
from r2d2.config.variables import unread
from r2d2.data.spec import EnvSpec
from r2d2.envs.choose import Purpose
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy import Policy
from r2d2.policy.policy_set import PolicySet, averaged
from r2d2.storage import checkpoints
from r2d2.storage.remote import open_checkpoint
from r2d2.tools.retrace import retraced, with_room_of

_SECTIONS = ("format", "env", "players", "eval", "actors", "constraints")
_PLAYED_WITH = ("env.", "eval.", "actors.envs", "constraints")
_SIZED_BY = ("env.", "eval.env_kwargs")


class Trained(NamedTuple):
    config: Config  # Only the parts in `_SECTIONS` are the run's.
    graph: PolicySet
    weights: np.ndarray
    label: str
    rivals: bool  # Whether a game's players are.
    reads_reward: bool
    discount: float

    def one(self, policy: str | None, option: str) -> tuple[PolicyGraph, np.ndarray]:
        """The graph and weights of the policy with this name, or of the only one."""
        members = self.graph.members
        name = next(iter(members)) if policy is None and len(members) == 1 else policy
        if name is None or name not in members:
            wanted = "single policy" if name is None else f"policy {name!r}"
            fix = f"Give {option} one of {', '.join(members)}" if all(members) else f"Drop {option}"
            raise InputError(f"The run has no {wanted}. {fix}.")
        return members[name], self.graph.parts(self.weights)[name]


def changes_playing(entry: layers.Entry) -> bool:
    known = schema(AgentSettings).get(entry.setting)
    return entry.key.startswith(_PLAYED_WITH) and not (known and known.rules.get("traced"))


def open_trained(
    path: str | Path,
    overrides: layers.Overrides = (),
    best: bool = False,
    plays: bool = True,
    inspect: bool = False,
) -> Trained:
    """Unless the caller `plays` in the run's environment, that one's variables need not be set.

    To `inspect`, its graph gives the agent's estimates too.
    """
    entries = layers.from_overrides(overrides, [])
    for entry in entries:
        if not changes_playing(entry):
            raise InputError(
                f"{entry.key} cannot change a trained policy or how it is played, so it would have "
                "no effect. Only eval.* and what makes the environment can."
            )
    checkpoint = open_checkpoint(path, say, best)
    stored = checkpoints.stored_settings(checkpoint)
    acting = {name: stored[name] for name in _SECTIONS if name in stored}
    acting["demos"] = {"columns": stored["demos"]["columns"]}
    graph, progress = PolicySet.from_files(checkpoint.files), checkpoint.progress
    guessed = any(own.env.competitive for own in graph.members.values())
    resized = stored["env"]["picks"] and any(x.key.startswith(_SIZED_BY) for x in entries)
    config = load_without_agent(acting if plays or resized else unread(acting), overrides)
    stored_specs = {name: own.env for name, own in graph.members.items()}
    specs = _for_simulator(stored_specs, config) if resized else stored_specs
    if inspect or specs != stored_specs:
        graph = retraced(checkpoint, specs, inspect)
    return Trained(
        config,
        graph,
        graph.flatten(averaged(checkpoint.arrays)),
        f"{stored['agent']['name'].rpartition(':')[2]} after {progress['updates']} updates",
        progress.get("rivals", guessed),
        stored["network"]["previous_reward"],
        final_discount(stored["agent"].get("discount")),
    )


def _for_simulator(specs: dict[str, EnvSpec], config: Config) -> dict[str, EnvSpec]:
    purpose = Purpose(serial=True, policies=config.players.policies)
    with contextlib.closing(EvaluatorMaker(config.eval, range(1), 0, purpose)(config.env)) as own:
        return {name: with_room_of(x, own.envs.specs.get(name, x)) for name, x in specs.items()}


def load_policy(
    path: str | Path,
    greedy: bool | None = None,
    seed: int | None = None,
    best: bool = False,
    policy: str | None = None,
    overrides: layers.Overrides = (),
) -> Policy:
    """The policy of a run's newest checkpoint, of its best, or of the checkpoint at `path`.

    It acts as in `r2d2 eval`: by the run's eval.greedy, unless `greedy` is given. `policy`
    names one of players.policies. With env.picks, `overrides` can ask for another size.
    """
    trained = open_trained(path, overrides, best, plays=False)
    greedy = trained.config.eval.greedy if greedy is None else greedy
    graph, weights = trained.one(policy, "policy=")
    return Policy(graph, weights, trained.config.env, trained.reads_reward, greedy, seed)


def stated(overrides: layers.Overrides, key: str, given: int | None, flag: str) -> int | None:
    """A number that both a setting and an argument can give."""
    own = {x.key: x.value for x in layers.from_overrides(overrides, []) if x.key == key}
    checked = own or {key: given}
    value = None
    if own or given is not None:
        value = getattr(load_without_agent({}, checked).eval, key[5:])
    if own and given is not None and value != given:
        raise InputError(f"{key} is {value}, but {flag} is {given}. Give only one of them.")
    return value
