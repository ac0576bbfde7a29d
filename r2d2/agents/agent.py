"""What an agent declares. The actor's loop and the learner's loop do the rest."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

from r2d2.config.agents import AgentSettings
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Loss, Noise, Stream, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.networks.checks import make_network
from r2d2.networks.distributions import Distribution
from r2d2.networks.network import Network

T = TypeVar("T")


class WeightGroup(NamedTuple):
    """Weights with an optimizer of their own."""

    weights: Sequence[Any]
    settings: dict[str, Any] = {}  # noqa: RUF012  Changes to the `optimizer` section, by key.


class Agent:
    """Every method that takes tensors is traced once, so it must use TensorFlow's ops.

    In `settings`, a value that follows a schedule is a variable; use it like a number.
    """

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    critic_heads: ClassVar[tuple[str, ...]] = ("value",)  # They read env.critic_keys too.
    eval_epsilon = 0.0
    # The share of `Noise.normal` that is kept from one step to the next. Its variance stays 1.
    noise_memory = 0.0

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        self.env, self.settings, self._config = env, settings, config
        self.networks: dict[str, Any] = {}  # Those that are trained beside the model.
        self.fixed_networks: dict[str, Any] = {}  # Those that are only saved, such as targets.
        self.model = self.make_network(self.heads())  # The one that acts.

    # Networks and optimizers

    def heads(self) -> dict[str, int]:
        """The number of outputs of each head."""
        return {"policy": Distribution.size(self.env)}

    def make_network(self, heads: dict[str, int], critic: bool = False) -> Network:
        """A new one of the kind that `network.*` describes. A critic reads env.critic_keys."""
        return make_network(self._config, self.env, heads, heads if critic else self.critic_heads)

    def add_network(self, name: str, network: T, trained: bool = True) -> T:
        """Has a Network, a built Keras layer or a variable saved, and trained if asked."""
        (self.networks if trained else self.fixed_networks)[name] = network
        return network

    def weight_groups(self) -> dict[str, WeightGroup]:
        """Trained weights in no group share the optimizer that `optimizer.*` describes."""
        return {}

    # Acting

    def context(self, envs: int) -> Arrays:
        """Numbers for each environment of the run. Acting, networks and the loss can read them."""
        explores = type(self).epsilons is not Agent.epsilons
        return {"epsilon": self.epsilons(envs)} if explores else {}

    def eval_context(self) -> dict[str, Any]:
        """The context in evaluation and in a loaded policy. What it leaves out is zero."""
        return {"epsilon": self.eval_epsilon}

    def epsilons(self, envs: int) -> np.ndarray:
        """The context `epsilon`, which is also `Noise.epsilon`."""
        return np.zeros(envs)

    def acting_state(self) -> dict[str, int]:
        """The size of each vector that acting carries from step to step, beside the network's."""
        return {"noise": self.env.continuous} if self.noise_memory and self.env.continuous else {}

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        """What `act` gives, and the next acting state."""
        state = dict(stream.state)
        if self.noise_memory and "noise" in state:
            kept = self.noise_memory * (1 - tf.cast(stream.first, tf.float32))[:, None]
            state["noise"] = kept * state["noise"] + tf.sqrt(1 - kept * kept) * noise.normal
            noise = noise._replace(normal=state["noise"])
        return *self.act(outputs, mask, noise), state

    def policy(self, outputs: Tensors, mask: Tensor) -> Distribution:
        return Distribution(self.env, outputs["policy"], mask)

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        """The action and the extras to record, from one step's `[batch, ...]` outputs."""
        policy = self.policy(outputs, mask)
        action = policy.sample(noise)
        return action, {"log_prob": policy.log_prob(action)}

    # Learning

    def prepare(self, batch: Batch) -> Any:
        """Work that needs no gradient, once for each batch: the state after the burn-in.

        To give more, return a pair: that state or a nest of states, and a nest of time-major
        tensors.
        """
        return self.model.burn_in(batch)

    def loss(self, batch: Batch, prepared: Any) -> Loss:
        raise NotImplementedError

    def first_error(self, batch: Batch) -> Tensor | None:
        """`Loss.error` from recorded extras alone. With None, new segments get top priority."""
        return None

    def absorb(self, moments: Any) -> None:
        """Runs after each optimizer step, with the sum of all ranks' `Loss.moments`, if any."""

    def after_update(self, updates: Tensor) -> None:
        """Runs after each applied update, with the int64 count of them."""

    def variables(self) -> dict[str, Any]:
        """State beyond its networks' weights, for checkpoints and the first broadcast."""
        return {}

    def weights_loaded(self) -> None:
        """Runs when its networks have taken another run's weights, or their first statistics."""
