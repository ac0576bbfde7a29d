"""What an environment shows and takes, in the flat form that the pipeline carries."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]
Path = tuple[str | int, ...]


@functools.cache
def dotted(path: Path) -> str:
    return ".".join(map(str, path))


class Field(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def describe(self, *leading: str) -> str:
        return f"{self.dtype}[{', '.join([*leading, *map(str, self.shape)])}]"

    def zeros(self, *leading: int) -> np.ndarray:
        return np.zeros((*leading, *self.shape), self.dtype)


@dataclass(frozen=True)
class Leaf:
    """One array of a nested observation or action."""

    path: Path  # Dict keys and Tuple positions, from the outside in.
    # "box", "discrete" (every element is a category), "text" (UTF-8 bytes), or "present" (1 for
    # each place of a Sequence that holds an item).
    kind: str
    shape: tuple[int, ...]
    dtype: str
    # Inclusive bounds for each element, or a single one for all.
    low: tuple[float, ...]
    high: tuple[float, ...]
    # The path of the Sequence that it is part of. Its first axis then counts the padded items.
    sequence: Path | None = None
    stacked: bool = False  # The environment gives that Sequence as arrays, not item by item.
    critic: bool = False  # Only value estimates read it.
    # What a picture's axes are: stacked frames, channels, height and width. It is empty for any
    # other leaf, and None where the rules of format 1 hold.
    axes: str | None = None
    # Whether an action starts inside a Box that has one bound, or no width. Not before format 3.
    anchored: bool = False
    # A Graph is two Sequences. This is the part of a GraphInstance that the leaf comes from.
    graph: str = ""
    # Of a Sequence's flags: whether action i is scored from item i "too", or from it "alone".
    scored: str = ""

    @property
    def is_edge(self) -> bool:
        return self.graph.startswith("edge")

    @property
    def item(self) -> "Leaf":
        """The leaf of one item of its Sequence."""
        return dataclasses.replace(self, shape=self.shape[1:], sequence=None)

    @property
    def input_name(self) -> str:
        """What a network knows it by. All the parts of a Sequence's items make one input."""
        if self.sequence is None:
            return dotted(self.path) or "observation"
        return (dotted(self.sequence) or "observation") + ".present" * (self.kind == "present")

    @property
    def items_name(self) -> str:
        """For a Sequence's flags: the input that has its items."""
        return self.input_name.removesuffix(".present")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        return bool(self.picture_axes)

    @property
    def picture_axes(self) -> str:
        if self.axes is not None:
            return self.axes
        shape = self.shape
        shaped = len(shape) == 3 or (len(shape) == 2 and self.dtype == "uint8")
        if not (shaped and self.kind == "box" and self.sequence is None and sorted(shape)[-2] >= 5):
            return ""
        first = shape[0] < min(shape[1:]) and (shape[0] < 5 or shape[1] == shape[-1])
        return "hw" if len(shape) == 2 else "chw" if first else "hwc"

    @property
    def is_flags(self) -> bool:
        return np.dtype(self.dtype).kind != "f" and {*self.low, *self.high} <= {0, 1}

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high of each element, flat."""
        return np.full(self.size, self.low), np.full(self.size, self.high)

    def safe_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that its type can hold. As a float, the largest int64 is beyond it."""
        most = np.inf if np.dtype(self.dtype).kind == "f" else 2.0**63 - 1024
        low, high = self.bounds()
        return low, np.minimum(high, most)

    def name(self, root: str) -> str:
        return dotted((root, *self.path))


@dataclass(frozen=True)
class EnvSpec:
    """Inside the pipeline, an action of any space is at most two vectors.

    `action.discrete` has one index from 0 for each choice. `action.continuous` has one number for
    each element of any other Box, with the Box's bounds at -1 and 1.
    """

    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    mask: str | None = None  # Where an action mask comes from: "observation" or "info".
    frame_stack: int = 1
    padded: bool = True  # False where choices differ so much in size that padding would be dear.
    tasks: tuple[str, ...] = ()  # With any, each row has its task's index in `context.task`.
    # In a game: a policy's name, its players, and whether what one wins another loses.
    policy: str = ""
    players: tuple[str, ...] = ()
    competitive: bool = False  # As random play at the run's start suggests.
    mask_method: bool = False  # The mask in `info` is put there from `action_masks()`.
    goals: bool = False  # They can be relabelled. Such rows have 1 in `context.hindsight`.
    apart: bool = False  # A trial gave each simulator a process.

    @functools.cached_property
    def choices(self) -> list[int]:
        """The number of options in each discrete choice."""
        discrete = (leaf.bounds() for leaf in self.actions if leaf.kind == "discrete")
        return [int(n) for low, high in discrete for n in high - low + 1]

    @property
    def options(self) -> tuple[int, int]:
        """The shape of masks and logits: a row for each choice, or else one with all end to end."""
        if not self.padded:
            return 1, sum(self.choices)
        return len(self.choices), max(self.choices, default=0)

    @property
    def continuous(self) -> int:
        return sum(leaf.size for leaf in self.actions if leaf.kind == "box")

    @property
    def picked(self) -> Leaf | None:
        """The flags of the items that are the actions."""
        return next((leaf for leaf in self.observations if leaf.scored == "alone"), None)

    def for_policy(self) -> "EnvSpec":
        """Without what only a critic reads."""
        return dataclasses.replace(
            self, observations=tuple(leaf for leaf in self.observations if not leaf.critic)
        )

    def sequences(self) -> dict[Path, list[Leaf]]:
        """The leaves of each Sequence. The last is that of its flags."""
        found: dict[Path, list[Leaf]] = {}
        for leaf in self.observations:
            if leaf.sequence is not None:
                found.setdefault(leaf.sequence, []).append(leaf)
        return found

    @functools.cached_property
    def alike(self) -> list[dict[str, Leaf]]:
        """The observation's leaves outside Sequences, by name. Like siblings are together."""
        found: dict[Any, dict[str, Leaf]] = {}
        for x in (leaf for leaf in self.observations if leaf.sequence is None):
            bounds = (x.low, x.high) if x.kind == "discrete" else None
            kind = x.path[:-1], x.kind, x.shape, x.dtype, bounds
            found.setdefault(kind, {})[x.name("observation")] = x
        return list(found.values())

    def observation_fields(self) -> dict[str, Field]:
        fields = {x.name("observation"): Field(x.shape, x.dtype) for x in self.observations}
        return fields | ({"mask": Field(self.options, "bool")} if self.mask else {})

    def action_fields(self) -> dict[str, Field]:
        fields = {
            "action.discrete": Field((len(self.choices),), "int32"),
            "action.continuous": Field((self.continuous,), "float32"),
        }
        return {name: field for name, field in fields.items() if field.nbytes}

    def outline(self) -> str:
        """All that a network's shape and its reading of whole numbers depend on."""
        fields = self.observation_fields() | self.action_fields()
        about = [f"{name} {field.describe()}" for name, field in fields.items()]
        whole = {x.name("observation"): x for x in self.observations if "float" not in x.dtype}
        for name, leaf in (whole | {x.name("action"): x for x in self.actions}).items():
            about.append(f"{name} from {list(leaf.low)} to {list(leaf.high)}")
        return ", ".join(about + [f"options {self.choices}"] * bool(self.choices))

    def image_names(self) -> list[str]:
        return [leaf.name("observation") for leaf in self.observations if leaf.is_image]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "EnvSpec":
        def leaf(stored: dict[str, Any]) -> Leaf:
            own: Any = {k: tuple(x) if isinstance(x, list) else x for k, x in stored.items()}
            return Leaf(**own)

        observations, actions = map(leaf, data["observations"]), map(leaf, data["actions"])
        data = {key: tuple(x) if isinstance(x, list) else x for key, x in data.items()}
        data |= {"observations": tuple(observations), "actions": tuple(actions)}
        return cls(**data)
