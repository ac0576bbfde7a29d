"""Takes a run from each of its shapes to the next, with the same batch on every rank."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from r2d2.config.widening import Shape


class Steps(NamedTuple):
    """What is done for a stage, by its place among the shapes."""

    prepare: Callable[[int], None]  # Long before it begins.
    enter: Callable[[int], None]  # Before its first batch is made, by the thread that makes it.


class Widening:
    def __init__(self, shapes: list[Shape], lead: int, steps: Steps) -> None:
        """The run is in the first shape. No rank makes over `lead` batches in advance."""
        self._shapes = shapes
        self._lead = lead
        self._steps = steps
        self._launched = 0
        self._prepared = 0
        self._decided = 0
        self._due = deque[tuple[int, int]]()  # The number of a stage's first batch, and the stage.
        self.shape = shapes[0]  # Of the newest batch.

    def launched(self, clock: int) -> None:
        """After each update's launch. All ranks have the same clock then, and decide alike."""
        self._launched += 1
        while self._is_past(self._prepared + 1, 2 * clock):
            self._prepared += 1
            self._steps.prepare(self._prepared)
        while self._is_past(self._decided + 1, clock):
            self._decided += 1
            self._due.append((self._launched + self._lead, self._decided))

    def before_batch(self, number: int) -> None:
        while self._due and self._due[0][0] <= number:
            _, stage = self._due.popleft()
            self._steps.enter(stage)
            self.shape = self._shapes[stage]

    def metrics(self) -> dict[str, float]:
        return {"schedule/learner.batch_size": self.shape.batch_size}

    def _is_past(self, stage: int, clock: int) -> bool:
        return stage < len(self._shapes) and clock >= self._shapes[stage].start
