"""Runs a policy graph on a GPU, with one copy to it and one back for each step."""

import math
import socket
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.data.packing import Packing
from r2d2.data.spec import Arrays, Field
from r2d2.policy.graph import PolicyGraph
from r2d2.system.errors import InputError

_ALL = 2**62  # Bytes. No field is too large to be packed.


class DeviceRuntime:
    """The device holds the weights. A step is compiled for each power of two of rows."""

    def __init__(self, graph: PolicyGraph, step: Callable[[Tensors], Tensors], device: str) -> None:
        # TensorFlow would fall back to the CPU without a word.
        if not any(x.name.endswith(f":{device}") for x in tf.config.list_logical_devices()):
            raise InputError(
                f"TensorFlow finds no {device} on the actors' host {socket.gethostname()}. Check "
                "actors.gpu and `r2d2 doctor` there, or set actors.device=cpu."
            )
        self._graph, self._step, self._device = graph, step, device
        self._by_rows: dict[int, tuple[Packing, Any, Packing]] = {}
        self._weights: list[Tensor] = []
        self._compiles = True

    def set_weights(self, flat: np.ndarray) -> None:
        with tf.device(self._device):
            self._weights = list(map(tf.identity, self._graph.unflatten(flat.copy()).values()))

    def run(self, inputs: Arrays) -> Arrays:
        rows = len(inputs["first"])
        room = 2 ** math.ceil(math.log2(rows))
        if room > rows:
            inputs = {name: x[np.arange(room) % rows] for name, x in inputs.items()}
        if room not in self._by_rows:
            self._by_rows[room] = self._traced(room)
        given, function, results = self._by_rows[room]
        try:
            with tf.device(self._device):
                packed = function(tf.identity(given.pack(inputs)[0]), *self._weights).numpy()
        except tf.errors.InvalidArgumentError:  # XLA refuses an op of the user's network.
            if not self._compiles:
                raise
            self._compiles, self._by_rows = False, {}
            return self.run({name: x[:rows] for name, x in inputs.items()})
        return {name: x[:rows].copy() for name, x in results.unpack([packed]).items()}

    def _traced(self, rows: int) -> tuple[Packing, Any, Packing]:
        graph = self._graph
        given, results = (
            Packing({k: Field((rows, *x.shape), x.dtype) for k, x in fields.items()}, _ALL)
            for fields in (graph.inputs, graph.outputs)
        )

        def step(packed: Tensor, *weights: Tensor) -> Tensor:
            named = dict(zip(graph.weights, weights, strict=True))
            return results.pack_on_device(self._step(given.unpack_on_device([packed]) | named))

        function = tf.function(step, autograph=False, jit_compile=self._compiles)
        specs = [tf.TensorSpec(*field) for field in (*given.parts, *graph.weights.values())]
        return given, function.get_concrete_function(*specs), results
