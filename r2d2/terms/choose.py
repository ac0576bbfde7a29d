"""The terms that a config asks for."""

from collections.abc import Callable
from typing import Any

from r2d2.config.sections import PolicyConfig
from r2d2.config.terms import read_term
from r2d2.data.batch import Tensors
from r2d2.errors import InputError
from r2d2.networks.value_head import PopArt
from r2d2.terms.auxiliary import Auxiliary, chosen_losses
from r2d2.terms.batch_norm import BatchNorm
from r2d2.terms.constraints import Constraints
from r2d2.terms.counts import Counts
from r2d2.terms.curiosity import Curiosity
from r2d2.terms.dead_units import DeadUnits
from r2d2.terms.input_gains import InputGains
from r2d2.terms.normalization import Normalization
from r2d2.terms.novelty import Novelty
from r2d2.terms.pace import Pace
from r2d2.terms.term import Term
from r2d2.terms.value_scaling import ValueScaling
from r2d2.user_code.blame import blaming


def make_terms(
    config: PolicyConfig, agent: Any, live: Callable[[str, Any], Any], multipliers: Tensors
) -> dict[str, Term]:
    """By name. `live` takes a name and its settings, and puts variables in place of schedules."""
    terms = [Normalization(agent, None), BatchNorm(agent, None), DeadUnits(agent, None)]
    if isinstance(agent.value_head, PopArt):
        terms.append(ValueScaling(agent, None))
    if agent.model.read.gains:
        terms.append(InputGains(agent, None))
    if config.optimizer.target_kl:
        terms.append(Pace(agent, config.optimizer, config.networks.env.strict))
    if losses := chosen_losses(config.auxiliary):
        terms.append(Auxiliary(agent, live("auxiliary", config.auxiliary), losses))
    if config.curiosity.kind == "counts":
        terms.append(Counts(agent, live("curiosity", config.curiosity)))
    elif config.curiosity.kind != "none":
        terms.append(Curiosity(agent, live("curiosity", config.curiosity), config.networks))
    elif config.curiosity.at_first:
        terms.append(Novelty(agent, config.curiosity))
    if multipliers:
        terms.append(Constraints(agent, multipliers))
    for kind, settings in map(read_term, config.terms):
        name = kind.name or kind.__name__.lower()
        if name in ("weights", "agent", "optimizer", "random", *(term.name for term in terms)):
            raise InputError(f"learner.terms: the name {name!r} is taken. Give the class a `name`.")
        with blaming("learner.terms", kind):
            terms.append(kind(agent, live(name, settings)))
    return {term.name: term for term in terms}
