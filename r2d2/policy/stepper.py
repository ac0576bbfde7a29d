"""Carries a policy's state and randomness from step to step. All acting goes through it."""

from collections.abc import Callable

import numpy as np

from r2d2.data.spec import Arrays
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import Runtime

_OURS = ("state.", "noise.", "context.")  # The inputs that are not the environment's.


class Stepper:
    """Greedy draws no noise at all, and has an ε of 0."""

    # Or else each stream of a partial row has its own draws, whoever else is ready.
    draws_for_all = False

    def __init__(
        self,
        graph: PolicyGraph,
        runtime: Runtime,
        envs: int,
        seed: int | np.random.Generator | None,
        greedy: bool = False,
    ) -> None:
        self._graph, self._runtime, self._greedy = graph, runtime, greedy
        self._random = np.random.default_rng(seed)
        self._own_random = self._random.spawn(envs)
        self._inputs = {name: field.zeros(envs) for name, field in runtime.inputs.items()}
        self.context: Arrays = {}  # Of each stream's episode.
        self._next_context: Arrays = {}
        self._seen = [name for name in graph.inputs if not name.startswith(_OURS)]
        self._carried = [
            (name, "next_" + name) for name in runtime.inputs if name.startswith("state.")
        ]
        self._actions = [leaf.name("env_action") for leaf in graph.env.actions]
        self._no_state = np.zeros((envs, 0), np.float32)

    def set_weights(self, flat: np.ndarray) -> None:
        self._runtime.set_weights(flat)

    def core_state(self, which: np.ndarray | None = None) -> np.ndarray:
        """The recurrent state before the next step."""
        state = self._inputs.get("state.core", self._no_state)
        return state if which is None else state[which]

    def set_state(self, state: Arrays) -> None:
        """It takes each `state.*`."""
        self._inputs |= {name: state[name] for name, _ in self._carried}

    def set_context(self, context: Arrays) -> None:
        """A stream takes it when its next episode begins, or at once if it follows a schedule."""
        for name, values in context.items():
            if name in self.context and name not in self._graph.scheduled_context:
                self._next_context[name] = np.array(values, np.float32)
            elif name != "epsilon" or not self._greedy:
                own = self.context[name] = np.array(values, np.float32)
                self._inputs[self._graph.context_input(name)] = own

    def step(self, row: Arrays, which: np.ndarray | None = None) -> tuple[list[np.ndarray], Arrays]:
        """The actions to send, a column for each leaf, and the graph's outputs and context.

        With `which`, the row is of those environments alone, and the others keep their state.
        """
        inputs = self._inputs
        for name, values in self._next_context.items():
            begun = row["first"] if which is None else which[row["first"]]
            self.context[name][begun] = values[begun]
        if which is None:
            self._draw(self._random, slice(None))
        else:
            if self.draws_for_all:
                self._draw(self._random, slice(None))
            for env in () if self.draws_for_all else which:
                self._draw(self._own_random[env], slice(env, env + 1))
            inputs = {name: values[which] for name, values in inputs.items()}
        for name in self._seen:
            inputs[name] = row[name]
        outputs, self._before = self._runtime.run(inputs), dict(inputs)
        for name, next_name in self._carried:
            if which is None:
                inputs[name] = outputs[next_name]
            else:
                self._inputs[name][which] = outputs[next_name]
        for name, values in self.context.items():
            outputs[f"context.{name}"] = values if which is None else values[which]
        return [outputs[name] for name in self._actions], outputs

    def sibling(self, envs: int, seed: int) -> "Stepper":
        """For other streams, with whatever weights this one has."""
        return Stepper(self._graph, self._runtime, envs, seed, self._greedy)

    def follow(self, row: Arrays) -> Arrays:
        """The outputs for a recorded row of all streams. It goes on from the row's own action."""
        for name in (name for name in self._graph.context if f"context.{name}" in row):
            self._inputs[self._graph.context_input(name)] = row[f"context.{name}"]
        outputs = self.step(row)[1]
        self._inputs |= {f"state.{name}": row[name] for name in self._graph.env.action_fields()}
        return outputs

    def retract(self) -> None:
        """Goes back to the state before the latest step, which was of all environments."""
        self._inputs = self._before

    def _draw(self, random: np.random.Generator, envs: slice) -> None:
        inputs = self._inputs
        if self._greedy:
            return
        random.random(dtype=np.float32, out=inputs["noise.uniform"][envs])
        if "noise.gumbel" in inputs:
            inputs["noise.gumbel"][envs] = random.gumbel(size=inputs["noise.gumbel"][envs].shape)
        if "noise.normal" in inputs:
            random.standard_normal(dtype=np.float32, out=inputs["noise.normal"][envs])


class Steppers(dict[str, Stepper]):
    """By policy. Each has room for all streams."""

    def __init__(
        self,
        policies: PolicySet,
        runtime: Callable[[PolicyGraph], Runtime],
        streams: int,
        seed: int,
        greedy: bool = False,
        draws_for_all: bool = False,
    ) -> None:
        self._policies, self._streams = policies, streams
        for index, (name, graph) in enumerate(policies.members.items()):
            self[name] = Stepper(graph, runtime(graph), streams, seed + index, greedy)
            self[name].draws_for_all = draws_for_all

    def load(self, flat: np.ndarray, context: Arrays | None = None) -> "Steppers":
        """Without a context, they take that of evaluation."""
        for name, own in self._policies.parts(flat).items():
            self[name].set_weights(own)
            evaluated = self._policies.members[name].evaluated
            self[name].set_context(evaluated(self._streams) if context is None else context)
        return self
