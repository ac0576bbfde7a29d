"""What follows for a run from whether its environment is a game, and a contest."""

from collections.abc import Callable
from dataclasses import replace

from r2d2.config.settings import Config, EvalSettings
from r2d2.data.spec import EnvSpec
from r2d2.system.errors import InputError

_UPDATES_BETWEEN_MATCHES = 100


def settle(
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
            evaluation = replace(evaluation, every=_UPDATES_BETWEEN_MATCHES, episodes=episodes)
        say(f"The score is the return against {against}, every {evaluation.every} updates.")
    else:
        say("The score is the players' mean return. If they are rivals, set eval.against=random.")
    return {name: replace(x, competitive=competitive) for name, x in specs.items()}, evaluation
