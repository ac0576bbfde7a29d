"""What each agent's run gets where its config says nothing.

A table has a row for each setting in which the agent differs from that setting's own default. No
row may read the run's limits, as a run's first steps are the same whatever its limit.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

Table = dict[str, Any]  # By dotted key: a value, or a `Follows`.

# The limit of a config that mentions none, by the run's clock.
LIMITS = {"env_steps": 3_000_000, "updates": 5_000}
# The default sequence follows attention's window this far. Its cost grows with the square.
_LONGEST_SEQUENCE = 64


class Follows(NamedTuple):
    """A default that depends on other settings, and on the rows above it."""

    choose: Callable[[Any], Any]  # Of the config.
    words: str  # When it differs from what a plain run gets, for docs/settings.md.


def falling(start: float, steps: int, end: float = 0.0) -> dict[str, Any]:
    """It has lost half of its distance to `end` after three times `steps`."""
    return {"start": start, "end": end, "steps": steps, "shape": "inverse_sqrt"}


def _online(value: Any, offline: Any) -> Follows:
    return Follows(
        lambda config: offline if config.offline else value,
        f"`{json.dumps(offline)}` in offline training",
    )


def _trace_decay(value: float) -> Follows:
    return Follows(
        lambda config: value if config.agent.n_steps is None else 1, "`1` if `agent.n_steps` is set"
    )


def _widening(*stages: int) -> Follows:
    return Follows(
        lambda config: list(stages) if config.learner.widen_at else stages[0],
        "the first alone if the run does not widen",
    )


def _widen_at(config: Any) -> list[int]:
    widens = "learner.batch_size" in config.later and not config.actors.lockstep
    return [2_000_000, 3_000_000] if widens else []


def _minibatches(config: Any) -> int | list[int]:
    stages = range(1 + len(config.learner.widen_at))
    batches = [config.in_stage("learner.batch_size", stage) for stage in stages]
    return [8 if size >= 512 else min(4, size) for size in batches]


def _long_enough_for_attention(config: Any) -> int:
    return max(config.sequence.length, min(config.network.reach, _LONGEST_SEQUENCE))


# These adjust what any agent's table gives.
EVERY_AGENT = {
    "sequence.length": Follows(
        _long_enough_for_attention,
        f"at least the attention core's window, up to {_LONGEST_SEQUENCE}",
    ),
    "eval.every": Follows(
        lambda config: config.eval.every if config.env.id else None, "`null` without a simulator"
    ),
}

ACTOR_CRITIC: Table = {
    "replay.alpha": 0,  # Importance ratios already weigh each step by how stale it is.
    "network.head_size": 64,
    "learner.publish_every": 1,
    "optimizer.clip_norm": 1,
    "optimizer.learning_rate": falling(2e-3, 100_000),
    "curiosity.at_first": 0.1,
    # A Gaussian's bonus does not shrink as it narrows, so a constant one keeps it wide.
    "agent.gaussian_entropy": falling(4, 5000),
}

_LAGGING = ACTOR_CRITIC | {
    "agent.trace_decay": 0.95,
    "agent.normalize_advantages": True,
    # Small batches learn most from each step at first. Later, large ones do as well, far faster.
    "learner.batch_size": [32, 128, 512],
    "learner.widen_at": Follows(_widen_at, "`[]` with one batch size, or in lock-step"),
    "learner.epochs": _widening(2, 2, 1),
    "learner.minibatches": Follows(
        _minibatches, "8 for a batch of 512 or more, and otherwise 4 or the whole batch"
    ),
    "actors.total_envs": _widening(64, 256, 1024),
    "network.layer_norm": True,
    # Data that is two updates old already acts as momentum (Mitliagkas et al. 2016). With Adam's
    # usual 0.9 as well, the policy overshoots. With none, PPO's gradient grows and learning stalls.
    "optimizer.momentum": 0.5,
    # A solved task leaves only the entropy's tiny gradient. Adam scales any gradient that is above
    # its ε to a full step.
    "optimizer.epsilon": 1e-5,
    "optimizer.target_kl": 0.025,
}

IMPALA = _LAGGING | {
    # The paper's loss, which does not standardize advantages, has no clip either.
    "agent.clip": Follows(
        lambda config: type(config.agent).clip if config.agent.normalize_advantages else None,
        "`null` if advantages are not standardized",
    ),
}

PPO = _LAGGING | {"actors.credits": 1}

A2C = ACTOR_CRITIC | {"actors.lockstep": True}

CASA = ACTOR_CRITIC | {
    "agent.normalize_values": False,
    "queue.kind": "shuffle",
    "env.max_choices": 65_536,
}

_Q_LEARNING: Table = {
    "mix.fresh": 0,
    "sequence.burn_in": 4,
    "sequence.length": 16,
    "network.head_size": 64,
    "actors.total_envs": 32,
    "eval.every": 1000,
    "goals.relabel": None,
}

NAF = _Q_LEARNING | {"env.max_choices": 0}

R2D2 = _Q_LEARNING | {
    "network.layer_norm": True,
    "optimizer.name": "muon",
    "optimizer.learning_rate": _online(falling(2e-3, 100_000), offline=1e-3),
    "env.max_choices": 65_536,
    # Early steps are replayed most, as they are few.
    "replay.ratio": _online(falling(12, 50_000, end=1), offline=4),
    "agent.epsilon": _online({"start": 1, "end": 0.4, "steps": 20_000}, offline=0.4),
    "agent.trace_decay": _trace_decay(0.8),
}

R2D3 = R2D2 | {"demos.ratio": 1 / 256}

MEME = R2D2 | {
    "sequence.length": 64,
    # A short stride keeps its policies' experience fresh.
    "sequence.stride": Follows(
        lambda config: min(16, config.sequence.length), "at most `sequence.length`"
    ),
    "network.memory": 128,
    "network.grid_torso": "conv",  # Its exploration was tuned with this one.
    "learner.batch_size": 8,
    "actors.total_envs": 16,
    "replay.min_fill": 1000,
    "replay.beta": 0,  # A weight would shrink just the rare find that must spread.
    "replay.ratio": _online(falling(32, 20_000, end=1), offline=4),
    "curiosity.kind": "counts",
    "curiosity.centred": False,
    "curiosity.scale": 1,
    "agent.epsilon": 0.4,  # Its policies explore, so ε need not begin high.
    "agent.target_every": 3,
    "agent.trace_decay": _trace_decay(0.9),
}


def _random_start(config: Any) -> Any:
    if config.offline or config.init.from_:
        return 0
    return {"start": 1, "end": 0, "steps": 5000, "shape": "step"}


SAC: Table = {
    "mix.fresh": 0,
    "replay.alpha": 0,
    "replay.min_fill": 1000,
    # The order of a dataset says nothing of its worth.
    "replay.newest_of": Follows(
        lambda config: 1 if config.replay.prefill else 6, "`1` with `replay.prefill`"
    ),
    "agent.trace_decay": _trace_decay(0.5),
    # A short horizon is quick to learn. A long one sees the fall that a burst of speed leads to.
    "agent.discount": _online({"start": 0.99, "end": 0.995, "steps": 100_000}, offline=0.99),
    # A policy that acts too soon finds a poor gait, and then sees no other.
    "agent.epsilon": Follows(_random_start, "`0` with `init.from`, or in offline training"),
    # Constraints hold for the actions that training samples.
    "eval.greedy": Follows(lambda config: not config.constraints, "`false` with `constraints`"),
    "optimizer.name": "muon",
    "replay.ratio": _online(falling(128, 20_000, end=32), offline=4),
    "optimizer.learning_rate": _online(falling(2e-3, 20_000), offline=1e-3),
    "sequence.burn_in": 2,
    "sequence.length": 8,
    "network.head_size": 128,
    "network.core_size": 32,
    "network.layer_norm": True,
    "network.gains_from": 40,  # Among few inputs, gains turn down some that matter later.
    "actors.total_envs": 8,
    "goals.relabel": None,
    "env.max_choices": 0,
}


def _fine_tunes(config: Any) -> bool:
    return bool(config.init.from_ and config.env.id)


def _share_of_logs(config: Any) -> float:
    if not _fine_tunes(config):
        return 1
    return 0.5 if config.demos.path else 0


IQL: Table = {
    "mix.fresh": 0,
    "replay.alpha": 0,
    "demos.ratio": Follows(
        _share_of_logs, "with `init.from` and a simulator, `0.5`, or `0` without `demos.path`"
    ),
    # The rate falls, as the optimizer's noise lifts an expectile, and each backup adds that up.
    "optimizer.learning_rate": Follows(
        lambda config: 3e-4 if _fine_tunes(config) else falling(1e-3, 2000),
        "`0.0003` with `init.from` and a simulator",
    ),
    "sequence.length": 4,
    # Logs hold no recurrent state, so a core needs a long burn-in.
    "sequence.burn_in": Follows(
        lambda config: 0 if config.network.core == "none" else 16, "`16` with a core"
    ),
    "learner.batch_size": 64,
    "network.core": "none",
    "network.head_size": 64,
    "network.layer_norm": True,
    "network.previous_action": False,  # As for cloning.
    "actors.total_envs": 8,
    "eval.greedy": True,
}

CLONING: Table = {
    "demos.ratio": 1,
    "demos.validation": 0.1,
    "replay.alpha": 0,
    # The last action predicts the next one so well that a clone learns to copy it.
    "network.previous_action": False,
}
