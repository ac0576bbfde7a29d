"""An agent as an object in Python: it learns, goes on, predicts, and is saved and loaded."""

import numbers
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from r2d2.config import layers
from r2d2.config.stored import as_trained
from r2d2.data.spec import Arrays
from r2d2.errors import InputError, missing_extra
from r2d2.monitor import jsonl
from r2d2.policy import batches
from r2d2.policy.graph import INSPECTED
from r2d2.policy.predictor import Predictor, State
from r2d2.run.start.branch import branch
from r2d2.run.start.request import checked_config
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder
from r2d2.tools import plot
from r2d2.tools.evaluate import evaluate
from r2d2.tools.export import export
from r2d2.tools.live import LiveRun
from r2d2.tools.load import Trained, changes_playing, open_trained
from r2d2.tools.reports.report import report
from r2d2.user_code import in_memory

Simulator = str | Callable[..., Any] | None

_NO_LIMIT = {"stop.env_steps": None, "stop.updates": None}  # `learn` gives one.


class Model:
    """Its run is an ordinary one in `run_dir`, which every command can read."""

    def __init__(
        self,
        agent: str,
        env: Simulator = None,
        settings: Mapping[str, Any] | None = None,
        run_dir: str | Path | None = None,
    ) -> None:
        """`env` is an id, a class or a function. Training from logs alone needs none."""
        # Callers of Stable-Baselines3's `predict` pass no reward.
        source = {"agent.name": agent, "network.previous_reward": False} | _NO_LIMIT
        source |= _named(env)
        config = checked_config(source, settings or {})
        folder = RunFolder(Path(run_dir)) if run_dir else RunFolder.fresh("model")
        if folder.holds_run:
            raise InputError(
                f"{run_dir} already holds a run. Choose another run_dir, or go on with it: "
                "r2d2.Model.load(RUN, ENV)"
            )
        self._open(folder, source, dict(settings or {}), config.env.id)

    @classmethod
    def load(
        cls, run_dir: str | Path, env: Simulator = None, settings: Mapping[str, Any] | None = None
    ) -> Self:
        """Opens any run. A simulator that was given as an object is needed again to play."""
        folder = RunFolder(Path(run_dir))
        if not folder.holds_run:
            raise InputError(f"{run_dir} holds no run. Name a run's folder.")
        env_id = as_trained(folder.config.read_text())["env"]["id"]
        given = _named(env)
        if in_memory.is_in_memory(env_id) and callable(env):
            in_memory.held[env_id] = env  # Under another name, it would be another problem.
            given = {}
        model = cls.__new__(cls)
        model._open(folder, None, _NO_LIMIT | given | dict(settings or {}), env_id)
        return model

    def _open(self, folder: RunFolder, source: Any, overrides: dict[str, Any], env_id: str) -> None:
        self.run_dir = folder.path.resolve()
        self.summary: dict[str, Any] = {}  # As summary.json, after `learn`.
        self._live = LiveRun(source, overrides, self.run_dir)
        weakref.finalize(self, self._live.close)
        self._held = {k: x for k, x in in_memory.held.items() if k == env_id}
        self._changes = {} if source else _for_playing(overrides)
        self._predictors: dict[bool, tuple[Trained, Predictor]] = {}

    def learn(self, steps: int) -> Self:
        """That many more environment steps or, from logs alone, updates. It ends saved."""
        if not isinstance(steps, numbers.Real) or not float(steps).is_integer() or steps < 1:
            raise InputError(f"learn takes a whole number of steps above 0, not {steps!r}.")
        in_memory.held.update(self._held)
        self._predictors.clear()
        self.summary = self._live.learn(int(steps))
        return self

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: Any = None,
        deterministic: bool = False,
        *,
        action_masks: Any = None,
        reward: Any = None,
    ) -> tuple[Any, State]:
        """The action for one observation or for a batch, and the state for the next call."""
        given = observation, state, episode_start, reward, action_masks
        predictor, columns, _, after = self._step(*given, deterministic, inspect=False)
        single = batches.is_single(predictor.env, observation)
        return batches.actions_of(predictor.env, columns, single), after

    def inspect(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: Any = None,
        *,
        action_masks: Any = None,
        reward: Any = None,
    ) -> Arrays:
        """Whichever of `value`, `probabilities` and `q_values` its agent has."""
        given = observation, state, episode_start, reward, action_masks
        predictor, _, outputs, _ = self._step(*given, greedy=True, inspect=True)
        rows = 0 if batches.is_single(predictor.env, observation) else slice(None)
        return {name: outputs[name][rows] for name in INSPECTED if name in outputs}

    def evaluate(
        self,
        episodes: int = 100,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """What `r2d2 eval --json` prints."""
        return evaluate(self._saved(), self._changes | dict(settings or {}), episodes, seed)

    def export(self, out: str | Path, **options: Any) -> None:
        """Takes the options of `r2d2.export`."""
        export(self._saved(), out, **options)

    def report(self, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
        """Takes the options of `r2d2.report`."""
        return report(self._saved(), out, self._changes, **options)

    def save(self, run_dir: str | Path) -> None:
        """Copies it as it is now. Its own `run_dir` is saved after every `learn`."""
        branch(checkpoints.listed(RunFolder(self._saved()).checkpoints)[-1], run_dir)

    @property
    def history(self) -> Any:
        """A pandas DataFrame with a row for each record of metrics.jsonl."""
        try:
            import pandas
        except ImportError as error:
            raise missing_extra("Model.history", "plot") from error
        return pandas.DataFrame(jsonl.read(RunFolder(self.run_dir).metrics))

    def plot(self, *metrics: str) -> Any:
        """A Matplotlib figure of these columns of `history`, or of the main ones."""
        return plot.of_run(RunFolder(self._saved()), metrics)

    def close(self) -> None:
        """Ends its actors, and frees its folder. It can still predict, and learn again."""
        self._live.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<r2d2.Model in {self.run_dir}>"

    def _saved(self) -> Path:
        if not checkpoints.listed(RunFolder(self.run_dir).checkpoints):
            raise InputError("The model has not learned yet. Call learn first.")
        in_memory.held.update(self._held)
        return self.run_dir

    def _step(
        self,
        observation: Any,
        state: State | None,
        episode_start: Any,
        reward: Any,
        masks: Any,
        greedy: bool,
        inspect: bool,
    ) -> tuple[Predictor, list[np.ndarray], Arrays, State]:
        if inspect not in self._predictors:
            trained = open_trained(self._saved(), self._changes, plays=False, inspect=inspect)
            graph, weights = trained.one(None, "r2d2.load_policy's policy=")
            repeat = trained.config.env.action_repeat
            self._predictors[inspect] = trained, Predictor(graph, weights, repeat, None)
        trained, predictor = self._predictors[inspect]
        first = state is None or (episode_start is not None and episode_start)
        if reward is None and trained.reads_reward and not np.all(first):
            raise InputError(
                "This policy reads the reward that came with each observation. Pass reward=, or "
                "train with network.previous_reward=false."
            )
        paid = 0 if reward is None else reward
        seen = batches.seen_by(predictor.env, trained.config.env, observation, first, paid, masks)
        return predictor, *predictor.step(seen, state, greedy)


def _named(env: Simulator) -> dict[str, Any]:
    if env is None or isinstance(env, str):
        return {"env.id": env} if env else {}
    if not callable(env):
        raise InputError(
            "Each actor builds its own simulators, so one that is built already will not do. Give "
            f"its class or a function, as in lambda: {type(env).__name__}()."
        )
    return {"env.id": in_memory.name_of(env)}


def _for_playing(overrides: dict[str, Any]) -> dict[str, Any]:
    entries = layers.from_overrides(overrides, [])
    return {entry.key: entry.value for entry in entries if changes_playing(entry)}
