"""Settings that change as a run goes on."""

import math
from dataclasses import dataclass

SHAPES = ("linear", "cosine", "exponential", "inverse_sqrt", "step")


@dataclass(frozen=True)
class Schedule:
    """Moves from `start` to `end` over `steps` steps, then stays at `end`.

    The shape `inverse_sqrt` never arrives: its distance to `end` falls as 1 / √(1 + step / steps).
    """

    start: float
    end: float
    steps: int | None = None  # Filled in from the run's limit when a config is loaded.
    shape: str = "linear"

    @property
    def arrives(self) -> bool:
        return self.shape != "inverse_sqrt"

    def at(self, step: int) -> float:
        assert self.steps is not None
        if not self.arrives:
            return self.end + (self.start - self.end) / math.sqrt(1 + step / self.steps)
        done = min(step / self.steps, 1.0)
        if self.shape == "step":
            return self.start if done < 1 else self.end
        if self.shape == "exponential":
            return self.start * (self.end / self.start) ** done
        if self.shape == "cosine":
            done = (1 - math.cos(math.pi * done)) / 2
        return self.start + (self.end - self.start) * done


Scalar = float | Schedule


def value_at(setting: Scalar, step: int) -> float:
    return setting.at(step) if isinstance(setting, Schedule) else setting


def ends(setting: Scalar) -> tuple[float, float]:
    """The first and the last value. All others lie between them."""
    return (setting.start, setting.end) if isinstance(setting, Schedule) else (setting, setting)
