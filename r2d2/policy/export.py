"""Writes a policy as one file or folder that runs without this package."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, Field
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import bake, tensorflow_function
from r2d2.system.errors import InputError
from r2d2.system.paths import checked_output
from r2d2.system.tensorflow_start import import_tensorflow


def export(
    graph: PolicyGraph, weights: np.ndarray, out: Path, greedy: bool
) -> tuple[dict[str, Field], dict[str, Field]]:
    """ONNX if `out` ends in `.onnx`, else a SavedModel. Gives its inputs and outputs."""
    if out.exists():
        raise InputError(f"{out} already exists. Choose another --out.")
    out = checked_output(out, "--out")
    constants = graph.unflatten(weights)
    if greedy:  # One row of zeros serves a batch of any size.
        constants |= {k: f.zeros(1) for k, f in graph.inputs.items() if k.startswith("noise.")}
        constants |= {
            f"context.{name}": graph.evaluated(1).get(
                name, graph.recorded[f"context.{name}"].zeros(1)
            )
            for name in graph.context
            if f"context.{name}" in graph.inputs
        }
    inputs = {name: field for name, field in graph.inputs.items() if name not in constants}
    outputs = {k: f for k, f in graph.outputs.items() if k.startswith(("env_action", "next_state"))}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        partial = Path(folder, "policy")
        if out.suffix.lower() != ".onnx":
            _saved_model(graph, constants, inputs, outputs, partial)
        elif graph.onnx:
            partial.write_bytes(bake(graph.onnx, constants, outputs))
        else:
            raise InputError(
                "This run's actors used TensorFlow. Export a SavedModel: drop `.onnx`."
            )
        partial.rename(out)
    return inputs, outputs


def _saved_model(
    graph: PolicyGraph,
    constants: Arrays,
    inputs: dict[str, Field],
    outputs: dict[str, Field],
    folder: Path,
) -> None:
    tf, function = import_tensorflow(), tensorflow_function(graph)

    def step(given: dict[str, Any]) -> dict[str, Any]:
        results = function(given | constants)
        return {name: results[name] for name in outputs}

    specs = {name: tf.TensorSpec((None, *f.shape), f.dtype) for name, f in inputs.items()}
    module = tf.Module()
    module.step = tf.function(step, input_signature=[specs], autograph=False)
    tf.saved_model.save(module, str(folder), signatures=module.step)
