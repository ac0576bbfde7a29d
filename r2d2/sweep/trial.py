"""One trial of a sweep: an ordinary run, started as the `train` command."""

import json
import os
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.environment import FORMAT
from r2d2.config.migration import earlier_values
from r2d2.config.schema import schema, staged_keys
from r2d2.config.settings import Config
from r2d2.config.stored import read_stored
from r2d2.config.variables import as_written
from r2d2.devices.machine import CORES_VARIABLE
from r2d2.errors import InputError
from r2d2.monitor.trackers import GROUP_VARIABLE
from r2d2.storage import checkpoints
from r2d2.storage.atomic import replace_text, share_file
from r2d2.storage.run_folder import RunFolder
from r2d2.sweep.file import Sweep


@dataclass
class Trial:
    """Beside its run folder are NAME.json, with its choices so far, NAME.yaml and NAME.log."""

    sweep: Sweep
    first: dict[str, Any]
    seed: int
    path: Path
    # Of the sweep's command. A Ray worker's own would tie the run to the sweep's Ray.
    environ: dict[str, str]
    working_folder: Path

    @property
    def parts(self) -> int:
        return self.sweep.settings.rounds if self.sweep.settings.method == "population" else 1

    def history(self) -> dict[str, Any]:
        file = self.path.with_suffix(".json")
        noted = json.loads(file.read_text()) if file.exists() else {"part": 0, "copied": []}
        if noted["part"] and not checkpoints.listed(RunFolder(self.path).checkpoints):
            return {"part": 0, "copied": []}  # Its run was deleted, so it starts again.
        return noted

    def has_ended(self, part: int) -> bool:
        """And has the score of its final weights."""
        history = self.history()
        return history["part"] >= part and history.get("final", False)

    def chosen(self) -> dict[str, Any]:
        return self.history().get("chosen", self.first)

    def summary(self) -> dict[str, Any]:
        file = RunFolder(self.path).summary
        return json.loads(file.read_text()) if file.exists() else {}

    def score(self) -> float | None:
        """None unless its latest part has ended well."""
        return self.history().get("score")

    def over_limit(self) -> float:
        return self.history().get("over_limit") or 0.0

    def advance(self, part: int) -> float | None:
        if self.has_ended(part):
            return self.score()
        self._note(score=None)
        with self.path.with_suffix(".log").open("a") as log:
            try:
                self._train(self.sweep.config(self.chosen(), self.seed), part, log)
                if self.summary()["stopped_by"].startswith("stop."):
                    score, over = self._measure(log)
                    self._note(part=part, score=score, over_limit=over, final=True)
            except (InputError, subprocess.CalledProcessError) as error:
                print(error, file=log)
                return None
        return self.score()

    def _measure(self, log: Any) -> tuple[float | None, float | None]:
        summary = self.summary()
        if summary.get("eval_updates") == summary["updates"]:
            return summary["eval_return"], summary.get("over_limit")
        episodes = self.sweep.config(self.chosen(), self.seed).eval.episodes
        printed = self._command("eval", self.path, f"--episodes={episodes}", "--json", log=log)
        result = json.loads(printed)
        return result["mean_return"], result.get("over_limit")

    def adopt(self, other: "Trial", chosen: dict[str, Any]) -> None:
        """Becomes the other run, with its curves, and goes on with these settings."""
        _copy_run(other.path, self.path.with_suffix(".copying"))
        own, copy = RunFolder(self.path), RunFolder(self.path.with_suffix(".copying"))
        copy.tracking.unlink(missing_ok=True)  # In a tracker, it stays the run that it was.
        if own.tracking.exists():
            shutil.copy(own.tracking, copy.tracking)
        self.path.with_suffix(".copying").rename(self.path.with_suffix(".adopted"))
        part = other.history()["part"]
        copied = [*self.history()["copied"], f"{other.path.name}-round-{part}"]
        scored = {"score": other.score(), "over_limit": other.over_limit()}
        self._note(copied=copied, chosen=chosen, part=part, final=True, **scored)
        self.finish_adopting()

    def finish_adopting(self) -> None:
        """A kill may have come in between."""
        if self.path.with_suffix(".adopted").exists():
            shutil.rmtree(self.path, ignore_errors=True)
            self.path.with_suffix(".adopted").rename(self.path)

    def _train(self, config: Config, part: int, log: Any) -> None:
        share, actors, stored = self.sweep.settings, config.actors, RunFolder(self.path).config
        older = (
            stored.exists()
            and read_stored(stored.read_text())["env"].get("format", FORMAT) < FORMAT
        )
        if older and self.parts == 1:  # It goes on with the defaults of its own release.
            self._command("train", "--resume", self.path, log=log)
            return
        if share.cores == 1 and actors.count in (None, 1) and not config.ray.address:
            config = replace(config, actors=replace(actors, count=0))  # Processes would only cost.
        if self.parts > 1:  # The schedules have their steps already, from the whole limit.
            limit = getattr(config.stop, config.clock) * part // self.parts
            config = replace(config, stop=replace(config.stop, **{config.clock: max(limit, 1)}))
        if mirror := config.checkpoint.mirror:
            own = replace(config.checkpoint, mirror=f"{as_written(mirror)}/{self.path.name}")
            config = replace(config, checkpoint=own)
        file = self.path.with_suffix(".yaml")
        # A run that an earlier release began keeps its own value of a key that is newer.
        tree, stated = config.to_stored(), {x.setting for x in self.sweep.base} | {*self.chosen()}
        agent = type(config.agent)
        began_with = read_stored(stored.read_text()) if stored.exists() else tree
        for dotted in set(staged_keys()) - stated:  # A run that began without stages gets none.
            section, _, key = dotted.partition(".")
            tree[section][key] = began_with[section].get(key, tree[section][key])
        internal = {key for key, item in schema(agent).items() if item.rules.get("internal")}
        for dotted in {*earlier_values(agent), *internal} - stated:
            section, _, key = dotted.partition(".")
            del tree[section][key]
        replace_text(file, yaml_reader.dump(tree))
        self._command("train", file, "--run-dir", self.path, "--resume-or-start", log=log)

    def _command(self, *arguments: object, log: Any) -> bytes:
        share = self.sweep.settings
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "") if share.gpus else ""
        cores = dict.fromkeys([CORES_VARIABLE, "OMP_NUM_THREADS"], str(share.cores))
        group = f"{self.path.parent.name}-{zlib.crc32(bytes(self.path.parent)):08x}"
        return subprocess.run(
            [sys.executable, "-m", "r2d2", *map(str, arguments)],
            stdout=subprocess.PIPE if "--json" in arguments else log,
            stderr=log,
            cwd=self.working_folder,
            env=self.environ | cores | {"CUDA_VISIBLE_DEVICES": gpus, GROUP_VARIABLE: group},
            check=True,
        ).stdout

    def _note(self, **changes: Any) -> None:
        replace_text(self.path.with_suffix(".json"), json.dumps(self.history() | changes))


def _copy_run(source: Path, target: Path) -> None:
    def copy(file: str, to: str) -> None:
        shared = Path(file).relative_to(source).parts[0] in ("checkpoints", "replay")
        (share_file if shared and file.endswith(".npz") else shutil.copy2)(file, to)

    shutil.rmtree(target, ignore_errors=True)
    source.mkdir(exist_ok=True)  # A run that never began has none.
    shutil.copytree(source, target, copy_function=copy)
