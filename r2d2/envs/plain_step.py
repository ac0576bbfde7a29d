"""Most steps of an environment in its own process, as bare bytes in both directions.

Such a process wakes with cold caches, where pickling a row and checking it with NumPy take five
times as long as CartPole's own step.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.data import codec
from r2d2.data.conventions import OTHER_MASKS
from r2d2.data.spec import Arrays, EnvSpec, Leaf
from r2d2.envs.simulator import CRASHES
from r2d2.envs.sync_batch import SyncBatch

MARK = b"\0"  # No pickle begins with it.
_HEAD = struct.Struct("=cd")  # The mark and the reward.
_NUMBERS = (float, int, np.float32, np.float64)
_SUMMED_UP_TO = 256  # Numbers. Past it, NumPy's check is the quicker.


def _record(leaves: Sequence[Leaf], root: str, *head: tuple[str, str]) -> np.dtype:
    return np.dtype([("mark", "u1"), *head, *((x.name(root), x.dtype, x.shape) for x in leaves)])


class Wire:
    """The actor's side."""

    def __init__(self, spec: EnvSpec) -> None:
        self._actions = _record(spec.actions, "action")
        self._steps = _record(spec.observations, "observation", ("reward", "f8"))

    def actions(self, columns: Sequence[np.ndarray]) -> list[bytes]:
        records = np.zeros(len(columns[0]), self._actions)
        for name, column in zip((self._actions.names or ())[1:], columns, strict=True):
            records[name] = column
        data, size = records.tobytes(), records.itemsize
        return [data[start : start + size] for start in range(0, len(data), size)]

    def rows(self, steps: Sequence[bytes]) -> tuple[Arrays, np.ndarray]:
        """And their rewards in full precision."""
        records = np.frombuffer(b"".join(steps), self._steps)
        row = {name: records[name].copy() for name in (self._steps.names or ())[1:]}
        no, rewards = np.zeros(len(steps), bool), row["reward"]
        flags = {"first": no, "last": no, "terminal": no, "valid": ~no}
        return row | flags | {"reward": rewards.astype(np.float32)}, rewards


class OneEnv(SyncBatch):
    """A step is plain if it ends no episode, and gives finite arrays just as they are declared."""

    def reset(self, seeds: Sequence[int]) -> Arrays:
        spec, self._plain_total, self._plain_steps = self.spec, 0.0, 0
        self._actions, self._scalars = _record(spec.actions, "action"), dict[bytes, Any]()
        self._boxes = [(x, np.dtype(x.dtype), x.size <= _SUMMED_UP_TO) for x in spec.observations]
        boxes = all(x.kind == "box" and x.sequence is None for x in spec.observations)
        self._may_be_plain = boxes and not (spec.mask or spec.tasks)
        self._goes_on = False
        return super().reset(seeds)

    def step_bytes(self, data: bytes) -> bytes | Arrays:
        if not self._goes_on:
            row = self.step(self._columns(data))
        else:
            if (action := self._scalars.get(data)) is None:
                (action,) = codec.split_actions(self.spec, self._columns(data))
                if isinstance(action, np.integer):  # There are few, and they cannot be changed.
                    self._scalars[data] = action
            try:
                result = self._simulators[0].env.step(action)
            except CRASHES as error:
                self._simulators[0].restart(error)  # It gives up, as the actor does the restarts.
            if plain := self._plain(result):
                return plain
            row = self._row_of(result)
        self._goes_on = self._may_be_plain and not self._ended[0]
        return row

    def _columns(self, data: bytes) -> list[np.ndarray]:
        record = np.frombuffer(data, self._actions)
        return [record[name] for name in (self._actions.names or ())[1:]]

    def _plain(self, result: Any) -> bytes | None:
        try:
            observation, reward, terminal, truncated, info = result
            if terminal or truncated or type(reward) not in _NUMBERS or not math.isfinite(reward):
                return None
            if (
                type(info) is not dict
                or self.settings.mask_key in info
                or OTHER_MASKS & info.keys()
            ):
                return None
            parts = [_HEAD.pack(MARK, reward)]
            for leaf, dtype, small in self._boxes:
                x = codec.pick(observation, leaf, "observation") if leaf.path else observation
                if type(x) is not np.ndarray or x.dtype != dtype or x.shape != leaf.shape:
                    return None
                total = sum(x.ravel().tolist()) if small else dtype.kind == "f" and x.sum()
                if not math.isfinite(total):
                    return None
                parts.append(x.tobytes())
        except (ValueError, TypeError, OverflowError):  # The full checks name the fault.
            return None
        self._plain_total += float(reward)
        self._plain_steps += 1
        return b"".join(parts)

    def _row_of(self, result: Any) -> Arrays:
        self._totals += self._plain_total
        self._steps += self._plain_steps + 1
        self._plain_total, self._plain_steps, self._results = 0.0, 0, [result]
        try:
            return self._row(*self._encode(self._results))
        except codec.BadValue as error:
            raise self._fatal(error, self._blame(error)) from None
