"""The settings of the network, and of what trains it beside the agent's loss."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class NetworkSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "fixed", "inherit": "always"}

    model: str | None = setting(
        None, "Your own subclass of `r2d2.Network`; null is the built-in network.", imports=True
    )
    encoder: str | None = setting(
        None,
        "Your own feature extractor for all inputs; null uses the built-in ones.",
        imports=True,
    )
    torso: str = setting(
        "auto",
        "Feature extractor for images; auto picks by image size, and mlp flattens them. Vectors "
        "get the MLP, or your own torso if there is no image.",
        choices=("auto", "mlp", "conv", "pooled", "tiny", "small", "dqn", "resnet"),
        imports=True,
    )
    grid_torso: str = setting(
        "pooled",
        "The torso that auto picks for an image with a side under 36. pooled also finds a pattern "
        "wherever it is, at about twice the cost of conv.",
        choices=("conv", "pooled"),
    )
    hidden: list[int] = setting(
        [64], "MLP layer widths, like SB3's net_arch.", least=1, most=16_384
    )
    core: str = setting(
        "lstm",
        "The memory between the feature extractor and the heads; none is feed-forward.",
        choices=("lstm", "gru", "linear", "attention", "none"),
        imports=True,
    )
    core_size: int = setting(64, "Hidden size of the core, such as the LSTM.", least=1, most=8192)
    window: int = setting(64, "Earlier steps that the attention core sees.", least=1, most=4096)
    memory: int | None = setting(
        None,
        "Initialize the LSTM's gates so that its units remember from about 3 up to this many "
        "steps, which helps it learn long dependencies. null gives every unit about 3.",
        least=3,
    )
    skip: bool = setting(
        True, "Give the heads the feature extractor's output as well as the recurrent core's."
    )
    layer_norm: bool = setting(False, "Use LayerNorm before the ReLU of each dense layer.")
    gains_from: int | None = setting(
        None,
        "If an observation's vectors have at least this many standardized numbers, learn a gain "
        "for each, which turns down those that explain little. null never does.",
        least=1,
    )
    late_norm: bool = setting(
        False, "Only heads have that LayerNorm, after their ReLU.", internal=True
    )
    head_size: int = setting(
        0, "Hidden units in each head (policy, value); 0 makes heads linear.", least=0, most=16_384
    )
    previous_action: bool = setting(True, "Feed the previous action to the network.")
    previous_reward: bool = setting(True, "Feed the previous reward to the network.")

    @property
    def early_norm(self) -> bool:
        return self.layer_norm and not self.late_norm

    @property
    def pools_grids(self) -> bool:
        torso = self.grid_torso if self.torso == "auto" else self.torso
        return torso == "pooled" and not (self.model or self.encoder)

    @property
    def reach(self) -> int:
        """How far back the built-in attention core reads. 0 for any other memory."""
        return self.window if self.core == "attention" and not self.model else 0

    @property
    def own_code(self) -> dict[str, str]:
        """The settings that name the user's code, by key."""
        names = {key: getattr(self, key) or "" for key in ("model", "encoder", "torso", "core")}
        return {f"network.{key}": name for key, name in names.items() if ":" in name}


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = setting(
        "adam", "The optimizer.", choices=("adam", "muon", "rmsprop", "sgd"), resume="fixed"
    )
    learning_rate: Scalar = setting(1e-3, "The optimizer's learning rate.", least=0)
    target_kl: float = setting(
        0.0,
        "Lower the learning rate, by up to ten times, while the policy's KL divergence from the "
        "behaviour policy is above this; 0 is off. It is multiplied by the action's size: log2 "
        "of its discrete options, plus its continuous dimensions.",
        least=0,
        resume="nonzero",
    )
    epsilon: Scalar = setting(1e-7, "Adam's or RMSProp's ε.", above=0)
    momentum: float = setting(0.9, "Adam's β1, and Muon's momentum.", least=0, most=0.9999)
    decay: Scalar | None = setting(
        None,
        "Adam's β2 or RMSProp's decay; null is 0.999 for Adam and 0.99 for RMSProp.",
        above=0,
        most=0.999999,  # At 1, as float32 rounds it, the mean never takes in a gradient.
    )
    clip_norm: Scalar | None = setting(
        10.0, "Clip the gradient's global norm (SB3's max_grad_norm); null does not clip.", above=0
    )
    average: float = setting(
        0.05,
        "Evaluation and exports use a moving average of the weights, over about this fraction "
        "of the updates so far. 0 uses the latest weights.",
        least=0,
        most=1,
        resume="nonzero",
    )


@dataclass(frozen=True)
class CuriositySettings:
    kind: str = setting(
        "none",
        "The intrinsic reward: rarely visited observations, a forward model's error, or an "
        "ensemble's disagreement.",
        choices=("none", "counts", "error", "disagreement"),
        resume="fixed",
    )
    scale: Scalar = setting(
        0.01,
        "Size of the curiosity bonus, where a typical normalized reward is 1. It is the bonus's "
        "standard deviation, except with counts, where a first visit earns up to 100 times "
        "this.",
        least=0,
    )
    at_first: float = setting(
        0.0,
        "Size of an initial exploration bonus for vector observations that are far from the "
        "mean; 0 is off. It fades as the agent sees the task's reward vary.",
        least=0,
    )
    centred: bool = setting(True, "Subtract the bonus's mean; false keeps it at 0 or above.")
    revisits: bool = setting(
        False, "Also give the bonus for observations seen earlier in the same segment."
    )
    features: int = setting(
        32, "Size of the features that forward models predict.", least=2, most=4096, resume="fixed"
    )
    ensemble: int = setting(
        5, "Forward models in the disagreement ensemble.", least=2, most=100, resume="fixed"
    )
    inverse_cost: Scalar = setting(
        1.0, "Weight of the inverse model's loss; 0 leaves the features random.", least=0
    )


@dataclass(frozen=True)
class AuxiliarySettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "nonzero"}  # A weight above 0 adds a head.

    reward_prediction: Scalar = setting(0.0, "Loss weight for predicting reward signs.", least=0)
    pixel_control: Scalar = setting(0.0, "Weight of UNREAL's pixel-control loss.", least=0)
    inverse_dynamics: Scalar = setting(
        0.0,
        "Loss weight for predicting the action from the observations before and after it.",
        least=0,
    )
    reconstruction: Scalar = setting(0.0, "Weight of the observation autoencoder loss.", least=0)
    cells: int = setting(
        12,
        "pixel_control and reconstruction downsample images to at most this many cells a side.",
        least=1,
        resume="fixed",
    )


@dataclass(frozen=True)
class InitSettings:
    from_: str | None = setting(
        None, "A run, checkpoint or mirror URL to fine-tune; null starts from scratch.", path=True
    )
    parts: list[str] = setting([], "Network parts to load from init.from; empty is all that fit.")
    freeze: list[str] = setting([], "Network parts whose weights are not trained.")
