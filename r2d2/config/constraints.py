"""Reads `constraints`, and says how far a policy's costs lie over them."""

from collections.abc import Iterator, Mapping
from typing import Any

from r2d2.config.fields import number
from r2d2.errors import InputError

MOST_CONSTRAINTS = 32
Limits = dict[str, dict[str, float]]  # {NAME: {"limit": X}}


def read_constraints(written: dict[Any, Any]) -> Limits:
    """Nested names are joined by dots, as those of `info` are. Null removes one."""

    def named(tree: dict[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in tree.items():
            name = f"{prefix}{key}"
            keys = {str(x).lower(): x for x in value} if isinstance(value, dict) else {}
            if value is None:
                yield name, None
            elif [*keys] == ["limit"] and not isinstance(value[keys["limit"]], dict):
                yield name, {"limit": number(value[keys["limit"]], float)}
            elif keys and all(isinstance(x, dict | None) for x in value.values()):
                yield from named(value, f"{name}.")
            else:
                raise InputError(f"write {{{name}: {{limit: 2.5}}}}, with no other key")

    found = {name: x for name, x in dict(named(written, "")).items() if x}
    if len(found) > MOST_CONSTRAINTS:
        raise InputError(f"there are {len(found)}, and the limit is {MOST_CONSTRAINTS}")
    return dict(sorted(found.items()))


def over_limit(limits: Limits, costs: Mapping[str, float]) -> float:
    """The sum of each cost's excess as a share of its limit. It is 0 if all are kept."""
    pairs = ((costs.get(name, 0.0), own["limit"]) for name, own in limits.items())
    # Rows hold costs as float32, which must not put an exact one over its limit.
    shares = [(cost - limit) / (abs(limit) or 1) for cost, limit in pairs]
    return float(sum(share for share in shares if share > 1e-6))
