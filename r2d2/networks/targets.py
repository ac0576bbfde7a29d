"""The one way in which a target network follows its online one."""

from collections.abc import Iterable
from typing import Any

from r2d2.data.batch import Tensor


def follow(targets: Iterable[Any], online: Iterable[Any], rate: Tensor) -> None:
    """A rate of 1 copies. For a period, give 1 or 0, as a branch would stall a GPU."""
    for target, weight in zip(targets, online, strict=True):
        target.assign((1 - rate) * target.value + rate * weight.value)
