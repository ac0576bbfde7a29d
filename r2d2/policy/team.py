"""Several policies that are trained together, as one: one vector of weights, and one segment."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, EnvSpec, Field
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import Runtime
from r2d2.policy.stepper import Stepper


def prefix(policy: str) -> str:
    """Of its variables and files in a checkpoint."""
    return f"policies.{policy}."


def under(policy: str, named: dict[str, Any]) -> dict[str, Any]:
    start = prefix(policy)
    return {key.removeprefix(start): x for key, x in named.items() if key.startswith(start)}


class Team:
    """It stands where a PolicyGraph does. A segment has the fields of all, and its `policy`.

    Policies share a field where its name and shape agree, so like ones cost no more than one.
    """

    def __init__(self, members: dict[str, PolicyGraph]) -> None:
        self.members = members
        self.weights = {prefix(n) + k: x for n, g in members.items() for k, x in g.weights.items()}
        self.size = sum(graph.size for graph in members.values())
        self.state_size = max(graph.state_size for graph in members.values())
        self.graph_def = b"".join(graph.graph_def for graph in members.values())
        self.recorded = {"policy": Field((), "int32")}
        self.aliases: dict[str, dict[str, str]] = {}  # By policy: its field's name in a segment.
        owners, leaves = dict[tuple[str, Field], str](), {}
        for index, (name, graph) in enumerate(members.items()):
            env, self.aliases[name] = graph.env, {}
            observed = {leaf.name("observation"): leaf for leaf in env.observations}
            fields = env.observation_fields() | env.action_fields() | graph.recorded
            for key, field in fields.items():
                owner = owners.setdefault((key, field), f"@{index}")
                if key == "context.task":  # A segment's own, whoever plays.
                    self.recorded[alias := key] = field
                elif key in observed:
                    leaf = dataclasses.replace(observed[key], path=(owner, *observed[key].path))
                    leaves[alias := leaf.name("observation")] = leaf
                else:
                    self.recorded[alias := f"{owner}.{key}"] = field
                self.aliases[name][key] = alias
        self.env = EnvSpec(tuple(leaves.values()), (), None, env.frame_stack, tasks=env.tasks)

    def parts(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([graph.size for graph in self.members.values()])
        return dict(zip(self.members, np.split(flat, ends[:-1]), strict=True))

    def unflatten(self, flat: np.ndarray) -> Arrays:
        arrays = {name: self.members[name].unflatten(x) for name, x in self.parts(flat).items()}
        return {prefix(name) + key: x for name, own in arrays.items() for key, x in own.items()}

    def flatten(self, arrays: Arrays) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in self.weights])

    def to_files(self) -> dict[str, bytes]:
        files = {name: graph.to_files() for name, graph in self.members.items()}
        named = {prefix(name) + key: x for name, own in files.items() for key, x in own.items()}
        return named | {"policies.json": json.dumps(list(self.members)).encode()}


Graph = PolicyGraph | Team


def open_graph(files: dict[str, bytes]) -> Graph:
    """From a checkpoint's."""
    if "policies.json" not in files:
        return PolicyGraph.from_files(files)
    names = json.loads(files["policies.json"])
    return Team({name: PolicyGraph.from_files(under(name, files)) for name in names})


def weights_by_policy(graph: Graph, flat: np.ndarray) -> dict[str, np.ndarray]:
    return graph.parts(flat) if isinstance(graph, Team) else {graph.env.policy: flat}


class TeamStepper:
    """It stands where a Stepper does. Each row is of one policy's streams."""

    def __init__(self, team: Team, steppers: dict[str, Stepper], policy_of: Sequence[str]) -> None:
        """`policy_of` is by seat."""
        self._team, self._steppers, self._policy_of = team, steppers, policy_of

    def set_weights(self, flat: np.ndarray) -> None:
        for name, own in self._team.parts(flat).items():
            self._steppers[name].set_weights(own)

    def set_context(self, context: Arrays) -> None:
        for stepper in self._steppers.values():
            stepper.set_context(context)

    def core_state(self, which: np.ndarray) -> np.ndarray:
        state = self._steppers[self._policy(which)].core_state(which)
        return np.pad(state, [(0, 0), (0, self._team.state_size - state.shape[1])])

    def step(self, row: Arrays, which: np.ndarray) -> tuple[list[np.ndarray], Arrays]:
        name = self._policy(which)
        actions, outputs = self._steppers[name].step(row, which)
        own, index = row | outputs, list(self._steppers).index(name)
        fields = {alias: own[key] for key, alias in self._team.aliases[name].items() if key in own}
        return actions, fields | {"policy": np.full(len(which), index)}

    def _policy(self, which: np.ndarray) -> str:
        return self._policy_of[which[0] % len(self._policy_of)]


def make_stepper(
    graph: Graph,
    runtime: Callable[[PolicyGraph], Runtime],
    streams: int,
    seed: int,
    players: Sequence[str] = (),
    greedy: bool = False,
) -> Any:
    """A Stepper or a TeamStepper. `players` are a game's, by seat."""
    steppers = {
        name: Stepper(own, runtime(own), streams, seed + index, greedy)
        for index, (name, own) in enumerate(graph.members.items())
    }
    if not isinstance(graph, Team):
        return steppers[graph.env.policy]
    policy_of = {x: name for name, own in graph.members.items() for x in own.env.players}
    return TeamStepper(graph, steppers, [policy_of[player] for player in players])
