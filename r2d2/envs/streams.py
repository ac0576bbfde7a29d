"""The one contract with simulators: send actions to some streams, and get the rows that are ready.

A stream is one environment, or one player of a game. A subclass knows what the simulators are, and
its host knows where they run.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks, success
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.failures import Failure
from r2d2.envs.hosts import Host
from r2d2.envs.info import numbers_in, signal_fields
from r2d2.envs.simulator import EpisodeSetup, Simulator
from r2d2.system.errors import RunError, SimulatorError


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
    streams: tuple[int, ...] = ()  # Those that played it.
    # The actor adds each signal's sum and, in training, what `Agent.context` gave the episode.
    context: dict[str, Any] = {}  # noqa: RUF012
    signals: dict[str, float] = {}  # noqa: RUF012


class Streams:
    """The step after an episode's last row ignores its action, and gives the next first row.

    After a failure, a stream gives a first row at once. The cut episode has no outcome.
    """

    # The streams that the latest row is of, and that the next actions are for. None is all.
    which: np.ndarray | None = None
    in_step = False  # Which those are never depends on the simulators' speed.
    policy = ""  # Whose they are.
    players: Sequence[str] = ()  # Of a game, by seat.
    signals: Sequence[str] = ()  # The numbers in `info` that rows carry.

    def __init__(
        self, settings: EnvSettings, host: Host, specs: dict[str, EnvSpec], instances: int
    ) -> None:
        """`specs` is by policy."""
        self.settings, self.host, self.specs, self.instances = settings, host, specs, instances
        self.count = instances * (len(self.players) or 1)
        self.rewards = np.zeros(self.count)  # Of the latest row, in full precision.
        self.setup = EpisodeSetup.first(settings)  # For the episodes that begin from now on.
        self._tasks = [0] * instances
        self._outcomes: list[Outcome] = []

    @property
    def spec(self) -> EnvSpec:
        return next(iter(self.specs.values()))

    def policy_of(self, stream: int) -> str:
        return self.policy

    def expect(self, specs: Sequence[EnvSpec]) -> None:
        """Before a reset: what the policies were made for. Their run has looked for late masks."""
        for spec in specs:
            if spec.mask == "info" and spec.policy in self.specs:
                self.specs[spec.policy] = with_masks(self.specs[spec.policy])

    def reset(self, seeds: Sequence[int]) -> Arrays:
        raise NotImplementedError

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        """`actions` has a column for each leaf of the action space."""
        raise NotImplementedError

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        """The observation and `info` behind a place of the latest row, as the simulator's own."""
        raise NotImplementedError

    def outcomes(self) -> list[Outcome]:
        """The episodes whose last rows have come since the last call."""
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def failures(self) -> list[Failure]:
        """The restarts since the last call."""
        return self.host.failures()

    def stagger(self, outcomes: list[Outcome]) -> None:
        """Spreads the environments of these episodes, which ended together, over their length."""

    def render(self) -> np.ndarray:
        """A picture of the first environment."""
        return self.host.call(Simulator.render)

    def close(self) -> None:
        self.host.close()

    def _task(self, env: int) -> str:
        return self.spec.tasks[self._tasks[env]] if self.spec.tasks else ""

    def _task_field(self, envs: Sequence[int]) -> Arrays:
        if not self.settings.tasks:
            return {}
        return {"context.task": np.array([self._tasks[env] for env in envs], np.float32)}

    def _refuse_masks(self, infos: Sequence[Any], spec: EnvSpec) -> None:
        """For a run without masks."""
        key = self.settings.mask_key
        if self.settings.seeks_masks and spec.choices and any(key in x for x in infos if x):
            raise codec.Misfit(
                f"`info` has a mask in {key!r}, but had none at the start. Give one from `reset` "
                "too, with all ones if need be, and start a new run. Or set env.mask_key=null to "
                "ignore masks"
            )
        if self.settings.seeks_more_masks and spec.choices:
            refuse_other_masks(infos)


class SoloStreams(Streams):
    """Each stream is an environment with one player."""

    def __init__(self, settings: EnvSettings, host: Host, spec: EnvSpec, count: int) -> None:
        super().__init__(settings, host, {"": spec}, count)
        self._totals, self._steps = np.zeros(count), np.zeros(count, np.int64)
        self._ended = np.zeros(count, bool)

    def _row(
        self, envs: Sequence[int], fields: Arrays, first: np.ndarray, *results: np.ndarray
    ) -> Arrays:
        """`results` are the rewards, and whether each was terminated or truncated."""
        (reward, terminal, truncated), at = results, ... if self.which is None else self.which
        if not np.isfinite(reward).all():
            raise codec.BadValue("reward is NaN or infinite")
        last, goes_on, self.rewards = terminal | truncated, ~first, reward
        self._totals[at] = self._totals[at] * goes_on + reward
        self._steps[at] = (self._steps[at] + 1) * goes_on
        self._ended[at] = last
        for place in last.nonzero()[0].tolist():
            env, info = envs[place], numbers_in(self.given(place)[1])
            about = env, self._totals[env].item(), int(self._steps[env]), info, self._task(env)
            self._outcomes.append(
                Outcome(
                    *about, truncated=not terminal[place], success=success(info), streams=(env,)
                )
            )
        if self.signals:
            fields |= signal_fields(self.signals, [self.given(x)[1] for x in range(len(envs))])
        flags = {"first": first, "last": last, "terminal": terminal, "valid": first | goes_on}
        return fields | flags | {"reward": reward.astype(np.float32)}


def mean_signals(outcomes: Sequence[Outcome]) -> dict[str, float]:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.signals)
    return {k: float(np.mean([x.signals[k] for x in outcomes if x.signals])) for k in names}


def with_masks(spec: EnvSpec) -> EnvSpec:
    """Those in `info`, unless the observation has them."""
    return replace(spec, mask="info") if spec.choices and not spec.mask else spec


def fatal(settings: EnvSettings, error: codec.BadValue, when: str) -> RunError:
    kind = SimulatorError if isinstance(error, codec.Misfit) else RunError
    return kind(f"{settings.id}, {when}: {error}.")
