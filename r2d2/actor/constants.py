"""Notices inputs that never change, as those of a broken sensor do."""

import zlib
from collections.abc import Sequence
from typing import Any

from r2d2.data.spec import Arrays, EnvSpec, Leaf


class ConstantInputs:
    """It costs nothing once every input has changed."""

    def __init__(self, specs: dict[str, EnvSpec], signals: Sequence[str]) -> None:
        self._values: dict[str, dict[str, Any]] = {
            policy: {x.name("observation"): None for x in spec.observations if _can_vary(x)}
            | {f"signals.{name}": None for name in signals}
            for policy, spec in specs.items()
        }

    def add(self, policy: str, row: Arrays) -> None:
        own = self._values[policy]
        for name, value in list(own.items()):
            if value is None:
                value = own[name] = row[name][0].copy()
            if (row[name] != value).any():
                del own[name]

    def found(self) -> set[tuple[str, int]]:
        """The name of each, and a checksum of its value, which other actors may not share."""
        several = len(self._values) > 1
        return {
            (f"{policy}'s {name}" if several else name, zlib.crc32(value.tobytes()))
            for policy, own in self._values.items()
            for name, value in own.items()
            if value is not None
        }


def _can_vary(leaf: Leaf) -> bool:
    """A Sequence may always be full."""
    return leaf.low != leaf.high and leaf.kind != "present" and not leaf.is_edge
