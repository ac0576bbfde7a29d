"""Stores each row once, however segments overlap and in whatever order they arrive."""

import numpy as np
import zstandard

from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays


def blocks_per_segment(spec: SegmentSpec) -> int:
    return -(-spec.rows // spec.stride)


def compress(frames: np.ndarray, compressor: zstandard.ZstdCompressor | None = None) -> bytes:
    """Frames in a row are mostly alike, so they are compressed together."""
    packed = (compressor or zstandard.ZstdCompressor(level=1)).compress(frames.tobytes())
    # The result sits at the start of a worst-case allocation. A copy lets all of that go.
    return bytes(memoryview(packed))


class Blocks:
    """A stream is a chain of blocks of `stride` rows, and segment n is blocks n to n + span - 1.

    A segment ends with its last block, so only its first block can lack rows.
    """

    def __init__(self, spec: SegmentSpec, capacity: int) -> None:
        self._spec, self.span = spec, blocks_per_segment(spec)
        self._lacking = self.span * spec.stride - spec.rows
        self._fields, images = spec.row_fields(), spec.env.image_names()
        self._plain = {
            name: field.zeros(capacity, spec.stride)
            for name, field in self._fields.items()
            if name not in images
        }
        self._packed: dict[str, list[bytes]] = {name: [b""] * capacity for name in images}
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()
        self._users = np.zeros(capacity, np.int32)
        self._whole = np.zeros(capacity, bool)
        self._unused, self._freed = iter(range(capacity)), list[int]()
        self.free = capacity
        # Only blocks that a segment yet to come will share are looked up by stream and index.
        self._open: dict[tuple[int, int], int] = {}
        self._awaited: dict[int, tuple[tuple[int, int], int]] = {}

    def put(self, segments: Arrays, row: int) -> list[int]:
        """Stores what is new in one of the segments, and gives its blocks. Needs `span` free."""
        stream, start = int(segments["stream"][row]), int(segments["offset"][row])
        slots = []
        for position in range(self.span):
            index = start // self._spec.stride + position
            key, whole = (stream, index), position > 0 or not self._lacking
            slot = self._open.pop(key, None)
            if slot is None:
                slot = self._freed.pop() if self._freed else next(self._unused)
                self.free -= 1
                awaited, write = min(self.span, index + 1), True
            else:
                awaited, write = self._awaited.pop(slot)[1], whole and not self._whole[slot]
            if write:
                self._write(slot, segments, row, position)
                self._whole[slot] = whole
            if awaited > 1:
                self._open[key], self._awaited[slot] = slot, (key, awaited - 1)
            self._users[slot] += 1
            slots.append(slot)
        return slots

    def release(self, slots: list[int]) -> None:
        for slot in slots:
            self._users[slot] -= 1
            if not self._users[slot]:
                if slot in self._awaited:
                    del self._open[self._awaited.pop(slot)[0]]
                self._freed.append(slot)
                self.free += 1

    def get(self, slots: np.ndarray) -> Arrays:
        """The rows of the segments whose blocks are `int[segments, span]`."""
        spec, rows = self._spec, {}
        for name, blocks in self._plain.items():
            joined = blocks[slots].reshape(len(slots), self.span * spec.stride, *blocks.shape[2:])
            rows[name] = joined[:, self._lacking :]
        for name, packed in self._packed.items():
            field = self._fields[name]
            frames = np.empty((len(slots), self.span * spec.stride, *field.shape), field.dtype)
            for out, slot in zip(frames.reshape(slots.size, -1), slots.ravel(), strict=True):
                block = np.frombuffer(self._decompressor.decompress(packed[slot]), field.dtype)
                out[len(out) - len(block) :] = block
            rows[name] = frames[:, self._lacking :]
        return rows

    def pack(self, slots: np.ndarray) -> Arrays:
        """A copy of these blocks. Images stay compressed, end to end."""
        arrays = {name: blocks[slots] for name, blocks in self._plain.items()}
        for name, packed in self._packed.items():
            arrays[name] = np.frombuffer(b"".join(packed[slot] for slot in slots), np.uint8)
            arrays[f"ends.{name}"] = np.cumsum([len(packed[slot]) for slot in slots])
        return arrays

    @classmethod
    def unpack(cls, spec: SegmentSpec, arrays: Arrays) -> "Blocks":
        """What `pack` gave, in slots from 0, for `get` alone."""
        blocks = cls(spec, 0)
        for name in blocks._plain:
            absent = name.startswith("context.") and name not in arrays  # As in format 1.
            rows = arrays["first"].shape
            blocks._plain[name] = blocks._fields[name].zeros(*rows) if absent else arrays[name]
        for name in blocks._packed:
            parts = np.split(arrays[name], arrays[f"ends.{name}"][:-1])
            blocks._packed[name] = [part.tobytes() for part in parts]
        return blocks

    def _write(self, slot: int, segments: Arrays, row: int, position: int) -> None:
        end = (position + 1) * self._spec.stride - self._lacking
        start = max(0, end - self._spec.stride)
        for name, blocks in self._plain.items():
            blocks[slot, start - end :] = segments[name][row, start:end]
        for name, packed in self._packed.items():
            packed[slot] = compress(segments[name][row, start:end], self._compressor)
