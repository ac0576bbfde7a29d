"""Keeps `best/`: the policy that earned the run's best score."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from r2d2.loop.publisher import on_host
from r2d2.messages import Writes, say
from r2d2.policy.policy_set import PolicySet
from r2d2.scoring.best import Scored
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder


def stored_best(run: Path, graph: PolicySet) -> Scored | None:
    path = checkpoints.best_of(run)
    try:
        about, arrays, _ = checkpoints.load(path) if path else ({}, {}, {})
    except checkpoints.Damaged as error:
        say(f"{error} The next score takes its place.")
        return None
    if not path:
        return None
    kind, measure = about.get("score_of", "train_return"), about.get("measure", "")
    more = about.get("rivals", False), graph.flatten(arrays), about.get("over_limit") or 0.0
    return Scored(about["score"], kind, about["updates"], measure, *more)


class BestWriter:
    """A score can rise in every round, so the best is only written at reports, by a thread."""

    def __init__(
        self, folder: RunFolder, graph: PolicySet, files: dict[str, bytes], saved: Scored | None
    ) -> None:
        self._folder, self._graph, self._files, self._saved = folder, graph, files, saved
        self._writer, self.writes = ThreadPoolExecutor(1, "best"), Writes()

    def save(self, best: Scored | None, wait: bool = False) -> None:
        if best and best is not self._saved:
            writing = self._writer.submit(self._write, best)
            if wait:
                writing.result()

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, best: Scored) -> None:
        if best is self._saved or (self._saved and self._saved.holds_against(best)):
            return
        about = {name: value for name, value in best._asdict().items() if name != "weights"}
        arrays = self._graph.unflatten(on_host(best.weights))
        content = checkpoints.Checkpoint(about, arrays, self._files)
        with self.writes.to(str(self._folder.path / "best")):
            if self._saved and self._saved.measure != best.measure:
                self._set_aside()
            checkpoints.save(self._folder.best, content, keep=1, keep_best=False)
            self._saved = best

    def _set_aside(self) -> None:
        """The best policy of another environment, or against another opponent, is not lost."""
        for old in checkpoints.listed(self._folder.best):
            name = f"earlier-{len(checkpoints.set_aside(self._folder.best))}-{old.name}"
            old.rename(old.with_name(name))
            say(f"The best policy by the earlier score is now {self._folder.path / 'best' / name}.")
