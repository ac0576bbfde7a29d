"""Converts the traced step to ONNX, and checks that both forms agree."""

import dataclasses
import logging
import warnings
from typing import Any

import numpy as np

from r2d2.data.codec import real_options
from r2d2.data.spec import Arrays
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import OnnxRuntime, TensorFlowRuntime


def with_onnx(graph: PolicyGraph, function: Any, signature: Any, flat: np.ndarray) -> PolicyGraph:
    """`function` takes inputs and then weights, and returns outputs, in the graph's order.

    Raises whatever goes wrong; the graph still runs in TensorFlow.
    """
    import onnx

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import tf2onnx

        model, _ = tf2onnx.convert.from_function(function, signature, opset=17)

    names = [*graph.inputs, *graph.weights]
    by_placeholder = {spec.name: name for spec, name in zip(signature, names, strict=True)}
    nodes = list(model.graph.node)
    for value in model.graph.input:
        name = by_placeholder[value.name]
        nodes.insert(0, onnx.helper.make_node("Identity", [name], [value.name]))
        value.name = name
    for value, name in zip(model.graph.output, graph.outputs, strict=True):
        nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
        value.name = name
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    converted = dataclasses.replace(graph, onnx=model.SerializeToString())
    check_equal(converted, flat)
    return converted


def check_equal(graph: PolicyGraph, flat: np.ndarray) -> None:
    inputs, results = _example(graph), []
    for runtime in (TensorFlowRuntime(graph), OnnxRuntime(graph)):
        runtime.set_weights(flat)
        results.append(runtime.run(inputs))
    for name, expected in results[0].items():
        if not np.allclose(results[1][name], expected, rtol=1e-3, atol=1e-3):
            raise ValueError(f"{name} differs between TensorFlow and ONNX Runtime")


def _example(graph: PolicyGraph, rows: int = 3) -> Arrays:
    random = np.random.default_rng(0)
    inputs = {
        name: np.round(random.random((rows, *field.shape)), 3 if "float" in field.dtype else 0)
        for name, field in graph.inputs.items()
    }
    for leaf in graph.env.observations:
        low, high = (np.clip(x, -1e3, 1e3).reshape(leaf.shape) for x in leaf.bounds())
        if "float" not in leaf.dtype:
            inputs[leaf.name("observation")] = random.uniform(
                low, high, (rows, *leaf.shape)
            ).round()
    if "mask" in inputs:
        inputs["mask"] *= real_options(graph.env)
    inputs["first"] = np.arange(rows) == 0
    return {name: inputs[name].astype(field.dtype) for name, field in graph.inputs.items()}
