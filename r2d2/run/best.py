"""Keeps the policy that earned the run's best score."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from r2d2.policy.team import Graph
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder
from r2d2.system.messages import Writes


class Best:
    """A score can rise in every round, so it waits in memory for the next report."""

    def __init__(self, folder: RunFolder, graph: Graph, files: dict[str, bytes], kind: str) -> None:
        """`kind` is the metric that scores. One of another kind is no measure for it."""
        self._folder, self._graph, self._files, self._kind = folder, graph, files, kind
        path = checkpoints.best_of(folder.root)
        stored = checkpoints.progress_of(path) if path else {}
        self._score = stored.get("score") if stored.get("score_of", kind) == kind else None
        self._unsaved: tuple[dict[str, Any], np.ndarray] | None = None
        self._writer, self._writes = ThreadPoolExecutor(1, "best"), Writes()

    def offer(self, score: float, updates: int, weights: np.ndarray) -> None:
        if self._score is None or score > self._score:
            self._score = score
            self._unsaved = {"score": score, "score_of": self._kind, "updates": updates}, weights

    def save(self) -> None:
        if self._unsaved:
            self._writer.submit(self._write)

    def close(self) -> None:
        self.save()
        self._writer.shutdown()

    def _write(self) -> None:
        unsaved = self._unsaved
        if unsaved:
            content = checkpoints.Checkpoint(
                unsaved[0], self._graph.unflatten(unsaved[1]), self._files
            )
            with self._writes.to(str(self._folder.path / "best")):
                checkpoints.save(self._folder.best, content, keep=1, keep_best=False)
                self._unsaved = None if self._unsaved is unsaved else self._unsaved
