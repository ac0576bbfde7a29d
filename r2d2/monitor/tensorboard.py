"""Event files for TensorBoard."""

import os
import struct
import textwrap
import time
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.metadata import create_summary_metadata
from tensorboard.util.tensor_util import make_tensor_proto

from r2d2.storage.atomic import append_whole

_CRC_MASK = 0xA282EAD8
_RETURNS = {"train_return": "return/train", "eval_return": "return/eval"}


class TensorBoardSink:
    """It appends by itself, as TensorBoard's writer does not survive a full disk."""

    def __init__(self, folder: Path, clock: str, step: int, config: str, graph_def: bytes) -> None:
        folder.mkdir(exist_ok=True)
        # Readers take the files in the order of their names.
        name = f"events.out.tfevents.{len(list(folder.iterdir())):06}.{os.getpid()}"
        self._path, self._clock = folder / name, clock
        self._add(0, file_version="brain.Event:2")
        # Readers drop what an earlier process logged from this step on.
        self._add(step + 1 if step else 0, session_log=SessionLog(status=SessionLog.START))
        self._add(step, graph_def=graph_def)
        text = make_tensor_proto(textwrap.indent(config, "    "))  # A code block: not Markdown.
        value = Summary.Value(tag="config", tensor=text, metadata=create_summary_metadata("", ""))
        self._add(step, summary=Summary(value=[value]))

    def write(self, record: dict[str, Any]) -> None:
        values = [
            Summary.Value(
                tag=name if "/" in name else _RETURNS.get(name, f"progress/{name}"),
                simple_value=value,
            )
            for name, value in record.items()
            if value is not None
        ]
        self._add(record[self._clock], summary=Summary(value=values))

    def _add(self, step: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=step, **content).SerializeToString()
        record = _checked(struct.pack("<Q", len(event))) + _checked(event)
        self._path.parent.mkdir(exist_ok=True)  # The run's folder may have been made again.
        append_whole(self._path, record)


def _checked(data: bytes) -> bytes:
    """With a TFRecord's checksum. TensorBoard's own is in Python, and slow for a graph."""
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + _CRC_MASK) % 2**32)
