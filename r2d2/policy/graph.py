"""The traced policy step: all that acting needs, apart from the weights."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, EnvSpec, Field

# What a graph that is traced for inspection gives too, as far as its agent knows it.
INSPECTED = ("value", "probabilities", "q_values")


@dataclass(frozen=True)
class PolicyGraph:
    """A pure function between named arrays, each with a leading batch axis but the weights.

    In: `observation*`, `mask`, `reward`, `first`, `state.*`, `noise.*`, `context.*` and
    `weights.*`.
    Out: `env_action*` in the environment's units, `action.*`, `extras.*` and `next_state.*`.
    """

    env: EnvSpec
    inputs: dict[str, Field]
    outputs: dict[str, Field]
    weights: dict[str, Field]  # In the order of the flat vector.
    tensors: dict[str, str]  # The name in `graph_def` of each input and output.
    context: list[str]  # The names in `Agent.context`.
    eval_context: dict[str, Any]
    graph_def: bytes
    onnx: bytes | None = None
    # For training alone, and so not stored: `Agent.scheduled_context`, and the signals' names.
    scheduled_context: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()

    def context_input(self, name: str) -> str:
        """Before format 3, the graph knew ε as noise."""
        stored = f"noise.{name}"
        return stored if name == "epsilon" and stored in self.inputs else f"context.{name}"

    @property
    def state_size(self) -> int:
        return self.inputs["state.core"].shape[0] if "state.core" in self.inputs else 0

    @property
    def recorded(self) -> dict[str, Field]:
        """The fields that acting adds to a segment's rows."""
        extras = {name: field for name, field in self.outputs.items() if name.startswith("extras.")}
        extras |= {"context.task": Field((), "float32")} if self.env.tasks else {}
        extras |= {"context.hindsight": Field((), "float32")} if self.env.goals else {}
        extras |= {f"context.{x}": self.inputs[self.context_input(x)] for x in self.context}
        return extras | {f"signals.{name}": Field((), "float32") for name in self.signals}

    def evaluated(self, envs: int) -> Arrays:
        """The context of environments that are played for a score."""
        fields = {name: self.inputs.get(self.context_input(name)) for name in self.eval_context}
        return {k: f.zeros(envs) + np.float32(self.eval_context[k]) for k, f in fields.items() if f}

    @property
    def size(self) -> int:
        return sum(math.prod(field.shape) for field in self.weights.values())

    def unflatten(self, flat: np.ndarray) -> Arrays:
        arrays, start = {}, 0
        for name, field in self.weights.items():
            end = start + math.prod(field.shape)
            arrays[name], start = flat[start:end].reshape(field.shape), end
        return arrays

    def flatten(self, arrays: Arrays) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in self.weights])

    def to_files(self) -> dict[str, bytes]:
        about = {key: getattr(self, key) for key in ("inputs", "outputs", "weights", "tensors")}
        about |= {"env": self.env.to_dict(), "context": self.context}
        about["eval_context"] = self.eval_context
        files = {"policy.json": json.dumps(about).encode(), "policy.pb": self.graph_def}
        return files | ({"policy.onnx": self.onnx} if self.onnx else {})

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "PolicyGraph":
        about: dict[str, Any] = json.loads(files["policy.json"])
        for key in ("inputs", "outputs", "weights"):
            about[key] = {k: Field(tuple(shape), dtype) for k, (shape, dtype) in about[key].items()}
        about["env"] = EnvSpec.from_dict(about["env"])
        if "eval_epsilon" in about:  # Format 1.
            about |= {"context": [], "eval_context": {"epsilon": about.pop("eval_epsilon")}}
        return cls(**about, graph_def=files["policy.pb"], onnx=files.get("policy.onnx"))
