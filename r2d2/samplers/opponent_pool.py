"""The pool of past versions, for prioritized fictitious self-play (Vinyals et al. 2019)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from r2d2.config.players import PlayerSettings
from r2d2.envs.streams import Outcome

_GAMES_REMEMBERED = 200
_ELO_STEP, _FIRST_RATING = 2.0, 1000.0
# An opponent stays for so many games and updates. Each that is in play costs actors a network.
_LEAST_GAMES, _LEAST_UPDATES = 32, 4
_LEAST_CHANCE = 0.05  # Of one that always loses, where one that always wins has about 1.


@dataclasses.dataclass
class PastVersion:
    version: int
    weights: np.ndarray
    rating: float  # The learner's when it joined. It stays, as its weights do.
    games: int = 0
    beaten: float = 0.5  # The learner's recent results against it, a draw counting half.


class OpponentPool:
    def __init__(
        self, settings: PlayerSettings, weights: Callable[[], np.ndarray], seed: int
    ) -> None:
        self._settings, self._weights, self._seed = settings, weights, seed
        self.members: dict[int, PastVersion] = {}
        self._rating, self._games, self._drawn_at = _FIRST_RATING, 0, 0
        self._opponent: PastVersion | None = None

    def chances(self) -> np.ndarray:
        hard = np.array([(1 - x.beaten) ** 2 + _LEAST_CHANCE for x in self.members.values()])
        return hard / hard.sum()

    def learn(self, outcomes: Sequence[Outcome], version: int) -> None:
        for outcome in outcomes:
            if outcome.result is not None and outcome.opponent in self.members:
                self._score(self.members[outcome.opponent], outcome.result)
        if not self.members or version - max(self.members) >= self._settings.pool_every:
            while len(self.members) >= self._settings.pool_size:
                del self.members[max(self.members.values(), key=lambda x: x.beaten).version]
            self.members[version] = PastVersion(version, self._weights(), self._rating)
        due = self._games >= _LEAST_GAMES and version - self._drawn_at >= _LEAST_UPDATES
        if due or self._opponent is None or self._opponent.version not in self.members:
            random = np.random.default_rng([self._seed, version])
            self._opponent = self.members[random.choice(list(self.members), p=self.chances())]
            self._games, self._drawn_at = 0, version

    def draws(self, clock: int) -> dict[str, Any]:
        opponent = self._opponent
        return {"opponent": (opponent.version, opponent.weights)} if opponent else {}

    def metrics(self, clock: int) -> dict[str, float]:
        found = {"pool/rating": self._rating, "pool/size": len(self.members)}
        played = [member for member in self.members.values() if member.games]
        for member in played:
            found[f"pool_rating/{member.version}"] = member.rating
            found[f"pool_win_rate/{member.version}"] = member.beaten
        if played:
            found["pool/win_rate"] = float(np.mean([member.beaten for member in played]))
        return found

    def save(self) -> Any:
        return {"rating": self._rating, "members": [{**vars(x)} for x in self.members.values()]}

    def restore(self, saved: Any) -> None:
        self._rating = saved["rating"]
        self.members = {own["version"]: PastVersion(**own) for own in saved["members"]}

    def _score(self, member: PastVersion, result: float) -> None:
        expected = 1 / (1 + 10 ** ((member.rating - self._rating) / 400))
        self._rating += _ELO_STEP * (result - expected)
        member.games, self._games = member.games + 1, self._games + 1
        member.beaten += (result - member.beaten) / min(member.games + 1, _GAMES_REMEMBERED)
