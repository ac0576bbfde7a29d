"""What an environment shows and takes, in the flat form that the pipeline carries."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]
Path = tuple[str | int, ...]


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
    kind: str  # "box", "discrete" (every element is a category) or "text" (UTF-8 bytes).
    shape: tuple[int, ...]
    dtype: str
    # Inclusive bounds for each element, or a single one for all.
    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        """Rank 3, or bytes of rank 2, and with room for a convolution."""
        shaped = len(self.shape) == 3 or (len(self.shape) == 2 and self.dtype == "uint8")
        return self.kind == "box" and shaped and sorted(self.shape)[-2] >= 5

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high of each element, flat."""
        return np.broadcast_to(self.low, self.size), np.broadcast_to(self.high, self.size)

    def name(self, root: str) -> str:
        return ".".join([root, *map(str, self.path)])


@dataclass(frozen=True)
class EnvSpec:
    """Inside the pipeline, an action of any space is at most two vectors.

    `action.discrete` has one index from 0 for each choice. `action.continuous` has one number for
    each element of a float Box, with the Box's bounds at -1 and 1.
    """

    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    mask: str | None = None  # Where an action mask comes from: "observation" or "info".
    frame_stack: int = 1

    @property
    def choices(self) -> list[int]:
        """The number of options in each discrete choice."""
        discrete = (leaf.bounds() for leaf in self.actions if leaf.kind == "discrete")
        return [int(n) for low, high in discrete for n in high - low + 1]

    @property
    def options(self) -> tuple[int, int]:
        """The shape of masks and logits: every choice is padded to the widest."""
        return len(self.choices), max(self.choices, default=0)

    @property
    def continuous(self) -> int:
        return sum(leaf.size for leaf in self.actions if leaf.kind == "box")

    def observation_fields(self) -> dict[str, Field]:
        fields = {x.name("observation"): Field(x.shape, x.dtype) for x in self.observations}
        return fields | ({"mask": Field(self.options, "bool")} if self.mask else {})

    def action_fields(self) -> dict[str, Field]:
        fields = {
            "action.discrete": Field((len(self.choices),), "int32"),
            "action.continuous": Field((self.continuous,), "float32"),
        }
        return {name: field for name, field in fields.items() if field.nbytes}

    def image_names(self) -> list[str]:
        return [leaf.name("observation") for leaf in self.observations if leaf.is_image]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "EnvSpec":
        def leaf(stored: dict[str, Any]) -> Leaf:
            lists = {key: tuple(stored[key]) for key in ("path", "shape", "low", "high")}
            return Leaf(kind=stored["kind"], dtype=stored["dtype"], **lists)

        observations, actions = map(leaf, data["observations"]), map(leaf, data["actions"])
        return cls(tuple(observations), tuple(actions), data["mask"], data["frame_stack"])
