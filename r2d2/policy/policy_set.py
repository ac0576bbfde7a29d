"""A run's policies by name: one vector of weights, one layout of segments, one set of files."""

import dataclasses
import json
import re
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, EnvSpec, Field
from r2d2.policy.graph import PolicyGraph


def named(by_policy: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """As a checkpoint names variables and files. A run's only policy has no prefix."""
    start = "policies.{}." if len(by_policy) > 1 else ""
    return {start.format(name) + k: x for name, own in by_policy.items() for k, x in own.items()}


def under(policy: str, policies: int, values: dict[str, Any]) -> dict[str, Any]:
    """One policy's part of what `named` gives."""
    start = f"policies.{policy}." * (policies > 1)
    return {key.removeprefix(start): x for key, x in values.items() if key.startswith(start)}


def averaged(values: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's variables, with the running mean in place of each weight that has one."""
    means = {re.sub(r"^(policies\.[^.]+\.)?average\.", r"\1weights.", k): k for k in values}
    return values | {name: values[key] for name, key in means.items() if name != key}


class PolicySet:
    """With several, a segment has the fields of all, and its `policy`.

    Policies share a field where its name and shape agree, so like ones cost no more than one.
    """

    def __init__(self, members: dict[str, PolicyGraph]) -> None:
        self.members, self.first = members, next(iter(members.values()))
        self.weights = named({name: graph.weights for name, graph in members.items()})
        self.size = sum(graph.size for graph in members.values())
        self.state_size = max(graph.state_size for graph in members.values())
        self.env, self.recorded = self.first.env, self.first.recorded
        self.aliases: dict[str, dict[str, str]] = {}  # By policy: its field's name in a segment.
        if len(members) > 1:
            self._share_fields()

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "PolicySet":
        names = json.loads(files.get("policies.json", '[""]'))
        graphs = [PolicyGraph.from_files(under(name, len(names), files)) for name in names]
        return cls({graph.env.policy: graph for graph in graphs})

    def to_files(self) -> dict[str, bytes]:
        files = named({name: graph.to_files() for name, graph in self.members.items()})
        return files | (
            {"policies.json": json.dumps([*self.members]).encode()} if self.aliases else {}
        )

    @property
    def specs(self) -> list[EnvSpec]:
        return [graph.env for graph in self.members.values()]

    def parts(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([graph.size for graph in self.members.values()])
        return dict(zip(self.members, np.split(flat, ends[:-1]), strict=True))

    def unflatten(self, flat: np.ndarray) -> Arrays:
        return named(
            {name: self.members[name].unflatten(x) for name, x in self.parts(flat).items()}
        )

    def flatten(self, arrays: Arrays) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in self.weights])

    def stored(self, policy: str, row: Arrays, state: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """One policy's row and state, as a segment holds them."""
        if not self.aliases:
            return row, state
        fields = {alias: row[key] for key, alias in self.aliases[policy].items() if key in row}
        fields["policy"] = np.full(len(state), [*self.members].index(policy))
        return row | fields, np.pad(state, [(0, 0), (0, self.state_size - state.shape[1])])

    def _share_fields(self) -> None:
        self.recorded = {"policy": Field((), "int32")}
        owners, leaves = dict[tuple[str, Field], str](), {}
        for index, (name, graph) in enumerate(self.members.items()):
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
