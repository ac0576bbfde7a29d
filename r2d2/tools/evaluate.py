"""Scores a trained policy."""

import contextlib
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from r2d2 import seeds
from r2d2.actor.evaluation import Evaluator, EvaluatorMaker, Wanted, play
from r2d2.actor.scripted import ScriptedPolicy
from r2d2.config.constraints import over_limit
from r2d2.config.layers import Overrides
from r2d2.config.settings import Config
from r2d2.envs.choose import Purpose
from r2d2.envs.streams import Outcome, mean_signals
from r2d2.errors import InputError, missing_extra
from r2d2.files.paths import new_output, written_whole
from r2d2.monitor import ranking
from r2d2.monitor.failure_log import FailureLog
from r2d2.processes.supervisor import Failure
from r2d2.tools.load import Trained, open_trained, stated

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


def open_evaluator(config: Config, episodes: int, seed: int, **purpose: bool) -> Evaluator:
    """Its simulators are placed as a run's are. `purpose` has fields of a `Purpose`."""
    indices = range(min(episodes, config.evaluated_at_once))
    own = Purpose(policies=config.players.policies, **purpose)
    # EnvPool gives consecutive seeds to its streams, so those of 1 and 2 would nearly be the same.
    built_with = seeds.derive(seed, "built") if seed else 0
    make = EvaluatorMaker(config.eval, indices, built_with, own, [*config.constraints])
    return make(config.env)


def for_a_script(config: Config, episodes: int, seed: int) -> Evaluator:
    """A script gets the environment's own values, so they stay in this process if they can."""
    config = replace(config, env=replace(config.env, native=False))
    return open_evaluator(config, episodes, seed, explores=True, serial=True, lockstep=True)


def score(trained: Trained, episodes: int, seed: int) -> dict[str, Any]:
    with contextlib.closing(open_evaluator(trained.config, episodes, seed)) as evaluator:
        evaluator.start(trained.graph)
        evaluator.check_costs()
        # Training and its evaluations derive their seeds for other purposes, so these are fresh.
        played = evaluator.run(
            trained.weights, seeds.derive(seed, "score"), episodes, trained.rivals
        )
    return _result(evaluator, trained.config, trained.rivals, *played)


def score_script(script: str, config: Config, episodes: int, seed: int) -> dict[str, Any]:
    """On the episodes that a run of this config is scored on."""
    with contextlib.closing(for_a_script(config, episodes, seed)) as evaluator:
        evaluator.check_costs()
        seed = seeds.derive(seed, "score")
        rivals = evaluator.envs.spec.competitive or config.players.opponents == "pool"

        def policy() -> dict[str, ScriptedPolicy]:
            evaluator.seat_opponent(seed, rivals)
            return dict.fromkeys(evaluator.envs.specs, ScriptedPolicy(script, evaluator.envs))

        return _result(evaluator, config, rivals, *evaluator.run_policy(policy, seed, episodes))


def _result(
    evaluator: Evaluator,
    config: Config,
    rivals: bool,
    outcomes: list[Outcome],
    failures: list[Failure],
) -> dict[str, Any]:
    def about(own: list[Outcome]) -> dict[str, Any]:
        counts = {"cut_episodes": evaluator.cuts(own)}
        return summarize(own) | counts | {"failed_episodes": sum(x.failed for x in own)}

    FailureLog().add(failures)
    result = about(outcomes)
    if limits := config.constraints:
        costs = result["costs"] = mean_signals(outcomes)
        result["limits"] = {name: own["limit"] for name, own in limits.items()}
        result["over_limit"] = over_limit(limits, costs)
    if against := config.eval.opponent(rivals):
        result["against"] = against
    if tasks := config.env.tasks:
        result["tasks"] = {name: about([x for x in outcomes if x.task == name]) for name in tasks}
    return result


def summarize(outcomes: list[Outcome]) -> dict[str, Any]:
    returns, flags = [outcome.total for outcome in outcomes], [x.success for x in outcomes]
    numbers: dict[str, list[float]] = {}
    for outcome in outcomes:
        for name, value in outcome.info.items():
            numbers.setdefault(name, []).append(value)
    result = {
        "mean_return": float(np.mean(returns)),
        "confidence_interval": _interval(returns),
        "success_rate": float(np.mean([x or 0 for x in flags])) if {*flags} - {None} else None,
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


def film(trained: Trained, episodes: int, seed: int, file: Path) -> None:
    """Films up to three episodes of their own, one after another."""
    try:
        import imageio.v2 as imageio
    except ImportError as error:
        raise missing_extra("--video", "video") from error
    if file.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"--video writes .mp4 or .gif, not {file.name}.")
    file = new_output(file, "--video")
    speed: dict[str, Any] = {"duration": 33}
    if file.suffix.lower() == ".mp4":
        speed = {"fps": 30, "macro_block_size": 2}
    config = trained.config
    with contextlib.closing(open_evaluator(config, 1, seed, render=True)) as evaluator:
        evaluator.start(trained.graph)
        evaluator.envs.reset([seed])
        evaluator.envs.render()  # It fails before a file is begun.
        policy, frames = evaluator.policy(trained.weights, seed, trained.rivals), 0
        video, suffix = io.BytesIO(), file.suffix.lower()
        with written_whole(file) as partial:
            # A GIF's writer would fail again when it is collected, if the disk is full.
            target: Any = video if suffix == ".gif" else partial
            with imageio.get_writer(target, format=suffix, **speed) as writer:

                def add_frame() -> None:
                    nonlocal frames
                    writer.append_data(evaluator.envs.render())
                    frames += 1

                count = min(episodes, _VIDEO_EPISODES)
                list(play(evaluator.envs, policy, Wanted(count, seed), after_row=add_frame))
            if target is video:
                partial.write_bytes(video.getvalue())
            elif _frames_in(partial) != frames:  # FFmpeg fails without a word.
                raise OSError("FFmpeg could not finish it")


def _frames_in(file: Path) -> int:
    import imageio_ffmpeg

    try:
        return imageio_ffmpeg.count_frames_and_secs(str(file))[0]
    except RuntimeError:
        return 0
