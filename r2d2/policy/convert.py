"""Converts the traced step to ONNX, and checks that both forms agree."""

import dataclasses
import logging
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.data.codec import real_options
from r2d2.data.spec import Arrays
from r2d2.devices.cache import kept
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import OnnxRuntime, TensorFlowRuntime


def with_onnx(graph: PolicyGraph, flat: np.ndarray) -> PolicyGraph:
    """Raises whatever goes wrong; the graph still runs in TensorFlow."""
    inputs = {name: graph.tensors[name] for name in [*graph.inputs, *graph.weights]}
    outputs = {name: graph.tensors[name] for name in graph.outputs}
    tools = [*map(version, ["tf2onnx", "onnx"]), Path(__file__).read_bytes()]
    parts = graph.graph_def, inputs, outputs
    model = kept(lambda: to_onnx(*parts).SerializeToString(), parts, tools)
    converted = dataclasses.replace(graph, onnx=model)
    check_equal(converted, flat)
    return converted


def to_onnx(graph_def: bytes, inputs: dict[str, str], outputs: dict[str, str]) -> Any:
    """`inputs` and `outputs` have the graph's tensor for each name that the model is to have."""
    import onnx

    model = _converted(graph_def, list(inputs.values()), list(outputs.values()))
    nodes, names = list(model.graph.node), {tensor: name for name, tensor in inputs.items()}
    for value in model.graph.input:
        nodes.insert(0, onnx.helper.make_node("Identity", [names[value.name]], [value.name]))
        value.name = names[value.name]
    for value, name in zip(model.graph.output, outputs, strict=True):
        nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
        value.name = name
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def _converted(graph_def: bytes, inputs: list[str], outputs: list[str]) -> Any:
    """tf2onnx's own entry points optimize through a cluster that opens every GPU of the host."""
    tf = import_tensorflow()
    from tensorflow.core.protobuf.device_properties_pb2 import NamedDevice
    from tensorflow.python.grappler import cluster, tf_optimizer

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from tf2onnx import optimizer, tfonnx

        with tf.Graph().as_default() as traced:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def), name="")
            meta = tf.compat.v1.train.export_meta_graph(graph=traced, clear_devices=True)
        meta.collection_def["train_op"].node_list.value.extend(inputs + outputs)
        config = tf.compat.v1.ConfigProto()
        config.graph_options.infer_shapes = True
        config.graph_options.rewrite_options.optimizers[:] = "function", "constfold", "dependency"
        cpu = NamedDevice(name="/job:localhost/replica:0/task:0/device:CPU:0")
        cpu.properties.type = "CPU"
        folded = tf_optimizer.OptimizeGraph(config, meta, cluster=cluster.Cluster(devices=[cpu]))
        with tf.Graph().as_default() as traced:
            tf.import_graph_def(folded, name="")
        converted = tfonnx.process_tf_graph(
            traced, opset=17, input_names=inputs, output_names=outputs, continue_on_error=False
        )
        return optimizer.optimize_graph(converted).make_model("policy")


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
    for leaf in graph.env.for_policy().observations:
        low, high = (np.clip(x, -1e3, 1e3).reshape(leaf.shape) for x in leaf.bounds())
        if "float" not in leaf.dtype or leaf.kind == "present":
            inputs[leaf.name("observation")] = random.uniform(
                low, high, (rows, *leaf.shape)
            ).round()
    if "mask" in inputs:
        inputs["mask"] *= real_options(graph.env)
    inputs["first"] = np.arange(rows) == 0
    return {name: inputs[name].astype(field.dtype) for name, field in graph.inputs.items()}
