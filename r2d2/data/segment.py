"""The segment: the one unit that actors, queue, replay, episode files and losses share.

An episode of T steps is T + 1 rows. A row holds an observation, the reward that came with it, and
the action then taken. The last row has the true final observation and no action. Rows of one
environment form a stream, which segments overlap and run across, whatever its episodes.
An episode that a failure cut short has no `last` row. The next row is simply a `first` one, and the
row before it serves only to bootstrap, as after a truncation.

Segments travel as a mapping from a field's dotted name to an array. A row field is
`[segments, rows, ...]`, and the others are `[segments, ...]`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.experience import SequenceSettings
from r2d2.data.spec import Arrays, EnvSpec, Field

FLAGS = ("first", "last", "terminal", "valid")  # `valid` is false on padding.
DROPS = ("dropped_by_age", "dropped_by_kl")  # The counters of segments that filters leave out.


class Paid(NamedTuple):
    total: float  # The sum of the rewards.
    paid: int  # Those that are not 0.
    steps: int
    by_task: dict[str, int]  # The steps of each.


@dataclass(frozen=True)
class SegmentSpec:
    env: EnvSpec
    burn_in: int
    length: int
    stride: int
    state_size: int
    recorded: dict[str, Field]  # What acting adds to a row: `extras.*` and `context.*`.
    reward_smoothing: int = 1

    @classmethod
    def of(cls, policy: Any, sequence: SequenceSettings, reward_smoothing: int) -> "SegmentSpec":
        """`policy` is the PolicyGraph that acts."""
        rows = sequence.burn_in, sequence.length, sequence.period
        return cls(policy.env, *rows, policy.state_size, policy.recorded, reward_smoothing)

    @property
    def history(self) -> int:
        """Rows before the burn-in. They give it its previous action, older frames and rewards."""
        return max(1, self.env.frame_stack - 1, self.reward_smoothing - 1)

    @property
    def lead(self) -> int:
        """Rows before the first trained one."""
        return self.history + self.burn_in

    @property
    def rows(self) -> int:
        return self.lead + self.length + 1

    def row_fields(self) -> dict[str, Field]:
        return {
            **self.env.observation_fields(),
            **self.env.action_fields(),
            **self.recorded,
            "reward": Field((), "float32"),
            **dict.fromkeys(FLAGS, Field((), "bool")),
        }

    def fields(self) -> dict[str, Field]:
        """Every field of one segment."""
        rows = {k: Field((self.rows, *f.shape), f.dtype) for k, f in self.row_fields().items()}
        return rows | {
            "state": Field((self.state_size,), "float32"),  # Before the first burn-in row.
            "version": Field((), "int64"),  # Of the weights that made the newest rows.
            "stream": Field((), "int64"),
            "offset": Field((), "int64"),  # In the stream, of the first trained row.
        }

    def steps_taken(self, segments: Arrays) -> int:
        """The steps in these segments that no earlier segment of their stream trains on."""
        steps = (segments["valid"] & ~segments["last"])[:, self.lead : -1] & played(segments)[
            :, None
        ]
        steps &= ~segments["first"][:, self.lead + 1 :]
        overlap = steps[segments["offset"] > 0, : self.length - self.stride]
        return int(steps.sum() - overlap.sum())

    def rewards_paid(self, segments: Arrays) -> Paid:
        """In their newest rows."""
        newest = played(segments), slice(-self.stride, None)
        reward, step = segments["reward"][newest], ~segments["first"][newest]
        by_task, names = {}, self.env.tasks
        if names:
            tasks = segments["context.task"][newest][step].astype(int)
            by_task = dict(zip(names, np.bincount(tasks, None, len(names)).tolist(), strict=True))
        total = float(reward.sum(dtype=np.float64))
        return Paid(total, int(np.count_nonzero(reward)), int(step.sum()), by_task)


def count(segments: Arrays) -> int:
    return len(segments["state"])


def played(segments: Arrays) -> np.ndarray:
    """False for each segment that is a copy with another goal."""
    hindsight = segments.get("context.hindsight")
    return np.ones(count(segments), bool) if hindsight is None else hindsight[:, -1] == 0


def concatenate(parts: Sequence[Arrays]) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
