"""The built-in agents' settings, kept apart from their code so that a config loads quickly."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar
from r2d2.system.imports import import_object


def _discount() -> Any:
    return setting(0.99, "The discount factor γ (SB3's gamma).", least=0, most=1)


def _entropy_cost(default: float) -> Any:
    return setting(default, "Weight of the entropy bonus (SB3's ent_coef).", least=0)


def _trace_decay(default: float) -> Any:
    return setting(default, "The λ of GAE or V-trace (SB3's gae_lambda).", least=0, most=1)


def _normalize_advantages(default: bool) -> Any:
    return setting(default, "Standardize each minibatch's advantages (SB3's normalize_advantage).")


def _falling(start: float, steps: int, end: float = 0.0) -> dict[str, Any]:
    """It has lost half of its distance to `end` after three times `steps`."""
    return {"start": start, "end": end, "steps": steps, "shape": "inverse_sqrt"}


def _normalize_values(before: bool) -> Any:
    about = "Standardize value targets by running statistics (PopArt)."
    return setting(True, about, before=before)


def _rescale_values() -> Any:
    return setting(False, "Use the R2D2 paper's square-root rescaling of Q in place of PopArt.")


def _joint_actions() -> Any:
    about = "Make each discrete choice of an action given the earlier ones, not on its own."
    return setting(True, about, before=False, resume="fixed", inherit="always")


def _target_every(default: int) -> Any:
    return setting(default, "Updates between copies to the target network.", least=1)


def _polyak(default: float) -> Any:
    return setting(default, "Soft target update rate (SB3's tau).", above=0, most=1)


def _critic_size(default: int) -> Any:
    return setting(default, "Units in each of a critic's two layers.", least=1, most=8192)


def _clip(default: float) -> Any:
    return setting(
        default, "PPO's clip range for the probability ratio (SB3's clip_range).", above=0
    )


@dataclass(frozen=True)
class AgentSettings:
    """The `agent` section. Each agent extends it."""

    # Other sections' defaults for this agent, by dotted key.
    defaults: ClassVar[dict[str, Any]] = {}
    # Whether the loss reads what only an actor records, which demonstrations lack.
    needs_behaviour: ClassVar[bool] = False
    # Whether acting reads the value estimates, which can then have no inputs of their own.
    acts_on_values: ClassVar[bool] = False

    name: str = setting(
        "", "A built-in algorithm, or your own `file.py:Class`.", imports=True, resume="fixed"
    )

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """Defaults that follow other settings, by dotted key. None may read the run's limits.

        Schedules belong here too: a user's own replaces these, but would merge with `defaults`.
        """
        return {}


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

    discount: Scalar = _discount()
    entropy_cost: Scalar = _entropy_cost(0.01)
    gaussian_entropy: Scalar = setting(
        1.0, "Multiplies entropy_cost for continuous actions.", least=0, before=1.0
    )
    value_cost: Scalar = setting(
        0.5, "Weight of the value loss, ½ × MSE. So 1 here is SB3's vf_coef=0.5.", least=0
    )
    trace_decay: Scalar = _trace_decay(1.0)
    normalize_advantages: bool = _normalize_advantages(False)
    least_advantage: Scalar = setting(
        1.0,
        "Advantages are divided by their standard deviation, or by this if it is larger.",
        least=0,
        before=0.0,
    )
    normalize_values: bool = _normalize_values(before=True)
    bounds_cost: Scalar = setting(
        3.0, "Weight of the squared penalty on a mean action outside the action bounds.", least=0
    )

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """A Gaussian's bonus does not shrink as it narrows, so a constant one keeps it wide."""
        return {
            "agent.gaussian_entropy": _falling(4, 5000),
            "optimizer.learning_rate": _falling(2e-3, 100_000),
        }


# Data that is two updates old already acts as momentum (Mitliagkas et al. 2016). With Adam's usual
# 0.9 as well, the policy overshoots. With none, PPO's gradient grows until learning stalls.
_LAGGING = ActorCriticSettings.defaults | {"optimizer.momentum": 0.5}


@dataclass(frozen=True)
class VTraceSettings(ActorCriticSettings):
    rho_clip: Scalar = setting(
        1.0, "V-trace's ρ: the cap on importance ratios in TD errors.", above=0
    )
    c_clip: Scalar = setting(1.0, "V-trace's c: the cap on importance ratios in traces.", above=0)


@dataclass(frozen=True)
class ImpalaSettings(VTraceSettings):
    defaults: ClassVar[dict[str, Any]] = _LAGGING

    joint_actions: bool = _joint_actions()
    trace_decay: Scalar = _trace_decay(0.95)
    normalize_advantages: bool = _normalize_advantages(True)
    clip: Scalar | None = setting(
        0.3, "PPO-style clip range (SB3's clip_range); null does not clip.", above=0, before=None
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

    joint_actions: bool = _joint_actions()
    trace_decay: Scalar = _trace_decay(0.95)
    normalize_advantages: bool = _normalize_advantages(True)
    clip: Scalar = _clip(0.3)  # The paper has 0.2, and no lag to use some of it up.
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
    clip: Scalar = _clip(0.2)
    q_cost: Scalar = setting(0.5, "Weight of the Q-value loss, ½ × MSE.", least=0)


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
        "goals.relabel": 4,
        "env.max_choices": 65_536,
    }
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = _discount()
    n_steps: int | None = setting(
        None, "The most rewards in a return; null is all to the segment's end.", least=1, most=1000
    )
    trace_decay: Scalar = setting(
        0.8, "The λ of Q(λ); 1 gives plain n-step returns.", least=0, most=1, before=1.0
    )
    target_every: int = _target_every(10)
    normalize_values: bool = _normalize_values(before=False)
    rescale_values: bool = _rescale_values()
    joint_actions: bool = _joint_actions()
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
            "replay.ratio": _falling(12, 50_000, end=1),
            "agent.epsilon": {"start": 1, "end": 0.4, "steps": 20_000},
            "optimizer.learning_rate": _falling(2e-3, 100_000),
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
    target_every: int = _target_every(3)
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
        return chosen | ({} if config.offline else {"replay.ratio": _falling(32, 20_000, end=1)})


@dataclass(frozen=True)
class NAFSettings(AgentSettings):
    defaults: ClassVar[dict[str, Any]] = R2D2Settings.defaults | {
        "network.layer_norm": False,
        "optimizer.name": "adam",
        "env.max_choices": 0,
    }
    acts_on_values: ClassVar[bool] = True

    discount: Scalar = _discount()
    n_steps: int = setting(1, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    normalize_values: bool = _normalize_values(before=False)
    rescale_values: bool = _rescale_values()
    polyak: Scalar = _polyak(0.05)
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
        "goals.relabel": 4,
        "env.max_choices": 0,
    }

    discount: Scalar = _discount()
    n_steps: int = setting(3, "The n of n-step returns, not a rollout length.", least=1, most=1000)
    polyak: Scalar = _polyak(0.02)
    normalize_values: bool = _normalize_values(before=False)
    direct_inputs: bool = setting(
        True,
        "The policy and the critics read the observation beside the core, which only the critics "
        "train.",
        before=False,
        resume="fixed",
        inherit="always",
    )
    critic_size: int = _critic_size(128)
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
            "replay.ratio": _falling(128, 20_000, end=32),
            "optimizer.learning_rate": _falling(2e-3, 20_000),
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

    discount: Scalar = _discount()
    expectile: Scalar = setting(
        0.7, "IQL's τ: 0.5 values the logged policy, and 1 its best actions.", least=0.5, most=0.999
    )
    sharpness: Scalar = setting(
        2.0, "IQL's β, for advantages whose mean size is 1; 0 clones all actions alike.", least=0
    )
    polyak: Scalar = _polyak(0.1)
    critic_size: int = _critic_size(64)

    @classmethod
    def implied(cls, config: Any) -> dict[str, Any]:
        """With weights to start from and a simulator, it goes on online, beside any logs.

        Logs hold no recurrent state, so a core needs a long burn-in. The rate falls, as the
        optimizer's noise lifts an expectile, and each backup adds that up.
        """
        online = config.init.from_ and config.env.id
        chosen: dict[str, Any] = {"demos.ratio": 0.5 * bool(config.demos.path) if online else 1}
        chosen["optimizer.learning_rate"] = 3e-4 if online else _falling(1e-3, 2000)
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

    entropy_cost: Scalar = _entropy_cost(0.0)


BUILT_IN: dict[str, tuple[type[AgentSettings], str]] = {
    "impala": (ImpalaSettings, "r2d2.agents.impala:Impala"),
    "r2d2": (R2D2Settings, "r2d2.agents.r2d2:R2D2"),
    "r2d3": (R2D3Settings, "r2d2.agents.r2d2:R2D2"),
    "meme": (MemeSettings, "r2d2.agents.meme:Meme"),
    "ppo": (PPOSettings, "r2d2.agents.ppo:PPO"),
    "a2c": (A2CSettings, "r2d2.agents.impala:Impala"),
    "casa": (CasaSettings, "r2d2.agents.casa:Casa"),
    "naf": (NAFSettings, "r2d2.agents.naf:NAF"),
    "sac": (SACSettings, "r2d2.agents.sac:SAC"),
    "iql": (IQLSettings, "r2d2.agents.iql:IQL"),
    "bc": (CloningSettings, "r2d2.agents.cloning:Cloning"),
}


def final_discount(discount: Any) -> float:
    """Of an agent's setting, which may be absent or a schedule, live or as it is stored."""
    if isinstance(discount, dict):
        return discount["end"]
    return 0.99 if discount is None else getattr(discount, "end", discount)


def agent_class(name: str) -> Any:
    """Imports the agent, and TensorFlow with it."""
    return import_object(BUILT_IN[name][1] if name in BUILT_IN else name)
