"""All that a run writes and shows. Only rank 0 has outputs."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.settings import by_dotted_key
from r2d2.config.shareable import shareable
from r2d2.messages import Writes
from r2d2.monitor.display import Display
from r2d2.monitor.health import Health
from r2d2.monitor.jsonl import JsonlSink, finite
from r2d2.monitor.profile import Profile
from r2d2.monitor.tensorboard import TensorBoardSink
from r2d2.monitor.trackers import start_trackers
from r2d2.run.assembly.assemble import Assembly
from r2d2.run.assembly.best import BestWriter
from r2d2.run.saver import RankState, Write
from r2d2.run.start.changes import SOURCES, simulator_digests
from r2d2.run.start.request import Request
from r2d2.storage import checkpoints, trees
from r2d2.storage.atomic import replace_text

Callback = Callable[[dict[str, Any]], bool | None]


class Outputs:
    def __init__(
        self,
        request: Request,
        assembly: Assembly,
        callbacks: Sequence[Callback],
        stack: contextlib.ExitStack,
    ) -> None:
        config, folder, learner = request.config, request.folder, assembly.learner
        self._config, self._folder, self._learner = config, folder, learner
        self._scorer = assembly.scorer
        self._callbacks, self.called_off, self._mirror = callbacks, False, request.mirror
        text, progress = yaml_reader.dump(config.to_stored()), learner.progress
        self._files = assembly.graph.to_files() | {"config.yaml": text.encode()}
        self._files[SOURCES] = json.dumps(simulator_digests(config)).encode()
        shown = shareable(config)
        folder.record_start(text, request.start | {"updates": progress.counts["updates"]})
        graph = learner.trainer.trace().graph.as_graph_def().SerializeToString()
        self.profile = Profile(folder.tensorboard, config.log.profile)
        stack.callback(self.profile.close)
        self._writes, self._began_at = Writes(), progress.record() if request.resumed else None
        self._best = BestWriter(folder, assembly.graph, self._files, self._scorer.best)
        stack.callback(self._best.close)
        discrete = not any(spec.continuous for spec in assembly.graph.specs)
        mixed = bool(config.env.tasks or config.env.controls)
        self._sinks: dict[str, Any] = {
            "warnings": Health(config.log.window, config.stop.env_steps, mixed, discrete),
            self._shown(folder.metrics): JsonlSink(folder.metrics, progress.seconds),
            self._shown(folder.tensorboard): TensorBoardSink(
                folder.tensorboard, config.clock, progress.clock, yaml_reader.dump(shown), graph
            ),
        }
        self._trackers = start_trackers(
            config.log.trackers,
            {"seed": config.seed} | by_dotted_key(shown),
            config.clock,
            folder,
            stack,
        )
        self._sinks |= self._trackers
        if self._mirror:
            self._mirror.update()

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Shows the progress of one stretch of learning."""
        start = self._scorer.standing.record()
        display = Display(self._learner.progress.stop, self._config.clock, start)
        self._sinks["to the display"] = display
        self.called_off = False
        with contextlib.closing(display):
            yield
        self._began_at = self._learner.progress.record()

    def _shown(self, path: Path) -> str:
        return str(self._folder.path / path.name)

    def asked_to_stop(self) -> bool:
        return self._folder.asked_to_stop()

    def report(self, record: dict[str, Any]) -> None:
        clock = self._config.clock
        if self._scorer.standing.rivals:
            self._sinks["warnings"].follow(self._scorer.standing.score_name)
        # The stretch before this one has logged the step that this one began at.
        if self._began_at is None or record[clock] > self._began_at[clock]:
            for name, sink in self._sinks.items():
                with self._writes.to(name):
                    sink.write(record)
        self._best.save(self._scorer.best)
        for callback in self._callbacks:
            self.called_off |= bool(callback(dict(record)))

    def checkpoint(self) -> Write:
        """Copies the learner's state, for any thread to write."""
        settings, folder = self._config.checkpoint, self._folder.checkpoints
        progress, arrays = self._scorer.standing.save(), self._learner.policies.save()
        samplers = self._learner.samplers.save()
        self._best.save(self._scorer.best)

        def write(ranks: list[RankState]) -> bool:
            files = self._files | trees.to_files("ranks", ranks)
            files |= trees.to_files("coaches", samplers) if samplers else {}
            content = checkpoints.Checkpoint(progress, arrays, files)
            with self._writes.to(self._shown(folder)):
                self._folder.make_again()
                checkpoints.save(folder, content, settings.keep, settings.keep_every_hours)
                if self._mirror:
                    self._mirror.update()
                return True
            return False

        return write

    def unwritten(self) -> list[str]:
        """What the latest attempt to write has not reached."""
        return sorted(self._writes.failing | self._best.writes.failing)

    def summarize(self, summary: dict[str, Any]) -> None:
        self._best.save(self._scorer.best, wait=True)
        for tracker in self._trackers.values():
            tracker.summary = finite(summary)
        with self._writes.to(self._shown(self._folder.summary)):
            replace_text(self._folder.summary, json.dumps(finite(summary), indent=2) + "\n")
