"""Decides what a run is scored by, where the return of its training would mislead."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from r2d2.actor.logged import shown_to
from r2d2.config.agents import final_discount
from r2d2.config.settings import Config
from r2d2.config.tasks import controls_at
from r2d2.data.datasets import read_episodes
from r2d2.data.spec import EnvSpec
from r2d2.policy.policy_set import PolicySet
from r2d2.scoring.estimates import Estimate, estimate
from r2d2.scoring.rules import Scoring


def choose_scoring(
    config: Config, specs: dict[str, EnvSpec], known: bool | None, say: Callable[[str], None]
) -> tuple[Scoring, bool]:
    """Also says whether the players are rivals. An earlier start may have `known` that."""
    env, settings, first = config.env, config.eval, next(iter(specs.values()))
    pool, players = config.players.opponents == "pool", sum(len(x.players) for x in specs.values())
    # Training's mean is of the tasks with the shortest episodes, or of an easier stage.
    varied = bool(env.tasks) or controls_at(env.controls, 0) != controls_at(env.controls, None)
    scoring = Scoring(
        replace(settings, at_end=settings.at_end and bool(env.id)),
        config.stop.score,
        config.log.window,
        varied,
        players > 1 and not (pool or settings.against),
        config.constraints,
        settings.at_end and not env.id,
        config.seed,
    )
    rivals = pool or (first.competitive if known is None else known)
    for name, spec in specs.items() if players else []:
        more = ", …" * bool(spec.players[20:])
        say(f"The policy {name} plays {', '.join(spec.players[:20])}{more}.")
    if players:
        say(scoring.describe_game(rivals))
    if varied and not settings.every and not settings.opponent(rivals):
        what = "over all tasks" if env.tasks else "at the controls' last values"
        say(f"The score is an evaluation {what}, every {scoring.evaluation(rivals).every} updates.")
    return scoring, rivals


def estimate_offline(
    config: Config, graph: PolicySet, weights: np.ndarray, give_up: Callable[[], bool]
) -> Estimate | None:
    """From the run's own datasets."""
    demos, spec = config.demos, graph.env.for_policy()
    episodes = itertools.chain.from_iterable(
        read_episodes(Path(path), spec, config.env, demos) for path in demos.paths
    )
    logged = shown_to(graph.first, weights, config.eval.greedy, episodes)
    return estimate(logged, final_discount(getattr(config.agent, "discount", None)), give_up)
