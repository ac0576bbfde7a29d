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
from r2d2.errors import InputError
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.slots import SLOT, resident, with_slot

_ALL = 2**62  # Bytes. No field is too large to be packed.
# Each size is compiled, and a GPU takes no longer for these than for fewer.
_LEAST_ROWS, _LEAST_SLOTS = 64, 512
_NEXT_SLOT = f"next_{SLOT}"


class DeviceRuntime:
    """The device holds the weights and the streams' state.

    A stream writes to the two slots of a pair in turn, so that its latest step can be taken back.
    """

    def __init__(self, graph: PolicyGraph, step: Callable[[Tensors], Tensors], device: str) -> None:
        # TensorFlow would fall back to the CPU without a word.
        if not any(x.name.endswith(f":{device}") for x in tf.config.list_logical_devices()):
            raise InputError(
                f"TensorFlow finds no {device} on the actors' host {socket.gethostname()}. Check "
                "actors.gpu and `r2d2 doctor` there, or set actors.device=cpu."
            )
        self._graph, self._step, self._device = graph, step, device
        self.inputs, self._resident = with_slot(graph), resident(graph)
        self._traces: dict[tuple[int, int], tuple[Packing, Any, Packing]] = {}
        self._slots, self._free = _LEAST_SLOTS, list(range(2, _LEAST_SLOTS, 2))
        with tf.device(device):
            self._state = [tf.zeros([self._slots, *x.shape]) for x in self._resident.values()]
        self._compiles = True

    def set_weights(self, flat: np.ndarray) -> None:
        """Another thread may be in `run`."""
        with tf.device(self._device):
            self._weights = tf.identity(flat.copy())

    def run(self, inputs: Arrays) -> Arrays:
        written, new = inputs[SLOT] ^ 1, inputs[SLOT] == 0
        written[new] = self._claim(int(new.sum()))
        room = max(_LEAST_ROWS, 1 << (len(new) - 1).bit_length())
        rows, inputs = np.arange(room) % len(new), inputs | {_NEXT_SLOT: written}
        padded = {name: x[rows] for name, x in inputs.items() if name not in self._resident}
        try:
            outputs = self._launch(room, padded)
        except tf.errors.InvalidArgumentError:  # XLA refuses an op of the user's network.
            if not self._compiles:
                raise
            self._compiles, self._traces = False, {}
            outputs = self._launch(room, padded)
        return {name: x[: len(new)].copy() for name, x in outputs.items()} | {_NEXT_SLOT: written}

    def release(self, slots: list[int]) -> None:
        self._free += slots

    def _claim(self, count: int) -> list[int]:
        while len(self._free) < count:
            self._free += range(self._slots, 2 * self._slots, 2)
            self._slots *= 2
            with tf.device(self._device):
                self._state = [tf.concat([x, tf.zeros_like(x)], 0) for x in self._state]
        return [self._free.pop() for _ in range(count)]

    def _launch(self, rows: int, inputs: Arrays) -> Arrays:
        if (rows, self._slots) not in self._traces:
            self._traces[rows, self._slots] = self._traced(rows)
        given, function, results = self._traces[rows, self._slots]
        with tf.device(self._device):
            packed = tf.identity(given.pack(inputs)[0])
            packed, *self._state = function(packed, self._weights, *self._state)
            return results.unpack([packed.numpy()])

    def _traced(self, rows: int) -> tuple[Packing, Any, Packing]:
        graph, kept = self._graph, self._resident
        sent = {k: x for k, x in self.inputs.items() if k not in kept}
        hidden = {f"next_{name}" for name in kept.keys() - self.inputs.keys()}
        shown = {k: x for k, x in graph.outputs.items() if k not in hidden}
        given, results = (
            Packing({name: Field((rows, *x.shape), x.dtype) for name, x in fields.items()}, _ALL)
            for fields in (sent | {_NEXT_SLOT: sent[SLOT]}, shown)
        )

        def step(packed: Tensor, weights: Tensor, *state: Tensor) -> list[Tensor]:
            named, slots = given.unpack_on_device([packed]), dict(zip(kept, state, strict=True))
            named |= {name: tf.gather(x, named[SLOT]) for name, x in slots.items()}
            pieces = tf.split(weights, [math.prod(x.shape) for x in graph.weights.values()])
            for (name, field), piece in zip(graph.weights.items(), pieces, strict=True):
                named[name] = tf.reshape(piece, field.shape)
            found, at = self._step(named), named[_NEXT_SLOT][:, None]
            after = [
                tf.tensor_scatter_nd_update(x, at, found[f"next_{k}"]) for k, x in slots.items()
            ]
            return [results.pack_on_device(found), *after]

        function = tf.function(step, autograph=False, jit_compile=self._compiles)
        packed = tf.TensorSpec(*given.parts[0])
        return given, function.get_concrete_function(packed, self._weights, *self._state), results
