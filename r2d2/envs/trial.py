"""Random play before a run. It finds what a simulator does not say of itself."""

import contextlib
import hashlib
import itertools
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from r2d2 import seeds
from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import Arrays
from r2d2.envs.games.rivalry import Rivalry
from r2d2.envs.hosts.host import Host
from r2d2.envs.hosts.simulator import CRASHES
from r2d2.envs.streams import Outcome, Streams, with_masks
from r2d2.envs.values import numbers_in
from r2d2.errors import InputError, nearest

_LEAST_ROWS = 4
_ROWS = 200
_MOST_ROWS = 1000
_SECONDS = 0.2
_GAMES = 30
_GAME_SECONDS = 1.0
_SEARCH_EPISODES, _SEARCH_SECONDS = 100, 20.0  # For a cost that `info` has only now and then.

Trace = dict[str, list[Any]]  # Under "" each row's digest, and under its name a number of `info`.


def random_rows(envs: Streams, first_seeds: Sequence[int]) -> Iterator[Arrays]:
    policies = {name: RandomActions(spec, first_seeds[0]) for name, spec in envs.specs.items()}
    row = envs.reset(first_seeds)
    while True:
        yield row
        row = envs.step(policies[envs.policy].step(row)[0])


class _OneOf(Host):
    """One simulator of a host. `meanwhile` runs before each of its replies is read."""

    def __init__(self, host: Host, place: int, meanwhile: Callable[[], Any] = int) -> None:
        self._host = host
        self._place = place
        self._meanwhile = meanwhile
        self.order = host.order
        self.simulators = [host.simulators[place]]
        self.count = 1
        self.seconds: list[float] = []

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        began = time.perf_counter()
        _, replies = self._host.exchange([self._place], requests)
        self.seconds.append(time.perf_counter() - began)
        self._meanwhile()
        return places, replies


class Trial:
    """The first simulator plays a little, alone. Masks that show are added to the specs."""

    def __init__(self, envs: Streams, seed: int) -> None:
        self._envs = envs
        self._seed = seed
        specs = None
        while specs != envs.specs:  # It begins again with each mask that it finds.
            specs = dict(envs.specs)
            host = _OneOf(envs.host, 0)
            self._trace = self._played(host, _MOST_ROWS, _SECONDS)
        # The first step may load what the others use. On a busy machine, a few wait for a core.
        self.step_seconds = float(np.median(host.seconds[2:] or host.seconds[1:] or [0]))

    def repeats(self) -> bool:
        """Whether the same seed gives the same rows. Numbers in `info` that differ are dropped."""
        again = self._replayed() if "" in self._trace else {}
        self._trace = {name: own for name, own in self._trace.items() if again.get(name) == own}
        return "" in self._trace

    def can_have_company(self) -> bool:
        """Whether a second simulator can be built in the same process."""
        try:
            self._envs.host.simulators[1].build()
        except CRASHES:
            return False
        return True

    def is_disturbed(self) -> bool:
        """Whether a play that `repeats` goes otherwise, twice alike, while a second one plays."""
        beside = self._beside_another()
        differing = [name for name, own in self._trace.items() if beside.get(name) != own]
        again = self._beside_another() if differing else {}
        return any(again.get(name) == beside.get(name) for name in differing)

    def are_rivals(self) -> bool:
        """Whether a game's players seem to be. The run revises this guess."""
        returns = list[tuple[float, ...]]()
        deadline = time.monotonic() + _GAME_SECONDS
        for _, _, outcomes in self._rows(_OneOf(self._envs.host, 0), self._seed):
            returns += [outcome.returns for outcome in outcomes]
            if len(returns) >= _GAMES or time.monotonic() > deadline:
                break
        if not any(map(any, returns)):
            return self._envs.survey.turn_based  # Where nothing was paid, turns suggest a contest.
        rivalry = Rivalry()
        for own in returns:
            rivalry.add(own)
        return bool(rivalry.verdict(9))

    def _rows(self, host: Host, seed: int) -> Iterator[tuple[Arrays, Streams, list[Outcome]]]:
        """It ends at a crash, and where a mask first shows."""
        own = self._envs.on(host)
        own.contract.refuses_late_masks = False
        for row in random_rows(own, [seed]):
            outcomes = own.outcomes()
            if any(outcome.failed for outcome in outcomes) or self._finds_mask(row, own):
                return
            yield row, own, outcomes

    def _finds_mask(self, row: Arrays, own: Streams) -> bool:
        settings = own.settings
        spec = own.specs[own.policy]
        if spec.mask or not spec.choices or not (settings.seeks_masks or own.players):
            return False
        if not any(settings.mask_key in own.given(x)[1] for x in range(len(row["first"]))):
            return False
        self._envs.specs[own.policy] = with_masks(spec)
        return True

    def _played(self, host: _OneOf, rows: int, seconds: float = math.inf) -> Trace:
        """After `_ROWS`, it only goes on to see an episode end."""
        trace = defaultdict[str, list[Any]](list)
        ended = False
        with _same_global_draws():
            for row, own, outcomes in itertools.islice(self._rows(host, self._seed), rows):
                _note(trace, row, own)
                ended = ended or bool(outcomes)
                late = sum(host.seconds[2:]) > seconds
                if len(trace[""]) >= (_LEAST_ROWS if late else _ROWS if ended else rows):
                    break
        return trace

    def _replayed(self, meanwhile: Callable[[], Any] = int) -> Trace:
        return self._played(_OneOf(self._envs.host, 0, meanwhile), len(self._trace[""]))

    def _beside_another(self) -> Trace:
        """The other's episodes are cut after ever more steps, so that it also resets often."""
        other = _OneOf(self._envs.host, 1)
        draws = itertools.count(1)
        rows = itertools.chain.from_iterable(
            itertools.islice(self._rows(other, seeds.derive(self._seed, "company", n)), 2**n)
            for n in range(1, _MOST_ROWS.bit_length() + 1)
        )

        def play_on() -> None:
            with _same_global_draws(next(draws)):
                next(rows, None)

        return self._replayed(play_on)


def _note(trace: Trace, row: Arrays, envs: Streams) -> None:
    trace[""].append(hashlib.sha256(b"".join(x.tobytes() for x in row.values())).digest())
    for name, number in numbers_in(envs.given(0)[1]).items():
        trace[name].append(number)


@contextlib.contextmanager
def _same_global_draws(seed: int = 0) -> Iterator[None]:
    """Simulators that draw from one global generator do each other no harm."""
    pythons = random.getstate()
    numpys = np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


def find_costs(envs: Streams, names: Sequence[str], first_seeds: Sequence[int]) -> None:
    """Acts at random until, in each task, a step's `info` has had each of these numbers."""
    if not names:
        return
    envs.carry(names)
    tasks = envs.each_task() if envs.settings.strict else [envs.settings.id]
    for task in tasks:
        _find_costs(envs, names, first_seeds, task)


def _find_costs(envs: Streams, names: Sequence[str], first_seeds: Sequence[int], of: str) -> None:
    seen = set[str]()
    episodes = 0
    deadline = time.monotonic() + _SEARCH_SECONDS
    for row in random_rows(envs, first_seeds):
        for place in (~row["first"]).nonzero()[0].tolist():
            seen.update(numbers_in(envs.given(place)[1]))
        missing = [name for name in names if name not in seen]
        if not missing:
            return
        episodes += len(envs.outcomes())
        if episodes >= _SEARCH_EPISODES or time.monotonic() > deadline:
            raise InputError(
                f"constraints: `info` had no number {missing[0]!r} in {episodes} random "
                f"episodes of {of}. It has {', '.join(sorted(seen)) or 'none'}. "
                f"{nearest(missing[0], seen)} For a rare cost, give 0 on the other steps."
            )
