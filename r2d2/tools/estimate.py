"""Estimates a trained policy's value from a dataset, without a simulator."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from r2d2.actor.logged import shown_to
from r2d2.data.datasets import read_episodes
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.scoring import estimates
from r2d2.tools.load import Trained, open_trained


def estimate(
    run: str | Path,
    data: str | Path,
    discount: float | None = None,
    best: bool = False,
    greedy: bool | None = None,
    preprocessed: bool = False,
) -> dict[str, Any]:
    """What `r2d2 estimate --json` prints."""
    overrides = {} if greedy is None else {"eval.greedy": greedy}
    trained = open_trained(run, overrides, best, plays=False)
    return estimate_value(trained, Path(data), discount, preprocessed) | {"policy": trained.label}


def estimate_value(
    trained: Trained, data: Path, discount: float | None = None, vouched: bool = False
) -> dict[str, Any]:
    if discount is not None and not 0 <= discount <= 1:
        raise InputError(f"--discount must be from 0 to 1, not {discount}.")
    if len(trained.graph.members) > 1:
        raise InputError("A dataset is of one policy, and this run has several. Use r2d2 eval.")
    graph, config = trained.graph.first, trained.config
    demos = replace(config.demos, limit=None, preprocessed=vouched)
    episodes = read_episodes(data, graph.env.for_policy(), config.env, demos, say)
    logged = shown_to(graph, trained.weights, config.eval.greedy, episodes)
    if logged.first.sum() < 2:
        raise InputError(f"{data} has one episode, and an interval needs several. Record more.")
    found = estimates.estimate(logged, trained.discount if discount is None else discount)
    assert found
    return found._asdict()
