"""Runs a policy graph, in ONNX Runtime or else in TensorFlow."""

import os
from typing import Any, Protocol

import numpy as np

from r2d2.data.spec import Arrays, Field
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.policy.graph import PolicyGraph

# Above this many weights, they become constants and the session is rebuilt at each change: it
# can then lay them out for its kernels once, not at every step.
BAKE_ABOVE = 500_000


class Runtime(Protocol):
    inputs: dict[str, Field]  # For each that is `state.*`, `run` gives `next_state.*`.

    def set_weights(self, flat: np.ndarray) -> None: ...

    def run(self, inputs: Arrays) -> Arrays: ...


def make_runtime(graph: PolicyGraph, device: str = "CPU:0") -> Runtime:
    if device != "CPU:0":
        import_tensorflow()
        from r2d2.policy.on_device import DeviceRuntime

        return DeviceRuntime(graph, tensorflow_function(graph), device)
    return OnnxRuntime(graph) if graph.onnx else TensorFlowRuntime(graph)


def bake(onnx_bytes: bytes, constants: Arrays) -> bytes:
    """The ONNX model with some inputs fixed."""
    import onnx

    model = onnx.load_from_string(onnx_bytes)
    graph = model.graph
    for value in [value for value in graph.input if value.name in constants]:
        graph.input.remove(value)
        graph.initializer.append(onnx.numpy_helper.from_array(constants[value.name], value.name))
    return model.SerializeToString()


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxRuntime:
    def __init__(self, graph: PolicyGraph) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._open = lambda model: onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        self._graph, self._names, self.inputs = graph, list(graph.outputs), graph.inputs
        self._weights: Arrays = {}
        self._session: Any = None if graph.size > BAKE_ABOVE else self._open(graph.onnx)

    def set_weights(self, flat: np.ndarray) -> None:
        graph = self._graph
        assert graph.onnx
        if graph.size > BAKE_ABOVE:
            self._session = None  # Frees the old one first.
            self._session = self._open(bake(graph.onnx, graph.unflatten(flat)))
        else:
            self._weights = graph.unflatten(flat.copy())

    def run(self, inputs: Arrays) -> Arrays:
        values = self._session.run(self._names, inputs | self._weights)
        return dict(zip(self._names, values, strict=True))


def tensorflow_function(graph: PolicyGraph) -> Any:
    """The graph as a function from one mapping of tensors, weights included, to another."""
    tf = import_tensorflow()
    definition = tf.compat.v1.GraphDef.FromString(graph.graph_def)
    wrapped = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
    names = [*graph.inputs, *graph.weights]
    pruned = wrapped.prune(
        [graph.tensors[name] for name in names],
        {name: wrapped.graph.get_tensor_by_name(graph.tensors[name]) for name in graph.outputs},
    )
    return lambda inputs: pruned(*[tf.convert_to_tensor(inputs[name]) for name in names])


class TensorFlowRuntime:
    """On the CPU, in a session of its own. TensorFlow's eager context would open every GPU."""

    def __init__(self, graph: PolicyGraph) -> None:
        v1 = import_tensorflow().compat.v1
        with v1.Graph().as_default() as traced:
            v1.import_graph_def(v1.GraphDef.FromString(graph.graph_def), name="")
        settings = v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
        self._graph, self._names = graph, [*graph.inputs, *graph.weights]
        self.inputs = graph.inputs
        self._call = v1.Session(graph=traced, config=settings).make_callable(
            {name: graph.tensors[name] for name in graph.outputs},
            [graph.tensors[name] for name in self._names],
        )
        self._weights: Arrays = {}

    def set_weights(self, flat: np.ndarray) -> None:
        self._weights = self._graph.unflatten(flat.copy())

    def run(self, inputs: Arrays) -> Arrays:
        return self._call(*map((inputs | self._weights).__getitem__, self._names))
