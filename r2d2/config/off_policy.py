"""The settings of the agents that learn from replay or from datasets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config import defaults as tables
from r2d2.config.agent_base import (
    AgentSettings,
    critic_size_setting,
    discount_setting,
    entropy_cost_setting,
    joint_actions_setting,
    normalize_values_setting,
    polyak_setting,
    rescale_values_setting,
)
from r2d2.config.defaults import Table
from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


def _n_steps_setting() -> Any:
    return setting(
        None,
        "The n of n-step returns; null lets a return run to the end of the segment.",
        least=1,
        most=1000,
    )


def _trace_decay_setting(default: float) -> Any:
    return setting(default, "The λ of Q(λ); 1 gives plain n-step returns.", least=0, most=1)


def _widening_setting(default: float) -> Any:
    return setting(
        default,
        "Advantage learning's α, which widens the gap between the best action's value and the "
        "others' by 1 / (1 − α); 0 is off. meme's long-horizon explorers do not use it.",
        least=0,
        most=0.99,
    )


@dataclass(frozen=True)
class R2D2Settings(AgentSettings):
    defaults: ClassVar[Table] = tables.R2D2
    fits_atari: ClassVar[bool] = True
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    n_steps: int | None = _n_steps_setting()
    trace_decay: Scalar = _trace_decay_setting(0.8)
    target_every: int = setting(10, "Updates between copies to the target network.", least=1)
    widening: Scalar = _widening_setting(0.0)
    normalize_values: bool = normalize_values_setting()
    rescale_values: bool = rescale_values_setting()
    joint_actions: bool = joint_actions_setting()
    epsilon: Scalar = setting(
        0.4, "ε-greedy rate of the environment that explores most.", least=0, most=1
    )
    epsilon_spread: Scalar = setting(
        7.0,
        "How widely ε varies across environments: from epsilon down to epsilon^(1 + this), as "
        "in Ape-X. 0 gives all the same ε.",
        least=0,
    )
    epsilon_period: int | None = setting(
        100,
        "Each environment cycles through its own slice of the range of ε once in this many "
        "updates, so that a few environments cover all of it. null gives each a fixed ε.",
        least=1,
    )
    eval_epsilon: float = setting(
        1e-3, "ε-greedy rate in evaluation.", least=0, most=1, scored=True
    )


@dataclass(frozen=True)
class R2D3Settings(R2D2Settings):
    defaults: ClassVar[Table] = tables.R2D3


@dataclass(frozen=True)
class MemeSettings(R2D2Settings):
    defaults: ClassVar[Table] = tables.MEME
    fits_atari: ClassVar[bool] = False

    tolerance: Scalar = setting(
        0.1,
        "How far below the best action a replayed action may be before the return stops "
        "following it, in standard deviations of Q. Larger values use longer returns.",
        above=0,
    )
    policies: int = setting(
        7,
        "Number of policies that share the network. One maximizes the task's reward and is "
        "evaluated; the others explore.",
        least=2,
        most=64,
        resume="fixed",
    )
    nearest: float = setting(
        0.15,
        "Horizon, 1 / (1 − γ), of the short-horizon exploring policies, as a multiple of the "
        "horizon that agent.discount gives.",
        above=0,
    )
    farthest: float = setting(
        1.5,
        "Horizon, 1 / (1 − γ), of the long-horizon exploring policies, as a multiple of the "
        "horizon that agent.discount gives.",
        above=0,
    )
    widening: Scalar = _widening_setting(0.8)
    temperature: float = setting(
        0.1,
        "How randomly the short-horizon exploring policies act, as a softmax temperature on "
        "normalized Q-values; 0 is greedy. The evaluated policy uses half of it.",
        least=0,
    )
    optimism: Scalar = setting(
        0.5,
        "In rarely visited states, long-horizon exploring policies learn to rate other actions "
        "this much above the one taken, in normalized Q-values, so that they try them.",
        least=0,
    )
    even_share: float = setting(
        0.7,
        "Fraction of episodes played by a policy picked uniformly at random. In the rest, a "
        "bandit favours the policies with the best returns.",
        least=0,
        most=1,
    )


@dataclass(frozen=True)
class NAFSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.NAF
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    n_steps: int = setting(1, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    normalize_values: bool = normalize_values_setting()
    rescale_values: bool = rescale_values_setting()
    polyak: Scalar = polyak_setting(0.05)
    noise: Scalar = setting(
        0.3, "Standard deviation of exploration noise, with actions scaled to ±1.", least=0
    )
    noise_decay: float = setting(
        0.15,
        "Fraction of the Ornstein-Uhlenbeck noise that decays each step (its θ).",
        above=0,
        most=1,
    )


@dataclass(frozen=True)
class SACSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.SAC

    discount: Scalar = discount_setting()
    n_steps: int | None = _n_steps_setting()
    trace_decay: Scalar = _trace_decay_setting(0.5)
    polyak: Scalar = polyak_setting(0.02)
    normalize_values: bool = normalize_values_setting()
    direct_inputs: bool = setting(
        True,
        "Give the policy and the critics the observation itself as well as the recurrent core's "
        "output. Only the critics' loss then trains the core.",
        resume="fixed",
        inherit="always",
    )
    critic_size: int = critic_size_setting(128)
    temperature: float = setting(
        0.1,
        "Initial entropy coefficient, which is then learned (SB3's ent_coef=auto_0.1).",
        above=0,
    )
    epsilon: Scalar = setting(
        0.0, "Fraction of training's actions that are random, not the policy's.", least=0, most=1
    )
    target_entropy: Scalar = setting(-0.5, "Target entropy per action dimension; SB3's auto is -1.")
    excess_entropy: bool = setting(
        True,
        "Values count only the entropy in excess of its target. The whole of it, as in the paper, "
        "is mostly negative, and pays the agent for ending its episodes.",
    )


@dataclass(frozen=True)
class IQLSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.IQL

    discount: Scalar = discount_setting()
    expectile: Scalar = setting(
        0.7,
        "IQL's τ, which sets how optimistic V is. At 0.5 it is the value of the logged policy, "
        "and near 1 that of the best logged actions.",
        least=0.5,
        most=0.999,
    )
    sharpness: Scalar = setting(
        2.0,
        "IQL's β: how strongly the policy favours logged actions with a high advantage, after "
        "advantages are scaled to a mean size of 1. 0 is plain behaviour cloning.",
        least=0,
    )
    polyak: Scalar = polyak_setting(0.1)
    critic_size: int = critic_size_setting(64)


@dataclass(frozen=True)
class CloningSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.CLONING

    entropy_cost: Scalar = entropy_cost_setting(0.0)
