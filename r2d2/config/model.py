"""The settings of the network, and of what trains it beside the agent's loss."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class NetworkSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "fixed", "inherit": "always"}

    model: str | None = setting(
        None, "Your own whole network: a subclass of `r2d2.Network`.", imports=True
    )
    encoder: str | None = setting(
        None, "Your own function of all inputs, in place of every torso.", imports=True
    )
    torso: str = setting(
        "auto",
        "What encodes images; auto picks by size. Vectors always get the MLP.",
        choices=("auto", "mlp", "conv", "small", "dqn", "resnet"),
        imports=True,
    )
    hidden: list[int] = setting([64], "Widths of the MLP's layers.", least=1, most=16_384)
    core: str = setting(
        "lstm", "The memory.", choices=("lstm", "gru", "linear", "attention", "none"), imports=True
    )
    core_size: int = setting(64, "Units in the core.", least=1, most=8192)
    window: int = setting(64, "Earlier steps that the attention core sees.", least=1, most=4096)
    skip: bool = setting(True, "Show the heads the encoder's output too.", before=False)
    layer_norm: bool = setting(False, "Normalize the hidden layers of heads.", before=False)
    head_size: int = setting(
        0, "Units in each head's hidden layer; 0 has none.", least=0, most=16_384
    )
    previous_action: bool = setting(True, "Show the core the previous action.")
    previous_reward: bool = setting(True, "Show the core the previous reward.")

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
        "adam", "The optimizer.", choices=("adam", "rmsprop", "sgd"), resume="fixed"
    )
    learning_rate: Scalar = setting(1e-3, "The step size.", least=0)
    epsilon: Scalar = setting(1e-7, "Adam's or RMSProp's ε.", above=0)
    decay: Scalar | None = setting(
        None,
        "Decay of the mean squared gradient; null is 0.999 (Adam) or 0.99 (RMSProp).",
        above=0,
        most=0.999999,  # At 1, as float32 rounds it, the mean never takes in a gradient.
    )
    clip_norm: Scalar | None = setting(10.0, "Limit on the gradient's global norm.", above=0)


@dataclass(frozen=True)
class CuriositySettings:
    kind: str = setting(
        "none",
        "The intrinsic reward: a forward model's error, or an ensemble's disagreement.",
        choices=("none", "error", "disagreement"),
        resume="fixed",
    )
    scale: Scalar = setting(0.01, "Its standard deviation, beside scaled rewards.", least=0)
    revisits: bool = setting(
        False, "Also pay for an observation that the segment has shown before."
    )
    features: int = setting(
        32, "Size of the features that are predicted.", least=2, most=4096, resume="fixed"
    )
    ensemble: int = setting(5, "Forward models that disagree.", least=2, most=100, resume="fixed")
    inverse_cost: Scalar = setting(
        1.0, "Weight of the inverse model's loss; 0 leaves the features random.", least=0
    )


@dataclass(frozen=True)
class AuxiliarySettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "nonzero"}  # A weight above 0 adds a head.

    reward_prediction: Scalar = setting(0.0, "Weight of predicting a reward's sign.", least=0)
    pixel_control: Scalar = setting(0.0, "Weight of learning to change the image.", least=0)
    inverse_dynamics: Scalar = setting(0.0, "Weight of telling an action by its effect.", least=0)
    reconstruction: Scalar = setting(0.0, "Weight of redrawing the observation.", least=0)
    cells: int = setting(
        12, "Images are averaged to at most this many cells a side.", least=1, resume="fixed"
    )


@dataclass(frozen=True)
class InitSettings:
    from_: str | None = setting(None, "A run, checkpoint or mirror to start from.", path=True)
    parts: list[str] = setting([], "The network's parts to take from it; empty is all that fit.")
    freeze: list[str] = setting([], "The network's parts that training leaves as they are.")
