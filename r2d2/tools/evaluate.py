"""Scores a trained policy."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.actor.evaluation import Evaluator, play
from r2d2.config.layers import Overrides
from r2d2.envs.batch import Outcome
from r2d2.monitor import ranking
from r2d2.monitor.failure_log import FailureLog
from r2d2.system import seeds
from r2d2.system.errors import InputError, missing_extra
from r2d2.system.paths import checked_output
from r2d2.tools.load import Trained, open_trained, stated

_SUCCESS_KEYS = ("is_success", "success")
_VIDEO_EPISODES = 3


def evaluate(
    path: str | Path,
    overrides: Overrides = (),
    episodes: int | None = None,
    seed: int | None = None,
    best: bool = False,
) -> dict[str, Any]:
    """What `r2d2 eval --json` prints, for a run or a checkpoint. The default is 100 episodes."""
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    return score(open_trained(path, overrides, best), *extent(overrides, episodes, seed))


def extent(overrides: Overrides, episodes: int | None, seed: int | None) -> tuple[int, int]:
    """The episodes and the seed, which settings can give too."""
    episodes = stated(overrides, "eval.episodes", episodes, "--episodes")
    return episodes or 100, stated(overrides, "eval.seed", seed, "--seed") or 0


def score(trained: Trained, episodes: int, seed: int) -> dict[str, Any]:
    envs = range(min(episodes, trained.config.actors.evaluated_at_once))
    with contextlib.closing(_judge(trained, envs)) as judge:
        judge.start(trained.graph)
        # Training and its evaluations derive their seeds for other purposes, so these are fresh.
        outcomes, failures = judge.run(trained.weights, seeds.derive(seed, "score"), episodes)
    FailureLog().add(failures)
    result = summarize(outcomes) | ({"against": judge.against} if judge.against else {})
    if tasks := trained.config.env.tasks:
        result["tasks"] = {
            name: summarize([x for x in outcomes if x.task == name]) for name in tasks
        }
    return result


def summarize(outcomes: list[Outcome]) -> dict[str, Any]:
    returns = [outcome.total for outcome in outcomes]
    numbers: dict[str, list[float]] = {}
    for outcome in outcomes:
        for name, value in outcome.info.items():
            numbers.setdefault(name, []).append(value)
    key = next((key for key in _SUCCESS_KEYS if key in numbers), None)
    result = {
        "mean_return": float(np.mean(returns)),
        "confidence_interval": _interval(returns),
        "success_rate": float(np.mean([x.info.get(key, 0) > 0 for x in outcomes])) if key else None,
        "mean_length": float(np.mean([outcome.steps for outcome in outcomes])),
        "info": {
            name: {
                "mean": float(np.mean(x)),
                "confidence_interval": _interval(x),
                "episodes": len(x),
            }
            for name, x in sorted(numbers.items())
        },
        "returns": returns,
    }
    if outcomes[0].result is None:
        return result
    rates = {
        f"{name}_rate": float(np.mean([outcome.result == value for outcome in outcomes]))
        for name, value in (("win", 1), ("draw", 0.5), ("loss", 0))
    }
    within = ranking.rate_interval(rates["win_rate"], len(outcomes))
    return result | rates | {"win_rate_interval": within}


def _interval(values: list[float]) -> list[float] | None:
    return ranking.interval(ranking.mean, values) if values[1:] else None


def _judge(trained: Trained, envs: range, render: bool = False) -> Evaluator:
    config = trained.config
    return Evaluator(config.env, config.eval, envs, render, policies=config.players.policies)


def film(trained: Trained, episodes: int, seed: int, file: Path) -> None:
    """Films up to three episodes of their own, one after another."""
    try:
        import imageio.v2 as imageio
    except ImportError as error:
        raise missing_extra("--video", "video") from error
    if file.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"--video writes .mp4 or .gif, not {file.name}.")
    file = checked_output(file, "--video")
    file.parent.mkdir(parents=True, exist_ok=True)
    speed: dict[str, Any] = {"duration": 33}
    if file.suffix.lower() == ".mp4":
        speed = {"fps": 30, "macro_block_size": 2}
    config = trained.config
    with contextlib.closing(_judge(trained, range(1), render=True)) as judge:
        judge.start(trained.graph)
        judge.envs.reset([seed])
        if judge.envs.render().ndim < 2:
            raise InputError(f"{config.env.id} draws no picture with render_mode='rgb_array'.")
        with imageio.get_writer(file, **speed) as writer:

            def add_frame() -> None:
                writer.append_data(judge.envs.render())

            policy, count = judge.policy(trained.weights, seed), min(episodes, _VIDEO_EPISODES)
            list(play(judge.envs, policy, count, seed, after_row=add_frame))
