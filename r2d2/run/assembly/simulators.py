"""Holds a config against what its simulator has turned out to be."""

from collections.abc import Callable

from r2d2.actor.probe import Probe
from r2d2.config import features
from r2d2.config.features import Form
from r2d2.config.settings import Config
from r2d2.envs.goals import ACHIEVED, DESIRED
from r2d2.errors import InputError


def check_simulator(config: Config, probe: Probe, say: Callable[[str], None]) -> None:
    """Refuses the features that it cannot have, and says what a trial has decided."""
    asked, spec, form = features.asked(vars(config)), probe.spec, Form(probe.form)
    has_goals = spec.goals
    if not config.env.id:
        has_goals = {(ACHIEVED,), (DESIRED,)} <= {leaf.path[:1] for leaf in spec.observations}
    if has_goals and config.goals.relabel is None and config.env.strict:
        asked.append("goals.relabel")
    features.refuse(asked, form)
    if config.offline:
        features.refuse(asked, Form.OFFLINE)
    if "goals.relabel" in asked and not (has_goals and config.uses_replay):
        raise InputError(
            f"goals.relabel needs replay, and a simulator with `compute_reward` that shows "
            f"{ACHIEVED} and {DESIRED}. Set goals.relabel=0."
        )
    if spec.apart:
        say("Each environment has its own process, as they are slow or disturb each other.")
    if probe.seeded and form in (Form.SINGLE, Form.GAME):
        say("`reset`'s seed does not decide an episode, so each environment is built with a seed.")
