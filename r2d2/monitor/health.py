"""Finds a run that goes wrong in one of the usual ways: for its warnings, and for its report."""

import math
from typing import Any

from r2d2.messages import say
from r2d2.monitor.findings import Finding, Played, cut_episodes, late_rewards, unpredictable_returns

_UNCHANGED_STEPS, _UNPAID_STEPS, _SAME_STEPS = 10_000, 50_000, 100_000
_DEAD_ENTROPY = 0.02  # Of the most that the policy has had.
_DEAD_UNITS, _UNEXPLAINED = 0.95, 0.02


def never_changed(names: list[str], steps: int) -> Finding:
    return Finding(
        "constant_input",
        f"the input {', '.join(sorted(names))} never changed in {steps:,} steps, so the network "
        "can learn nothing from it.",
        "env.observation_keys",
        "Check what `reset` and `step` return, or leave it out with env.observation_keys.",
    )


class _Trend:
    def __init__(self, key: str, window: int) -> None:
        self._key, self.window = key, window
        self._first: float | None = None
        self.best = self.now = -float("inf")
        self._since = {"env_steps": 0, "episodes": 0}  # Its last change.

    def follow(self, record: dict[str, Any]) -> None:
        if record.get(self._key) is not None:
            if not math.isclose(self.now, record[self._key]):
                self._since = {name: record[name] for name in self._since}
            self.now = record[self._key]
            if self._first is None:
                self._first = self.now
            if record["episodes"] >= self.window:
                self.best = max(self.best, self.now)

    def steps_unchanged(self, record: dict[str, Any]) -> int:
        """0 until a whole window of episodes has left it as it was."""
        whole = record["episodes"] - self._since["episodes"] >= self.window
        return record["env_steps"] - self._since["env_steps"] if whole else 0

    def gain(self) -> float:
        """What the run has won, if that is more than the noise of a mean."""
        if self._first is None:
            return 0.0
        gain = self.best - self._first
        return gain if gain > 0.25 * max(abs(self.best), abs(self._first)) else 0.0


class Health:
    def __init__(self, window: int, limit: int | None, mixed: bool, discrete: bool) -> None:
        """`limit` is of steps. With `mixed` tasks or controls, training returns may well fall."""
        self._discrete, self._score, self._limit = discrete, "train_return", limit
        self._rising = _Trend(self._score, window)
        self._falling = _Trend("eval_return" if mixed else self._score, window)
        self._warned: set[str] = set()
        self._record: dict[str, Any] | None = None
        self._entropy, self._paid, self._explained_at = 0.0, False, math.inf

    def follow(self, score: str) -> None:
        """The run is scored by this from now on."""
        if score != self._score:
            window = self._rising.window
            self._score, self._rising, self._falling = (
                score,
                _Trend(score, window),
                _Trend(score, window),
            )

    def write(self, record: dict[str, Any]) -> None:
        """Warns once of each finding."""
        self.add(record)
        for finding in self.findings():
            if finding.name not in self._warned:
                self._warned.add(finding.name)
                say(f"Warning: {finding} `r2d2 report` looks for other causes.")

    def add(self, record: dict[str, Any]) -> None:
        record = {key: x for key, x in record.items() if x is not None or "/" not in key}
        self._record = record
        self._rising.follow(record)
        self._falling.follow(record)
        self._entropy = max(self._entropy, record.get("policy/entropy", 0))
        self._paid |= bool(record.get("episode/paid_share") or record[self._score])
        explains = record.get("value/explained_variance", 1) > _UNEXPLAINED or not self._paid
        self._explained_at = min(math.inf if explains else self._explained_at, record["env_steps"])

    def findings(self, played: Played | None = None) -> list[Finding]:
        """Those that hold now. Causes come before their symptoms."""
        found = [check(played) for check in (cut_episodes, late_rewards)] if played else []
        if record := self._record:
            checks = self._no_reward, self._constant_input, self._dead_units, self._collapse
            found += [check(record) for check in checks]
        found += [unpredictable_returns(played)] if played else []
        if record and not self._rising.gain() and not (played and played.beats_random()):
            found += [self._dead_entropy(record)]
            found += [self._same_return(record) or self._unexplained(record)]
        return [finding for finding in found if finding]

    def _constant_input(self, record: dict[str, Any]) -> Finding | None:
        names = [key.removeprefix("unchanged/") for key in record if key.startswith("unchanged/")]
        patience = min(_UNCHANGED_STEPS, (self._limit or 2 * _UNCHANGED_STEPS) // 2)
        steps = record["env_steps"]
        return never_changed(names, steps) if names and steps >= patience else None

    def _collapse(self, record: dict[str, Any]) -> Finding | None:
        gain, best, now = self._falling.gain(), self._falling.best, self._falling.now
        if not gain or now > best - 0.6 * gain:
            return None
        return Finding(
            "collapse",
            f"the return has collapsed from {best:.4g} to {now:.4g}.",
            "optimizer.learning_rate",
            "`--best` still has the policy from before. Lower optimizer.learning_rate or "
            "learner.epochs, and check that policy/lag is under 10.",
        )

    def _dead_entropy(self, record: dict[str, Any]) -> Finding | None:
        """Continuous actions have no least entropy to measure by, and bounded noise instead."""
        entropy = record.get("policy/entropy", -1)
        if not (self._discrete and 0 <= entropy < _DEAD_ENTROPY * self._entropy):
            return None
        return Finding(
            "dead_entropy",
            f"the policy's entropy has died ({entropy:.2g} nats) before its return has risen, so "
            "it no longer explores.",
            "agent.entropy_cost",
            "Raise agent.entropy_cost, or lower optimizer.learning_rate.",
        )

    def _dead_units(self, record: dict[str, Any]) -> Finding | None:
        if (share := record.get("dead_units/share", 0)) < _DEAD_UNITS:
            return None
        return Finding(
            "dead_units",
            f"{share:.0%} of the encoder's units are 0 for every input, so the network hardly sees "
            "the observation.",
            "optimizer.learning_rate",
            "Lower optimizer.learning_rate, or set network.layer_norm=true.",
        )

    def _unexplained(self, record: dict[str, Any]) -> Finding | None:
        steps = record["env_steps"] - self._explained_at
        if steps < _SAME_STEPS:
            return None
        return Finding(
            "unexplained_returns",
            f"for {steps:,} steps the values have explained none of the returns' variance, and the "
            "return has not risen.",
            "env.observation_keys",
            "Check that the observation shows what the reward depends on.",
        )

    def _no_reward(self, record: dict[str, Any]) -> Finding | None:
        patience = min(_UNPAID_STEPS, (self._limit or 2 * _UNPAID_STEPS) // 2)
        if self._paid or record["env_steps"] < patience or "episode/paid_share" not in record:
            return None
        return Finding(
            "no_reward",
            f"no reward in {record['env_steps']:,} steps, so there is nothing to learn from.",
            "curiosity.kind",
            "Check what `step` pays. If rewards are rare, try agent.name=meme, "
            "curiosity.kind=error, or demonstrations with agent.name=r2d3.",
        )

    def _same_return(self, record: dict[str, Any]) -> Finding | None:
        """A cost for each step until a goal that is never found teaches as little as no reward."""
        trend, steps = self._rising, self._rising.steps_unchanged(record)
        long = steps >= _SAME_STEPS and self._score == "train_return"
        if not long or not trend.now:  # Rivals' returns always sum to 0.
            return None
        return Finding(
            "same_return",
            f"the return has been {trend.now:.4g} for {steps:,} steps, so there is nothing to "
            "learn from.",
            "curiosity.kind",
            "If it can be higher, try curiosity.kind=error, or agent.name=r2d2.",
        )
