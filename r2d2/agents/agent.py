"""What an agent declares. The actor's loop and the learner's loop do the rest."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from r2d2.config.agents import AgentSettings
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Noise, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks.distributions import Distribution
from r2d2.networks.model import Model


class Loss(NamedTuple):
    """The learner masks each part, and averages it over the trained steps of all ranks."""

    per_step: Tensor  # float32[T, batch]
    error: Tensor  # float32[T, batch]. Its size sets the segments' priorities.
    metrics: Tensors  # Each float32[T, batch], or a scalar.
    log_ratio: Tensor = None  # float32[T, batch], of policy to behaviour, for filter.max_kl.
    moments: Tensor = None  # float32[any]: sums over the rank's steps, for `Agent.absorb`.


class Agent:
    """Every method but `epsilons` is traced once, so it must use TensorFlow's ops.

    In `settings`, a value that follows a schedule is a variable; use it like a number.
    """

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    eval_epsilon = 0.0
    # The share of `Noise.normal` that is kept from one step to the next. Its variance stays 1.
    noise_memory = 0.0

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        self.env, self.settings = env, settings
        self.model = Model(config, env, self.heads())

    def heads(self) -> dict[str, int]:
        """The number of outputs of each head."""
        return {"policy": Distribution.size(self.env)}

    def policy(self, outputs: Tensors, mask: Tensor) -> Distribution:
        return Distribution(self.env, outputs["policy"], mask)

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        """The action and the extras to record, from one step's `[batch, ...]` outputs."""
        policy = self.policy(outputs, mask)
        action = policy.sample(noise)
        return action, {"log_prob": policy.log_prob(action)}

    def prepare(self, batch: Batch) -> Any:
        """Work that needs no gradient, once for each batch: the state after the burn-in.

        To give more, return that state and a nest of time-major tensors, as a pair.
        """
        return self.model.burn_in(batch)

    def loss(self, batch: Batch, prepared: Any) -> Loss:
        raise NotImplementedError

    def first_error(self, batch: Batch) -> Tensor | None:
        """`Loss.error` from recorded extras alone. With None, new segments get top priority."""
        return None

    def absorb(self, moments: Tensor) -> None:
        """Runs after each optimizer step, with the sum of all ranks' `Loss.moments`, if any."""

    def after_update(self, updates: Tensor) -> None:
        """Runs after each applied update, with the int64 count of them."""

    def variables(self) -> dict[str, Any]:
        """State beyond the model's weights, for checkpoints and the first broadcast."""
        return {}

    def weights_loaded(self) -> None:
        """Runs when the model has taken another run's weights."""

    def epsilons(self, envs: int) -> np.ndarray:
        """`Noise.epsilon` for each environment of the run."""
        return np.zeros(envs)
