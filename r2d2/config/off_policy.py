"""The settings of the agents that learn from replay or from datasets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.agent_base import (
    AgentSettings,
    critic_size_setting,
    discount_setting,
    entropy_cost_setting,
    falling,
    joint_actions_setting,
    normalize_values_setting,
    polyak_setting,
    rescale_values_setting,
    target_every_setting,
)
from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class R2D2Settings(AgentSettings):
    defaults: ClassVar[dict[str, Any]] = {
        "mix.fresh": 0,
        "sequence.burn_in": 4,
        "sequence.length": 16,
        "network.head_size": 64,
        "network.layer_norm": True,
        "optimizer.name": "muon",
        "actors.total_envs": 32,
        "eval.every": 1000,
        "goals.relabel": None,
        "env.max_choices": 65_536,
    }
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    n_steps: int | None = setting(
        None, "The most rewards in a return; null is all to the segment's end.", least=1, most=1000
    )
    trace_decay: Scalar = setting(
        0.8, "The λ of Q(λ); 1 gives plain n-step returns.", least=0, most=1, before=1.0
    )
    target_every: int = target_every_setting(10)
    normalize_values: bool = normalize_values_setting(before=False)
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
        before=None,
    )
    eval_epsilon: float = setting(
        1e-3, "ε-greedy rate in evaluation.", least=0, most=1, scored=True
    )

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """Early steps are replayed most, as they are few. A stated n asks for n-step returns."""
        chosen = {} if config.agent.n_steps is None else {"agent.trace_decay": 1.0}
        if config.offline:
            return chosen
        return chosen | {
            "replay.ratio": falling(12, 50_000, end=1),
            "agent.epsilon": {"start": 1, "end": 0.4, "steps": 20_000},
            "optimizer.learning_rate": falling(2e-3, 100_000),
        }


@dataclass(frozen=True)
class R2D3Settings(R2D2Settings):
    defaults: ClassVar[dict[str, Any]] = {**R2D2Settings.defaults, "demos.ratio": 1 / 256}


@dataclass(frozen=True)
class MemeSettings(R2D2Settings):
    defaults: ClassVar[dict[str, Any]] = R2D2Settings.defaults | {
        "sequence.length": 64,
        "network.memory": 128,
        "learner.batch_size": 8,
        "actors.total_envs": 16,
        "replay.min_fill": 1000,
        "replay.beta": 0,  # A weight would shrink just the rare find that must spread.
        "curiosity.kind": "counts",
        "curiosity.centred": False,
        "curiosity.scale": 1,
    }

    trace_decay: Scalar = setting(0.9, "The λ of Q(λ).", least=0, most=1)
    target_every: int = target_every_setting(3)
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

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """Its policies explore, so ε need not begin high. A short stride keeps them fresh."""
        chosen = super().implied(config) | {"sequence.stride": min(16, config.sequence.length)}
        chosen.pop("agent.epsilon", None)
        return chosen | ({} if config.offline else {"replay.ratio": falling(32, 20_000, end=1)})


@dataclass(frozen=True)
class NAFSettings(AgentSettings):
    defaults: ClassVar[dict[str, Any]] = R2D2Settings.defaults | {
        "network.layer_norm": False,
        "optimizer.name": "adam",
        "env.max_choices": 0,
    }
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    n_steps: int = setting(1, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    normalize_values: bool = normalize_values_setting(before=False)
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
    defaults: ClassVar[dict[str, Any]] = {
        "mix.fresh": 0,
        "replay.alpha": 0,
        "replay.min_fill": 1000,
        "sequence.burn_in": 2,
        "sequence.length": 8,
        "network.head_size": 128,
        "network.core_size": 32,
        "network.layer_norm": True,
        "actors.total_envs": 8,
        "goals.relabel": None,
        "env.max_choices": 0,
    }

    discount: Scalar = discount_setting()
    n_steps: int = setting(3, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    polyak: Scalar = polyak_setting(0.02)
    normalize_values: bool = normalize_values_setting(before=False)
    direct_inputs: bool = setting(
        True,
        "The policy and the critics read the observation beside the core, which only the critics "
        "train.",
        before=False,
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

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        if config.offline:
            return {}
        return {
            "replay.ratio": falling(128, 20_000, end=32),
            "optimizer.learning_rate": falling(2e-3, 20_000),
        }


@dataclass(frozen=True)
class IQLSettings(AgentSettings):
    defaults: ClassVar[dict[str, Any]] = {
        "mix.fresh": 0,
        "replay.alpha": 0,
        "sequence.length": 4,
        "learner.batch_size": 64,
        "network.core": "none",
        "network.head_size": 64,
        "network.layer_norm": True,
        "network.previous_action": False,  # As for cloning.
        "actors.total_envs": 8,
        "eval.greedy": True,
    }

    discount: Scalar = discount_setting()
    expectile: Scalar = setting(
        0.7, "IQL's τ: 0.5 values the logged policy, and 1 its best actions.", least=0.5, most=0.999
    )
    sharpness: Scalar = setting(
        2.0, "IQL's β, for advantages whose mean size is 1; 0 clones all actions alike.", least=0
    )
    polyak: Scalar = polyak_setting(0.1)
    critic_size: int = critic_size_setting(64)

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """With weights to start from and a simulator, it goes on online, beside any logs.

        Logs hold no recurrent state, so a core needs a long burn-in. The rate falls, as the
        optimizer's noise lifts an expectile, and each backup adds that up.
        """
        online = config.init.from_ and config.env.id
        chosen: dict[str, Any] = {"demos.ratio": 0.5 * bool(config.demos.path) if online else 1}
        chosen["optimizer.learning_rate"] = 3e-4 if online else falling(1e-3, 2000)
        return chosen | {"sequence.burn_in": 16 * (config.network.core != "none")}


@dataclass(frozen=True)
class CloningSettings(AgentSettings):
    defaults: ClassVar[dict[str, Any]] = {
        "demos.ratio": 1,
        "demos.validation": 0.1,
        "replay.alpha": 0,
        # The last action predicts the next one so well that a clone learns to copy it.
        "network.previous_action": False,
    }

    entropy_cost: Scalar = entropy_cost_setting(0.0)
