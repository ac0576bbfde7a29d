"""The plain form: what a simulator is asked and what it answers, whatever its convention."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from gymnasium.vector import AutoresetMode

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.config.tasks import controls_at
from r2d2.config.variables import as_read
from r2d2.data.spec import EnvSpec

Shown = tuple[Any, Any]  # One stream's observation and `info`.
BEFORE = ("before",)  # In a batch's `info`: observations that may stand in for final ones.


class EpisodeSetup(NamedTuple):
    shares: Sequence[float] = ()  # Of the tasks. Empty follows their weights.
    options: dict[str, Any] | None = None  # For `reset`.

    @classmethod
    def first(cls, settings: EnvSettings) -> "EpisodeSetup":
        return cls(options=controls_at(settings.controls, 0))


class Begin(NamedTuple):
    """In place of an action, it asks for a new episode."""

    setup: EpisodeSetup
    seed: Any = None  # A number or, for a batch, a list of them.
    limit: int | None = None  # The most steps. Only a game counts them itself.
    rebuild: bool = False  # For a simulator that takes its seed when it is built.

    def arguments(self) -> dict[str, Any]:
        """For Gymnasium's or PettingZoo's `reset`."""
        arguments = {} if self.seed is None else {"seed": self.seed}
        if self.setup.options:
            arguments["options"] = as_read(self.setup.options)
        return arguments


class Began(NamedTuple):
    """The answer to a Begin, and to an action that crashed the simulator."""

    shown: Any  # What `reset` gave.
    task: int = 0


class Restart(NamedTuple):
    """In place of a batch's actions, it asks for new episodes in some of its streams."""

    streams: list[int]


class Restarted(NamedTuple):
    firsts: list[Shown]
    observations: Any = None  # Of the whole batch, where its `reset` gives them.


class Survey(NamedTuple):
    """What a simulator says of itself."""

    form: Form
    specs: dict[str, EnvSpec]  # By policy.
    size: int = 1  # The streams of a batch, or the players at the start of a game.
    autoreset: AutoresetMode | None = None  # A batch's, if it says.
    alters: tuple[str, ...] = ()  # What a batch's wrappers change: "observations" or "rewards".
    players: tuple[str, ...] = ()  # By seat.
    named: bool = False  # The game lists its players, so a seat always has the same one.
    turn_based: bool = False


class Adapter(Protocol):
    core: Any  # The simulator itself, without any wrapper.

    def begin(self, request: Begin) -> Began: ...

    def step(self, action: Any) -> Any:
        """Gymnasium's five values, for a batch as its vector environments give them, or a Round."""

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        """`first` resets the simulator, and gives what that showed."""

    def method(self, name: str) -> Any:
        """The simulator's own method of this name, or None."""

    def render(self) -> Any: ...

    def close(self) -> None: ...
