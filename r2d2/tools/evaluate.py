"""Scores a trained policy."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.actor.evaluation import Evaluator, play
from r2d2.envs.batch import Outcome
from r2d2.monitor.failure_log import FailureLog
from r2d2.system import seeds
from r2d2.system.errors import InputError, missing_extra
from r2d2.system.paths import checked_output
from r2d2.tools.load import Trained

_SUCCESS_KEYS = ("is_success", "success")
_VIDEO_EPISODES = 3


def score(trained: Trained, episodes: int, seed: int) -> dict[str, Any]:
    config = trained.config
    envs = range(min(episodes, config.actors.evaluated_at_once))
    with contextlib.closing(Evaluator(config.env, config.eval, envs)) as judge:
        judge.start(trained.graph)
        # Training and its evaluations derive their seeds for other purposes, so these are fresh.
        outcomes, failures = judge.run(trained.weights, seeds.derive(seed, "score"), episodes)
    FailureLog().add(failures)
    return summarize(outcomes)


def summarize(outcomes: list[Outcome]) -> dict[str, Any]:
    returns = np.array([outcome.total for outcome in outcomes])
    random = np.random.default_rng(0)
    means = [random.choice(returns, len(returns)).mean() for _ in range(2000)]
    key = next((key for key in _SUCCESS_KEYS if any(key in x.info for x in outcomes)), None)
    return {
        "mean_return": float(returns.mean()),
        "confidence_interval": np.quantile(means, [0.025, 0.975]).tolist()
        if returns[1:].size
        else None,
        "success_rate": float(np.mean([x.info.get(key, 0) > 0 for x in outcomes])) if key else None,
        "mean_length": float(np.mean([outcome.steps for outcome in outcomes])),
        "returns": returns.tolist(),
    }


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
    with contextlib.closing(Evaluator(config.env, config.eval, range(1), render=True)) as judge:
        judge.start(trained.graph)
        judge.envs.reset([seed])
        if judge.envs.render().ndim < 2:
            raise InputError(f"{config.env.id} draws no picture with render_mode='rgb_array'.")
        with imageio.get_writer(file, **speed) as writer:

            def add_frame() -> None:
                writer.append_data(judge.envs.render())

            policy, count = judge.policy(trained.weights, seed), min(episodes, _VIDEO_EPISODES)
            list(play(judge.envs, policy, count, seed, after_row=add_frame))
