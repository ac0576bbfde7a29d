"""A term adds a loss, a reward or running statistics to any agent, under names of its own."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, NamedTuple

from r2d2.config.terms import TermSettings
from r2d2.data.batch import Batch, Loss, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.networks.network import Record
from r2d2.networks.parts import layers_in, random_states, weights_of


class Forward(NamedTuple):
    """What the agent has just computed on the batch."""

    loss: Loss
    records: dict[str, Record]  # By network. The acting one is "model".

    @property
    def features(self) -> Tensors:
        """All that the model gave, `[T + 1, batch, ...]`. A loss on them trains the model."""
        return self.records["model"].outputs[-1]


class Addition(NamedTuple):
    per_step: Tensor = None  # float32[T, batch], added to the agent's loss.
    metrics: Tensors = {}  # noqa: RUF012  Each is logged as `name/key`.
    statistics: Any = None  # Named sums over the rank's steps, in any nest, for `absorb`.


class Term:
    """It runs in the learner alone. Keras layers in its attributes are trained and saved.

    In `settings`, a value that follows a schedule is a variable; use it like a number.
    """

    Settings: ClassVar[type[TermSettings]] = TermSettings
    name = ""  # Of its metrics and saved variables. The default is the class's, in lower case.
    # By default, statistics take in a batch once, after its last pass.
    absorbs_every_pass = False
    optional = False  # Whether a checkpoint may lack its variables.

    def __init__(self, agent: Any, settings: Any) -> None:
        self.agent, self.settings = agent, settings
        self.env: EnvSpec = agent.env
        self.name = self.name or type(self).__name__.lower()
        self.build()

    def build(self) -> None:
        """Makes its layers, with their weights."""

    def signals(self) -> Sequence[str]:
        """The numbers in `info` that rows are to carry, as `batch.sequence.signals`."""
        return ()

    def reward(self, batch: Batch) -> Tensor | None:
        """`float32[T, batch]`, added to the scaled reward. It is computed once for each batch."""
        return None

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        return Addition()

    def absorb(self, statistics: Any) -> None:
        """Runs after each optimizer step, with the sums of all ranks' statistics."""

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        """Runs eagerly, before a run's first update. `total` sums a nest over the ranks."""

    def variables(self) -> dict[str, Any]:
        """By the names that a checkpoint has for them. Those that are trainable are trained."""
        parts = layers_in(vars(self))
        return {
            f"{self.name}.{k}": x for k, x in (weights_of(parts) | random_states(parts)).items()
        }

    def load(self, arrays: Arrays, parts: Collection[str]) -> bool:
        """Takes what it needs of another run, whose `parts` the networks took. Says if it did."""
        return False
