"""Writes a policy as one file or folder that runs without this package, and acts as in `eval`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, Field
from r2d2.devices.tensorflow_start import cause_of, import_tensorflow
from r2d2.errors import InputError
from r2d2.files.paths import new_output, written_whole
from r2d2.policy.convert import to_onnx
from r2d2.policy.graph import INSPECTED, PolicyGraph
from r2d2.policy.runtime import tensorflow_function

Tensors = dict[str, Any]
_HELD = "state.repeat."  # What an export with action repeat carries from call to call.


class Exported:
    """The policy's step, with what acting does around it: drawing noise, and repeating actions.

    `noise` is "none" for the best action, "drawn" to sample, or "given" to take it as inputs.
    """

    def __init__(self, graph: PolicyGraph, weights: np.ndarray, noise: str, repeat: int) -> None:
        self._graph, self._repeat, self._tf = graph, repeat, import_tensorflow()
        self._function = tensorflow_function(graph)
        self._constants: Arrays = graph.unflatten(weights)
        self._drawn = [x for x in _NOISES if noise == "drawn" and x in graph.inputs]
        context = {graph.context_input(name): x for name, x in graph.evaluated(1).items()}
        if noise == "none":
            context.pop(graph.context_input("epsilon"), None)
        for name, field in graph.inputs.items():  # One row serves a batch of any size.
            if name.startswith(("noise.", "context.")) and (
                noise != "given" or name not in _NOISES
            ):
                self._constants[name] = context.get(name, field.zeros(1))
        self.inputs = {k: f for k, f in graph.inputs.items() if k not in self._constants}
        self._actions = {k: f for k, f in graph.outputs.items() if k.startswith("env_action")}
        if repeat > 1:
            held = dict.fromkeys(["left", "reward"], Field((), "float32"))
            held |= {"mask": Field(graph.env.options, "float32")} if graph.env.mask else {}
            self.inputs |= {_HELD + name: field for name, field in (held | self._actions).items()}
        states = {f"next_{k}": f for k, f in self.inputs.items() if k.startswith("state.")}
        inspected = {name: graph.outputs[name] for name in INSPECTED if name in graph.outputs}
        self.outputs = self._actions | inspected | states

    def write(self, out: Path, about: dict[str, Any]) -> None:
        """ONNX if `out` ends in `.onnx`, else a SavedModel. `about` goes with it, as JSON."""
        tf, out = self._tf, new_output(out, "--out")
        specs = {name: tf.TensorSpec((None, *f.shape), f.dtype) for name, f in self.inputs.items()}
        module = tf.Module()
        module.step = tf.function(self._step, input_signature=[specs], autograph=False)
        with written_whole(out) as partial:
            if out.suffix.lower() == ".onnx":
                partial.write_bytes(self._onnx(module.step.get_concrete_function(), about))
                return
            try:
                tf.saved_model.save(module, str(partial), signatures=module.step)
            except tf.errors.OpError as error:  # Its own error for a full disk.
                raise OSError(cause_of(error)) from None
            (partial / "r2d2.json").write_text(json.dumps(about))

    def _onnx(self, step: Any, about: dict[str, Any]) -> bytes:
        if not self._graph.onnx:
            raise InputError(
                "This run's actors used TensorFlow. Export a SavedModel: drop `.onnx`."
            )
        names = [
            dict(zip(sorted(own), (x.name for x in tensors), strict=True))
            for own, tensors in ((self.inputs, step.inputs), (self.outputs, step.outputs))
        ]
        model = to_onnx(step.graph.as_graph_def().SerializeToString(), *names)
        for node in model.graph.node:  # With the converter's seed, all draws would be the same.
            for seed in [x for x in node.attribute if x.name == "seed"]:
                node.attribute.remove(seed)
        model.metadata_props.add(key="r2d2", value=json.dumps(about))
        return model.SerializeToString()

    def _step(self, given: Tensors) -> Tensors:
        results = self._repeating(given) if self._repeat > 1 else self._decide(given)
        return {name: results[name] for name in self.outputs}

    def _decide(self, given: Tensors) -> Tensors:
        tf, noise = self._tf, {}
        for name in self._drawn:
            shape = tf.concat(
                [tf.shape(given["first"]), tf.constant(self._graph.inputs[name].shape, tf.int32)], 0
            )
            noise[name] = _NOISES[name](tf, shape)
        return self._function(given | self._constants | noise)

    def _repeating(self, given: Tensors) -> Tensors:
        """As `envs/wrappers.py` repeats: rewards add up, and a new mask brings a new decision."""
        tf, first = self._tf, given["first"]
        due, results = first | (given[f"{_HELD}left"] < 0.5), {}
        if "mask" in given:
            results[f"next_{_HELD}mask"] = mask = tf.cast(given["mask"], tf.float32)
            due |= tf.reduce_sum(tf.abs(mask - given[f"{_HELD}mask"]), [1, 2]) > 0.5
        reward = given["reward"] + tf.where(first, 0.0, given[f"{_HELD}reward"])

        def if_due(new: Any, old: Any) -> Any:
            wide = tf.float64 if old.dtype == tf.float64 else tf.float32  # Types that ONNX selects.
            wide = wide if old.dtype.is_floating else tf.int64
            where = tf.reshape(due, [-1] + [1] * (old.shape.rank - 1))
            return tf.cast(tf.where(where, tf.cast(new, wide), tf.cast(old, wide)), old.dtype)

        for name, new in self._decide(given | {"reward": reward}).items():
            if name in self._actions:
                results[name] = results[f"next_{_HELD}{name}"] = if_due(new, given[_HELD + name])
            elif name in INSPECTED:
                results[name] = new
            elif name in self.outputs:
                results[name] = if_due(new, given[name.removeprefix("next_")])
        results[f"next_{_HELD}reward"] = if_due(0.0, reward)
        results[f"next_{_HELD}left"] = if_due(self._repeat, given[f"{_HELD}left"]) - 1
        return results


def _gumbel(tf: Any, shape: Any) -> Any:
    uniform = tf.clip_by_value(tf.random.uniform(shape), 1e-20, 1 - 1e-7)
    return -tf.math.log(-tf.math.log(uniform))


_NOISES = {
    "noise.gumbel": _gumbel,
    "noise.normal": lambda tf, shape: tf.random.normal(shape),
    "noise.uniform": lambda tf, shape: tf.random.uniform(shape),
}
