"""Send actions to some streams, and get the rows that are ready.

A stream is one environment, or one player of a game. A subclass knows what the simulators are, and
its host knows where they run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data.codec import BadValue
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.contract import Contract, breach, success
from r2d2.envs.hosts.host import Host
from r2d2.envs.hosts.simulator import Simulator
from r2d2.envs.plain import Begin, EpisodeSetup, Shown, Survey
from r2d2.envs.values import numbers_in
from r2d2.processes.supervisor import Failure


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
    context: dict[str, Any] = {}  # noqa: RUF012  # In training, what `Agent.context` gave it.
    signals: dict[str, float] = {}  # noqa: RUF012  # The sum of each over its steps.
    failed: bool = False  # The simulator crashed in it.


class Streams:
    """The step after an episode's last row ignores its action, and gives the next first row.

    After a crash, a stream gives a first row at once. The episode has an outcome, but no last row.
    """

    # The streams that the latest row is of, and that the next actions are for. None is all.
    which: np.ndarray | None = None
    in_step = False  # Which those are never depends on the simulators' speed.
    policy = ""  # Whose they are.
    cut_at: int | None = None  # An evaluation's time limit, for episodes that have no other.

    def __init__(self, settings: EnvSettings, host: Host, survey: Survey, instances: int) -> None:
        self.settings = settings
        self.host = host
        self.survey = survey
        self.instances = instances
        self.specs = dict(survey.specs)
        self.players = survey.players
        self.count = instances * (len(self.players) or 1)
        self.rewards = np.zeros(self.count)  # Of the latest row, in full precision.
        self.setup = EpisodeSetup.first(settings)  # For the episodes that begin from now on.
        self.contract = Contract(settings, masks_on_reset=bool(self.spec.mask))
        self._tasks = [0] * instances
        self._steps = np.zeros(self.count, np.int64)  # Of each stream's episode.
        self._sums: Arrays = {}  # Of its signals.
        self._outcomes: list[Outcome] = []

    @property
    def spec(self) -> EnvSpec:
        return next(iter(self.specs.values()))

    @property
    def limit(self) -> int | None:
        return self.cut_at or self.settings.time_limit

    def policy_of(self, stream: int) -> str:
        return self.policy

    def on(self, host: Host) -> Self:
        """Streams of the same kind and spaces, with accounts of their own."""
        twin = type(self)(self.settings, host, self.survey)  # type: ignore[call-arg]
        twin.specs = dict(self.specs)
        return twin

    def carry(self, signals: Sequence[str]) -> None:
        """Before a reset: names the numbers in `info` that rows are to carry."""
        self.contract.signals = signals
        self._sums = {name: np.zeros(self.count) for name in signals}

    def each_task(self) -> Iterator[str]:
        """Yields each one's name while new episodes are of it alone. Without tasks, env.id."""
        setup = self.setup
        tasks = list(self.settings.tasks)
        for name in tasks or [self.settings.id]:
            self.setup = setup._replace(shares=[float(x == name) for x in tasks])
            yield name
        self.setup = setup

    def expect(self, specs: Sequence[EnvSpec]) -> None:
        """Before a reset: takes the masks and the placement that the policies were trained with."""
        for spec in specs:
            surveyed = self.survey.specs.get(spec.policy)
            if surveyed:
                self.specs[spec.policy] = with_masks(surveyed) if spec.mask == "info" else surveyed
            if spec.apart and self.settings.places_itself:
                self.host = self.host.in_processes()

    def reset(self, seeds: Sequence[int], rebuild: bool = False) -> Arrays:
        """With `rebuild`, simulators are built anew, so that their seeds reach them there too."""
        raise NotImplementedError

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        """`actions` has a column for each leaf of the action space."""
        raise NotImplementedError

    def given(self, place: int) -> Shown:
        """The observation and `info` behind a place of the latest row, as the simulator's own."""
        raise NotImplementedError

    def outcomes(self) -> list[Outcome]:
        """The episodes that have ended since the last call."""
        outcomes = self._outcomes
        self._outcomes = []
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

    def _begin(self, seed: Any = None, rebuild: bool = False) -> Begin:
        return Begin(self.setup, seed, self.limit, rebuild)

    def _task(self, env: int) -> str:
        return self.spec.tasks[self._tasks[env]] if self.spec.tasks else ""

    def _when(self, stream: int, first: bool) -> str:
        return "on reset" if first else f"at step {self._steps[stream] + 1} of an episode"

    def _counted(self, row: Arrays, envs: Sequence[int]) -> Arrays:
        """Adds a row to the accounts. `envs` has the environment of each of its places."""
        at = ... if self.which is None else self.which
        stepped = ~row["first"]
        self._steps[at] = (self._steps[at] + 1) * stepped
        for name, sums in self._sums.items():
            sums[at] += row[f"signals.{name}"] * stepped  # A reset is no step, and costs nothing.
        if self.settings.tasks:
            row["context.task"] = np.array([self._tasks[env] for env in envs], np.float32)
        self.rewards = row["reward"]
        row["reward"] = self.rewards.astype(np.float32)
        return row

    def _success(self, info: Any) -> float | None:
        try:
            return success(info)
        except BadValue as error:
            if not self.settings.strict:
                return None
            raise breach(self.settings, "at an episode's last step", error) from None

    def _signals_of(self, streams: Sequence[int]) -> dict[str, float]:
        return {name: float(sums[list(streams)].mean()) for name, sums in self._sums.items()}

    def _clear_signals(self, streams: Any) -> None:
        for sums in self._sums.values():
            sums[streams] = 0


class SoloStreams(Streams):
    """Each stream is an environment with one player."""

    def __init__(self, settings: EnvSettings, host: Host, survey: Survey, count: int) -> None:
        super().__init__(settings, host, survey, count)
        self._totals = np.zeros(count)
        self._playing = np.zeros(count, bool)  # Between a first row and the next last one.

    def _forget(self) -> None:
        self._outcomes = []
        self._playing[:] = False

    def _account(self, row: Arrays, envs: Sequence[int]) -> Arrays:
        """Applies the time limit, and notes the outcomes of the episodes that end."""
        at = ... if self.which is None else self.which
        first = row["first"]
        if self._sums:
            self._clear_signals(np.array(envs)[first])
        row = self._counted(row, envs)
        self._totals[at] = self._totals[at] * ~first + self.rewards
        playing = self._playing[at] | first
        if self.limit:
            row["last"] |= playing & (self._steps[at] >= self.limit)
        self._playing[at] = playing & ~row["last"]
        for place in row["last"].nonzero()[0].tolist():
            self._ended(envs[place], self.given(place)[1], truncated=not row["terminal"][place])
        return row

    def _crashed(self, env: int) -> None:
        if self._playing[env]:
            self._ended(env, {}, failed=True)

    def _ended(self, env: int, info: Any, truncated: bool = False, failed: bool = False) -> None:
        outcome = Outcome(
            env,
            self._totals[env].item(),
            self._steps[env].item(),
            numbers_in(info),
            self._task(env),
            truncated=truncated,
            success=self._success(info),
            streams=(env,),
            signals=self._signals_of([env]),
            failed=failed,
        )
        self._outcomes.append(outcome)


def mean_signals(outcomes: Sequence[Outcome]) -> dict[str, float]:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.signals)
    return {k: float(np.mean([x.signals[k] for x in outcomes if x.signals])) for k in names}


def with_masks(spec: EnvSpec) -> EnvSpec:
    """Those in `info`, unless the observation has them."""
    return replace(spec, mask="info") if spec.choices and not spec.mask else spec
