"""Steps a batch of environments, and gives rows in the segment's layout."""

import dataclasses
import itertools
import numbers
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks, success
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.failures import Failure
from r2d2.envs.watchdog import pulse
from r2d2.system.errors import RunError, SimulatorError

_MOST_NUMBERS, _MOST_DEPTH = 256, 4  # In an `info`.

Stepped = tuple[Arrays, np.ndarray, np.ndarray, np.ndarray]  # And reward, terminal, truncated.


class Outcome(NamedTuple):
    """How one episode ended."""

    env: int
    total: float  # The sum of its raw rewards.
    steps: int
    info: dict[str, float]  # The numbers in its last `info`.
    task: str = ""
    result: float | None = None  # Against an opponent: 1 for a win, 0.5 for a draw, 0 for a loss.
    opponent: int | None = None  # Its version, if it is of the pool.
    truncated: bool = False  # A time limit ended it.
    success: float | None = None  # If `info` says. In a game, the share of our players.
    returns: tuple[float, ...] = ()  # In a game, by seat.


class Directions(NamedTuple):
    """What episodes begin with."""

    shares: Sequence[float] = ()  # Of the tasks. Empty follows their weights.
    options: dict[str, Any] | None = None  # For `reset`.


class EnvBatch:
    """The step after an episode's last row ignores its action, and gives the next first row.

    After a failure, an environment gives a first row at once. The cut episode has no outcome.
    """

    spec: EnvSpec
    # The environments that the latest row is of, and that the next actions are for. None is all.
    which: np.ndarray | None = None
    policy = ""  # Whose they are.

    def __init__(self, settings: EnvSettings, count: int) -> None:
        self.settings, self.count = settings, count
        self.instances = count  # Of the simulator. In a game, `count` is of all their players.
        self.rewards = np.zeros(count)  # Of the latest row, in full precision.
        self._outcomes: list[Outcome] = []

    @property
    def specs(self) -> dict[str, EnvSpec]:
        """By policy. The first is `spec`."""
        return {"": self.spec}

    def direct(self, directions: Directions) -> None:
        """For the episodes that begin from now on."""

    def expect(self, specs: Sequence[EnvSpec]) -> None:
        """Before a reset: what the policies were made for. One batch has looked for late masks."""
        if specs[0].mask == "info":
            self.expect_masks()

    def reset(self, seeds: Sequence[int]) -> Arrays:
        raise NotImplementedError

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        """`actions` has a column for each leaf of the action space."""
        raise NotImplementedError

    def outcomes(self) -> list[Outcome]:
        """The episodes that ended since the last call."""
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def failures(self) -> list[Failure]:
        """The restarts since the last call."""
        return []

    def expect_masks(self) -> None:
        """Before a reset: `info` has masks, though maybe not at an episode's start."""
        if self.spec.choices and not self.spec.mask:
            self.spec = dataclasses.replace(self.spec, mask="info")

    def stagger(self, outcomes: list[Outcome]) -> None:
        """Spreads the environments of these episodes, which ended together, over their length."""

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        """The observation and `info` behind a place of the latest row, as the simulator's own."""
        raise NotImplementedError

    def render(self) -> np.ndarray:
        """A picture of the first environment."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def _task(self, env: int) -> str:
        return ""

    def _fatal(self, error: codec.BadValue, text: str) -> RunError:
        kind = SimulatorError if isinstance(error, codec.Misfit) else RunError
        return kind(f"{self.settings.id}, {text}.")

    def _refuse_masks(self, infos: Sequence[Any], spec: EnvSpec | None = None) -> None:
        """For a run without masks."""
        key, spec = self.settings.mask_key, spec or self.spec
        if self.settings.seeks_masks and spec.choices and any(key in x for x in infos if x):
            raise codec.Misfit(
                f"`info` has a mask in {key!r}, but had none at the start. Give one from `reset` "
                "too, with all ones if need be, and start a new run. Or set env.mask_key=null to "
                "ignore masks"
            )
        if self.settings.seeks_more_masks and spec.choices:
            refuse_other_masks(infos)


class LockstepBatch(EnvBatch):
    """Every row is of all environments. Subclasses implement `_reset`, `_step` and `_last_info`."""

    def __init__(self, settings: EnvSettings, count: int) -> None:
        super().__init__(settings, count)
        self._totals, self._steps = np.zeros(count), np.zeros(count, np.int64)
        self._ended = np.zeros(count, bool)
        self._valid = np.ones(count, bool)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._ended = np.ones(self.count, bool)
        self._totals[:], self._steps[:], self._outcomes = 0, 0, []
        try:
            with pulse.during("reset"):
                observation = self._reset(seeds)
        except codec.BadValue as error:
            raise self._fatal(error, f"on reset: {error}") from None
        return self._row(observation, np.zeros(self.count), ~self._valid, ~self._valid)

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        self._steps += ~self._ended
        try:
            with pulse.during("step"):
                return self._row(*self._step(actions))
        except codec.BadValue as error:
            raise self._fatal(error, self._blame(error)) from None

    def _row(
        self, observation: Arrays, reward: np.ndarray, terminal: np.ndarray, truncated: np.ndarray
    ) -> Arrays:
        if not np.isfinite(reward).all():
            raise codec.BadValue("reward is NaN or infinite")
        first, self._ended, self.rewards = self._ended, terminal | truncated, reward
        self._totals += reward
        for env in self._ended.nonzero()[0].tolist():
            info = numbers_in(self._last_info(env))
            total, steps = self._totals[env].item(), int(self._steps[env])
            self._outcomes.append(
                Outcome(
                    env,
                    total,
                    steps,
                    info,
                    self._task(env),
                    truncated=not terminal[env],
                    success=success(info),
                )
            )
            self._totals[env], self._steps[env] = 0, 0
        flags = {"first": first, "last": self._ended, "terminal": terminal, "valid": self._valid}
        return observation | flags | {"reward": reward.astype(np.float32)}

    def _cut_short(self, env: int) -> int:
        """Makes the row under way a first one, and gives the steps of the episode that is lost."""
        steps, self._ended = int(self._steps[env]), self._ended.copy()
        self._ended[env], self._totals[env], self._steps[env] = True, 0, 0
        return steps

    def _blame(self, error: codec.BadValue) -> str:
        return f"by step {self._steps.max()} of an episode: {error}"

    def _reset(self, seeds: Sequence[int]) -> Arrays:
        raise NotImplementedError

    def _step(self, actions: Sequence[np.ndarray]) -> Stepped:
        raise NotImplementedError

    def _last_info(self, env: int) -> dict[str, Any]:
        raise NotImplementedError


def numbers_in(info: dict[Any, Any] | None) -> dict[str, float]:
    """What can be logged of it."""
    return dict(itertools.islice(_numbers(info, "", 0), _MOST_NUMBERS)) if info else {}


def _numbers(info: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if not (isinstance(key, str | numbers.Integral) and str(key) and str(key).isprintable()):
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, dict) and depth < _MOST_DEPTH:
            yield from _numbers(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, numbers.Real) and -1e38 < cast(float, value) < 1e38:
            yield f"{prefix}{key}", float(value)
