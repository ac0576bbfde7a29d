"""Runs a policy on a batch of observations, from a state that the caller keeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from r2d2.data import codec, masks
from r2d2.data.spec import Arrays, Field
from r2d2.errors import InputError
from r2d2.policy.graph import INSPECTED, PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper

State = tuple[np.ndarray, ...]  # Each has a row for each environment.

_LEFT, _OWED, _MASK = "repeat.left", "repeat.reward", "repeat.mask"


class Seen(NamedTuple):
    """What each of several environments has just shown."""

    observations: Sequence[Any]
    first: np.ndarray
    rewards: np.ndarray
    masks: Sequence[Any] | None


class Predictor:
    """It repeats actions as the run did: rewards add up, and a new mask brings a new decision."""

    def __init__(
        self, graph: PolicyGraph, weights: np.ndarray, repeat: int, seed: int | None
    ) -> None:
        self.env = graph.env.for_policy()
        self._graph = graph
        self._repeat = repeat
        self._random = np.random.default_rng(seed)
        self._runtime = make_runtime(graph)
        self._runtime.set_weights(weights)
        self._stepper: Stepper | None = None
        self._made_for = 0, False
        self._actions = [leaf.name("env_action") for leaf in self.env.actions]
        self._fields = {k: x for k, x in graph.inputs.items() if k.startswith("state.")}
        self._fields |= {name: graph.outputs[name] for name in self._actions}
        self._fields |= {_LEFT: Field((), "int64"), _OWED: Field((), "float64")}
        if self.env.mask:
            self._fields[_MASK] = Field(self.env.options, "bool")

    def step(
        self, seen: Seen, state: State | None, greedy: bool
    ) -> tuple[list[np.ndarray], Arrays, State]:
        """A column for each leaf of the action, all the graph's outputs, and the next state."""
        first = seen.first
        before = self._named(state, len(first))
        row = self._row(seen)
        owed = np.where(first, 0, before[_OWED])
        owed += seen.rewards if self.env.players else np.where(first, 0, seen.rewards)
        due = first | (before[_LEFT] == 0)
        if self.env.mask:
            due |= (row["mask"] != before[_MASK]).any((1, 2))
        after: dict[str, Any] = before | {_OWED: np.where(due, 0, owed), _MASK: row.get("mask")}
        after[_LEFT] = np.where(due, self._repeat, before[_LEFT]) - 1
        outputs: Arrays = {}
        if due.any() or self._graph.outputs.keys() & INSPECTED:
            stepper = self._stepper_for(len(first), greedy)
            stepper.set_state(before)
            outputs = stepper.step(row | {"first": first, "reward": owed.astype(np.float32)})[1]
            for name in self._fields:
                new = outputs.get(f"next_{name}", outputs.get(name))
                if new is not None:
                    after[name] = np.where(
                        due.reshape(-1, *[1] * (new.ndim - 1)), new, before[name]
                    )
        return [after[x] for x in self._actions], outputs, tuple(after[x] for x in self._fields)

    def _named(self, state: State | None, size: int) -> dict[str, Any]:
        if state is None:
            return {name: field.zeros(size) for name, field in self._fields.items()}
        if list(map(np.shape, state)) != [(size, *x.shape) for x in self._fields.values()]:
            raise InputError(
                f"The state is not this policy's for {size} environments. Pass the one that the "
                "last call gave, or None to begin."
            )
        return dict(zip(self._fields, state, strict=True))

    def _row(self, seen: Seen) -> Arrays:
        try:
            row = codec.encode_observations(self.env, seen.observations)
            if seen.masks is not None:
                row["mask"] = masks.encode(self.env, seen.masks)
        except codec.BadValue as error:
            raise InputError(f"{error}.") from None
        return row

    def _stepper_for(self, size: int, greedy: bool) -> Stepper:
        if self._stepper is None or self._made_for != (size, greedy):
            self._stepper = Stepper(self._graph, self._runtime, size, self._random, greedy)
            self._stepper.set_context(self._graph.evaluated(size))
            self._made_for = size, greedy
        return self._stepper
