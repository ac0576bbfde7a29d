"""The settings of the agents that learn from replay or from datasets."""

from dataclasses import dataclass
from typing import ClassVar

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


@dataclass(frozen=True)
class R2D2Settings(AgentSettings):
    defaults: ClassVar[Table] = tables.R2D2
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    n_steps: int | None = setting(
        None, "The most rewards in a return; null is all to the segment's end.", least=1, most=1000
    )
    trace_decay: Scalar = setting(
        0.8, "The λ of Q(λ); 1 gives plain n-step returns.", least=0, most=1
    )
    target_every: int = setting(10, "Updates between copies to the target network.", least=1)
    normalize_values: bool = normalize_values_setting()
    rescale_values: bool = rescale_values_setting()
    joint_actions: bool = joint_actions_setting()
    epsilon: Scalar = setting(
        0.4, "ε-greedy rate of the environment that explores most.", least=0, most=1
    )
    epsilon_spread: Scalar = setting(
        7.0, "Environments have ε = epsilon^(1 + spread × u), with u spread from 0 to 1.", least=0
    )
    epsilon_period: int | None = setting(
        100,
        "Updates in which environment i of N sweeps u from i / N to (i + 1) / N; null fixes u at "
        "i / (N − 1).",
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

    tolerance: Scalar = setting(
        0.1, "An action with this regret, in the values' spread, divides a trace by e.", above=0
    )
    policies: int = setting(
        7, "Policies in the family, of which one exploits.", least=2, most=64, resume="fixed"
    )
    nearest: float = setting(
        0.15, "A near-sighted explorer's horizon, as a multiple of the exploiter's.", above=0
    )
    farthest: float = setting(1.5, "The same for a far-sighted explorer.", above=0)
    widening: Scalar = setting(
        0.8,
        "Advantage learning's α: gaps between actions' values grow by 1 / (1 − α).",
        least=0,
        most=0.99,
    )
    temperature: float = setting(
        0.1,
        "Of a near-sighted explorer's softmax, in the values' spread. The exploiter has half.",
        least=0,
    )
    optimism: Scalar = setting(
        0.5, "How much better an untried action is taken to be, in the values' spread.", least=0
    )
    even_share: float = setting(
        0.7, "Share of the episodes whose policy is drawn evenly.", least=0, most=1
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
    n_steps: int = setting(3, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    polyak: Scalar = polyak_setting(0.02)
    normalize_values: bool = normalize_values_setting()
    direct_inputs: bool = setting(
        True,
        "The policy and the critics read the observation beside the core, which only the critics "
        "train.",
        resume="fixed",
        inherit="always",
    )
    critic_size: int = critic_size_setting(128)
    temperature: float = setting(
        0.1,
        "Initial entropy coefficient, which is then learned (SB3's ent_coef=auto_0.1).",
        above=0,
    )
    target_entropy: Scalar = setting(-1.0, "Target entropy per action dimension; -1 is SB3's auto.")


@dataclass(frozen=True)
class IQLSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.IQL

    discount: Scalar = discount_setting()
    expectile: Scalar = setting(
        0.7, "IQL's τ: 0.5 values the logged policy, and 1 its best actions.", least=0.5, most=0.999
    )
    sharpness: Scalar = setting(
        2.0, "IQL's β, for advantages whose mean size is 1; 0 clones all actions alike.", least=0
    )
    polyak: Scalar = polyak_setting(0.1)
    critic_size: int = critic_size_setting(64)


@dataclass(frozen=True)
class CloningSettings(AgentSettings):
    defaults: ClassVar[Table] = tables.CLONING

    entropy_cost: Scalar = entropy_cost_setting(0.0)
