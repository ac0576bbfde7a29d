"""The `agent` section, and the settings that several agents have in common."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.defaults import Table
from r2d2.config.fields import setting


def discount_setting() -> Any:
    return setting(0.99, "The discount factor γ (SB3's gamma).", least=0, most=1)


def entropy_cost_setting(default: float) -> Any:
    return setting(default, "Weight of the entropy bonus (SB3's ent_coef).", least=0)


def normalize_values_setting() -> Any:
    about = "Standardize value targets by running statistics (PopArt)."
    return setting(True, about)


def rescale_values_setting() -> Any:
    return setting(False, "Use the R2D2 paper's square-root rescaling of Q in place of PopArt.")


def joint_actions_setting() -> Any:
    about = (
        "If an action has several discrete components, as in MultiDiscrete, choose each one "
        "conditioned on those before it (autoregressively)."
    )
    return setting(True, about, resume="fixed", inherit="always")


def polyak_setting(default: float) -> Any:
    return setting(default, "Soft target update rate (SB3's tau).", above=0, most=1)


def critic_size_setting(default: int) -> Any:
    return setting(default, "Units in each of a critic's two layers.", least=1, most=8192)


def clip_setting(default: float) -> Any:
    return setting(
        default, "PPO's clip range for the probability ratio (SB3's clip_range).", above=0
    )


@dataclass(frozen=True)
class AgentSettings:
    """The `agent` section. Each agent extends it."""

    defaults: ClassVar[Table] = {}  # What its runs get. config/defaults.py has the built-in ones.
    # Whether the loss reads what only an actor records, which demonstrations lack.
    needs_behaviour: ClassVar[bool] = False
    # Whether acting reads the value estimates, which can then have no inputs of their own.
    acts_on_values: ClassVar[bool] = False
    # Whether it takes the defaults of config/atari.py.
    fits_atari: ClassVar[bool] = False

    name: str = setting(
        "", "A built-in algorithm, or your own `file.py:Class`.", imports=True, resume="fixed"
    )

    def __init_subclass__(cls) -> None:
        """It inherits its parent's rows, but for the settings that it declares itself."""
        declared = {f"agent.{name}" for name in inspect.get_annotations(cls)}
        parent = next(base for base in cls.__bases__ if issubclass(base, AgentSettings))
        inherited = {key: row for key, row in parent.defaults.items() if key not in declared}
        cls.defaults = inherited | vars(cls).get("defaults", {})

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """Further rows of `defaults`, which a user's agent works out from the other settings."""
        return {}
