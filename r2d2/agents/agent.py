"""What an agent declares. The actor's loop and the learner's loop do the rest."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from r2d2.config.agent_base import AgentSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Loss, Noise, Steps, Stream, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.networks.checks import make_network
from r2d2.networks.distributions import Distribution
from r2d2.networks.network import Network
from r2d2.networks.value_head import ValueHead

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
    detached_heads: tuple[str, ...] = ()  # Their losses leave the encoder and the core alone.
    # The parts of `context` that follow a schedule, and so change in mid-episode too.
    scheduled_context: ClassVar[tuple[str, ...]] = ()
    value_head = ValueHead()
    sampler: Any = None  # A `samplers.Sampler` of its own, which lives outside the traced step.

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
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
        critic_heads = heads if critic else self.critic_heads
        detached = [name for name in heads if name in self.detached_heads]
        return make_network(self._config, self.env, heads, critic_heads, detached)

    def add_network(self, name: str, network: T, trained: bool = True) -> T:
        """Has a Network, a built Keras layer or a variable saved, and trained if asked."""
        (self.networks if trained else self.fixed_networks)[name] = network
        return network

    def weight_groups(self) -> dict[str, WeightGroup]:
        """Trained weights in no group share the optimizer that `optimizer.*` describes."""
        return {}

    # Acting

    def context(self, envs: int) -> Arrays:
        """Numbers for the next episode of each environment of the run.

        Acting, networks and the loss can read them. Greedy acting has 0 for the name `epsilon`.
        """
        return {}

    def eval_context(self) -> dict[str, Any]:
        """The context in evaluation and in a loaded policy. What it leaves out is zero."""
        return {}

    def episodes_ended(self, outcomes: Sequence[Any]) -> None:
        """Takes the episodes of all ranks. Each has its `total`, `context` and `signals`."""

    def signals(self) -> Sequence[str]:
        """The numbers in `info` that rows are to carry, as `batch.sequence.signals`."""
        return ()

    def acting_state(self) -> dict[str, int]:
        """The size of each vector that acting carries from step to step, beside the network's."""
        return {}

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        """What `act` gives, and the next acting state."""
        return *self.act(outputs, mask, noise), stream.state

    def policy(self, outputs: Tensors, mask: Tensor) -> Distribution:
        return Distribution(self.env, outputs["policy"], mask)

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        """The action and the extras to record, from one step's `[batch, ...]` outputs."""
        policy = self.policy(outputs, mask)
        action = policy.sample(noise)
        return action, {"log_prob": policy.log_prob(action)}

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        """For people: any of `value`, `probabilities` and `q_values`, from what `act` had and gave.

        Values are in the units of the loss's rewards. The last two are `[batch, *env.options]`.
        """
        if self.env.choices and type(self).act is Agent.act:
            return {"probabilities": self.policy(outputs, mask).probabilities()}
        return {}

    # Learning

    def prepare(self, batch: Batch) -> Any:
        """The state after the burn-in, or a dict of states, once for all epochs."""
        return self.model.burn_in(batch)

    def targets(self, batch: Batch, state: Any) -> Tensors:
        """Time-major work that needs no gradient, once for all epochs. It is `batch.targets`."""
        return {}

    def loss(self, batch: Batch, prepared: Any) -> Loss:
        raise NotImplementedError

    def first_error(self, batch: Batch) -> Tensor | None:
        """`Loss.error` from recorded extras alone. With None, new segments get top priority."""
        return None

    def after_update(self, updates: Tensor) -> None:
        """Runs after each applied update, with the int64 count of them."""

    def variables(self) -> dict[str, Any]:
        """State beyond its networks' weights, for checkpoints and the first broadcast."""
        return {}

    def weights_loaded(self) -> None:
        """Runs when its networks have taken another run's weights, or their first statistics."""
