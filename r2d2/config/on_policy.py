"""The settings of the actor-critics, which learn from their own recent steps."""

from dataclasses import dataclass
from typing import ClassVar

from r2d2.config import defaults as tables
from r2d2.config.agent_base import (
    AgentSettings,
    clip_setting,
    discount_setting,
    entropy_cost_setting,
    joint_actions_setting,
    normalize_values_setting,
)
from r2d2.config.defaults import Table
from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class ActorCriticSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.ACTOR_CRITIC
    needs_behaviour: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    entropy_cost: Scalar = entropy_cost_setting(0.01)
    gaussian_entropy: Scalar = setting(
        1.0,
        "Extra factor on entropy_cost for the continuous parts of an action, so that their "
        "bonus can decay on its own schedule.",
        least=0,
    )
    value_cost: Scalar = setting(
        0.5, "Weight of the value loss, ½ × MSE. So 1 here is SB3's vf_coef=0.5.", least=0
    )
    trace_decay: Scalar = setting(
        1.0, "The λ of GAE or V-trace (SB3's gae_lambda).", least=0, most=1
    )
    normalize_advantages: bool = setting(
        False, "Standardize each minibatch's advantages (SB3's normalize_advantage)."
    )
    least_advantage: Scalar = setting(
        1.0,
        "Lower bound on the standard deviation by which normalize_advantages divides. It keeps "
        "small, noisy advantages from being scaled up.",
        least=0,
    )
    normalize_values: bool = normalize_values_setting()
    bounds_cost: Scalar = setting(
        3.0, "Weight of the squared penalty on a mean action outside the action bounds.", least=0
    )


@dataclass(frozen=True)
class VTraceSettings(ActorCriticSettings):
    rho_clip: Scalar = setting(
        1.0, "V-trace's ρ: the cap on importance ratios in TD errors.", above=0
    )
    c_clip: Scalar = setting(1.0, "V-trace's c: the cap on importance ratios in traces.", above=0)


@dataclass(frozen=True)
class ImpalaSettings(VTraceSettings):
    defaults: ClassVar[Table] = tables.IMPALA

    joint_actions: bool = joint_actions_setting()
    clip: Scalar | None = setting(
        0.3, "PPO-style clip range (SB3's clip_range); null does not clip.", above=0
    )
    whole_ratio: bool = setting(
        True,
        "With agent.clip, weight the policy gradient by the uncapped importance ratio, as PPO "
        "does. false caps it at rho_clip, as V-trace does.",
    )


@dataclass(frozen=True)
class A2CSettings(VTraceSettings):
    """Without lag every importance ratio is 1, and IMPALA's loss is A2C's."""

    defaults: ClassVar[Table] = tables.A2C


@dataclass(frozen=True)
class PPOSettings(ActorCriticSettings):
    defaults: ClassVar[Table] = tables.PPO

    joint_actions: bool = joint_actions_setting()
    clip: Scalar = clip_setting(0.3)  # The paper has 0.2, and no lag to use some of it up.
    value_clip: Scalar | None = setting(
        10.0,
        "Clip range for the value function (SB3's clip_range_vf); null does not clip.",
        above=0,
    )


@dataclass(frozen=True)
class CasaSettings(VTraceSettings):
    defaults: ClassVar[Table] = tables.CASA

    temperature: float = setting(0.1, "The policy is softmax(advantages / temperature).", above=0)
    clip: Scalar = clip_setting(0.2)
    q_cost: Scalar = setting(
        0.5, "Weight of the Q-value loss, ½ × MSE. Its targets are never standardized.", least=0
    )
