"""The settings of the actor-critics, which learn from their own recent steps."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.agent_base import (
    AgentSettings,
    clip_setting,
    discount_setting,
    entropy_cost_setting,
    falling,
    joint_actions_setting,
    normalize_advantages_setting,
    normalize_values_setting,
    trace_decay_setting,
)
from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class ActorCriticSettings(AgentSettings):
    # Replay is sampled evenly: importance ratios already weigh each step by how stale it is.
    defaults: ClassVar[dict[str, Any]] = {
        "replay.alpha": 0,
        "network.head_size": 64,
        "learner.publish_every": 1,
        "optimizer.clip_norm": 1,
        "curiosity.at_first": 0.1,
    }
    needs_behaviour: ClassVar[bool] = True

    discount: Scalar = discount_setting()
    entropy_cost: Scalar = entropy_cost_setting(0.01)
    gaussian_entropy: Scalar = setting(
        1.0, "Multiplies entropy_cost for continuous actions.", least=0, before=1.0
    )
    value_cost: Scalar = setting(
        0.5, "Weight of the value loss, ½ × MSE. So 1 here is SB3's vf_coef=0.5.", least=0
    )
    trace_decay: Scalar = trace_decay_setting(1.0)
    normalize_advantages: bool = normalize_advantages_setting(False)
    least_advantage: Scalar = setting(
        1.0,
        "Advantages are divided by their standard deviation, or by this if it is larger.",
        least=0,
        before=0.0,
    )
    normalize_values: bool = normalize_values_setting(before=True)
    bounds_cost: Scalar = setting(
        3.0, "Weight of the squared penalty on a mean action outside the action bounds.", least=0
    )

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """A Gaussian's bonus does not shrink as it narrows, so a constant one keeps it wide."""
        return {
            "agent.gaussian_entropy": falling(4, 5000),
            "optimizer.learning_rate": falling(2e-3, 100_000),
        }


_LAGGING = ActorCriticSettings.defaults | {
    # Data that is two updates old already acts as momentum (Mitliagkas et al. 2016). With Adam's
    # usual 0.9 as well, the policy overshoots. With none, PPO's gradient grows and learning stalls.
    "optimizer.momentum": 0.5,
    # A solved task leaves only the entropy's tiny gradient. Adam scales any gradient that is above
    # its ε to a full step.
    "optimizer.epsilon": 1e-5,
    "optimizer.target_kl": 0.025,
    "network.layer_norm": True,
}


@dataclass(frozen=True)
class VTraceSettings(ActorCriticSettings):
    rho_clip: Scalar = setting(
        1.0, "V-trace's ρ: the cap on importance ratios in TD errors.", above=0
    )
    c_clip: Scalar = setting(1.0, "V-trace's c: the cap on importance ratios in traces.", above=0)


@dataclass(frozen=True)
class ImpalaSettings(VTraceSettings):
    defaults: ClassVar[dict[str, Any]] = _LAGGING

    joint_actions: bool = joint_actions_setting()
    trace_decay: Scalar = trace_decay_setting(0.95)
    normalize_advantages: bool = normalize_advantages_setting(True)
    clip: Scalar | None = setting(
        0.3, "PPO-style clip range (SB3's clip_range); null does not clip.", above=0, before=None
    )
    whole_ratio: bool = setting(
        True,
        "With a clip, the policy's gradient has the whole importance ratio, as PPO's has, and not "
        "V-trace's capped one.",
        before=False,
    )

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """The paper's loss, which does not standardize advantages, has no clip either."""
        chosen = super().implied(config)
        chosen |= {"learner.epochs": 2, "learner.minibatches": min(4, config.learner.batch_size)}
        return chosen | ({} if config.agent.normalize_advantages else {"agent.clip": None})


@dataclass(frozen=True)
class A2CSettings(VTraceSettings):
    """Without lag every importance ratio is 1, and IMPALA's loss is A2C's."""

    defaults: ClassVar[dict[str, Any]] = {**VTraceSettings.defaults, "actors.lockstep": True}


@dataclass(frozen=True)
class PPOSettings(ActorCriticSettings):
    defaults: ClassVar[dict[str, Any]] = {
        **_LAGGING,
        "actors.credits": 1,
        "learner.epochs": 2,
        "learner.minibatches": 4,
    }

    joint_actions: bool = joint_actions_setting()
    trace_decay: Scalar = trace_decay_setting(0.95)
    normalize_advantages: bool = normalize_advantages_setting(True)
    clip: Scalar = clip_setting(0.3)  # The paper has 0.2, and no lag to use some of it up.
    value_clip: Scalar | None = setting(
        10.0,
        "Clip range for the value function (SB3's clip_range_vf); null does not clip.",
        above=0,
    )


@dataclass(frozen=True)
class CasaSettings(VTraceSettings):
    defaults: ClassVar[dict[str, Any]] = {
        **VTraceSettings.defaults,
        "queue.kind": "shuffle",
        "env.max_choices": 65_536,
    }

    normalize_values: bool = setting(False, "Standardize V's targets, but not Q's (PopArt).")
    temperature: float = setting(0.1, "The policy is softmax(advantages / temperature).", above=0)
    clip: Scalar = clip_setting(0.2)
    q_cost: Scalar = setting(0.5, "Weight of the Q-value loss, ½ × MSE.", least=0)
