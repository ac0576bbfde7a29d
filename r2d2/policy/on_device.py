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
_FRAMES = "state.frames"  # The large part of the state, and the one that segments do not record.


class DeviceRuntime:
    """The device holds the weights. A part of the streams is padded to a power of two."""

    def __init__(self, graph: PolicyGraph, step: Callable[[Tensors], Tensors], device: str) -> None:
        # TensorFlow would fall back to the CPU without a word.
        if not any(x.name.endswith(f":{device}") for x in tf.config.list_logical_devices()):
            raise InputError(
                f"TensorFlow finds no {device} on the actors' host {socket.gethostname()}. Check "
                "actors.gpu and `r2d2 doctor` there, or set actors.device=cpu."
            )
        self._graph, self._step, self._device = graph, step, device
        self._by_rows: dict[tuple[int, bool], tuple[Packing, Any, Packing]] = {}
        self._weights: list[Tensor] = []
        self._compiles = True

    def set_weights(self, flat: np.ndarray) -> None:
        with tf.device(self._device):
            self._weights = list(map(tf.identity, self._graph.unflatten(flat.copy()).values()))

    def run(self, inputs: Arrays, whole: bool = False) -> Arrays:
        rows = len(inputs["first"])
        room = rows if whole else 2 ** math.ceil(math.log2(rows))
        staying = [name for name in self._graph.inputs if whole and name.startswith(_FRAMES)]
        if room > rows:
            inputs = {name: x[np.arange(room) % rows] for name, x in inputs.items()}
        if (room, whole) not in self._by_rows:
            self._by_rows[room, whole] = self._traced(room, staying)
        given, function, results = self._by_rows[room, whole]
        try:
            with tf.device(self._device):
                packed = tf.identity(given.pack(inputs)[0])
                packed, *frames = function(packed, *map(inputs.get, staying), *self._weights)
                outputs = results.unpack([packed.numpy()])
        except tf.errors.InvalidArgumentError:  # XLA refuses an op of the user's network.
            if not self._compiles:
                raise
            self._compiles, self._by_rows = False, {}
            return self.run({name: x[:rows] for name, x in inputs.items()}, whole)
        outputs = {name: x[:rows].copy() for name, x in outputs.items()}
        return outputs | {f"next_{name}": x for name, x in zip(staying, frames, strict=True)}

    def _traced(self, rows: int, staying: list[str]) -> tuple[Packing, Any, Packing]:
        graph = self._graph
        inputs, outputs = (
            {name: Field((rows, *x.shape), x.dtype) for name, x in fields.items()}
            for fields in (graph.inputs, graph.outputs)
        )
        apart = {name: inputs.pop(name) for name in staying} | graph.weights
        later = [f"next_{name}" for name in staying]
        given = Packing(inputs, _ALL)
        results = Packing({name: x for name, x in outputs.items() if name not in later}, _ALL)

        def step(packed: Tensor, *others: Tensor) -> list[Tensor]:
            named = dict(zip(apart, others, strict=True))
            found = self._step(given.unpack_on_device([packed]) | named)
            return [results.pack_on_device(found), *map(found.get, later)]

        function = tf.function(step, autograph=False, jit_compile=self._compiles)
        specs = [tf.TensorSpec(*field) for field in (*given.parts, *apart.values())]
        return given, function.get_concrete_function(*specs), results
