"""Decides what a run is scored by, where the return of its training would mislead."""

from collections.abc import Callable
from dataclasses import replace

from r2d2.config.settings import Config
from r2d2.config.supervision import EvalSettings
from r2d2.config.tasks import controls_at
from r2d2.data.spec import EnvSpec
from r2d2.system.errors import InputError

_OFTEN, _SELDOM = 100, 500  # Updates between evaluations that the config does not ask for.


def settle(
    config: Config, specs: dict[str, EnvSpec], say: Callable[[str], None]
) -> tuple[dict[str, EnvSpec], EvalSettings]:
    """Gives the specs and the evaluation that the run goes by."""
    specs, evaluation = _with_opponent(config, specs, say)
    env = config.env
    # Training's mean is of the tasks with the shortest episodes, or of an easier stage.
    changing = controls_at(env.controls, 0) != controls_at(env.controls, None)
    if (env.tasks or changing) and not evaluation.every:
        evaluation = replace(evaluation, every=_SELDOM if config.stop.score is None else _OFTEN)
        what = "over all tasks" if env.tasks else "at the controls' last values"
        say(f"The score is an evaluation {what}, every {evaluation.every} updates.")
    return specs, evaluation


def _with_opponent(
    config: Config, specs: dict[str, EnvSpec], say: Callable[[str], None]
) -> tuple[dict[str, EnvSpec], EvalSettings]:
    """Between rivals, self-play's own return says nothing. So a fixed opponent gives the score."""
    first, evaluation = next(iter(specs.values())), config.eval
    pool = config.players.opponents == "pool"
    if not first.players:
        asked = {"players.policies": config.players.policies, "players.opponents": pool}
        asked["eval.against"] = bool(evaluation.opponent(False))
        for key in filter(asked.get, asked):
            raise InputError(f"{key} is for a PettingZoo game, which {config.env.id} is not.")
        return specs, evaluation
    competitive = first.competitive or pool
    for name, spec in specs.items():
        more = ", …" * bool(spec.players[20:])
        say(f"The policy {name} plays {', '.join(spec.players[:20])}{more}.")
    if against := evaluation.opponent(competitive):
        if not evaluation.every:
            episodes = max(evaluation.episodes, config.log.window)
            evaluation = replace(evaluation, every=_OFTEN, episodes=episodes)
        say(f"The score is the return against {against}, every {evaluation.every} updates.")
    else:
        say("The score is the players' mean return. If they are rivals, set eval.against=random.")
    return {name: replace(x, competitive=competitive) for name, x in specs.items()}, evaluation
