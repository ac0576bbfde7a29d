"""One actor's part of a run, and the simulators that it opens for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from r2d2 import seeds
from r2d2.config.environment import EnvSettings
from r2d2.config.players import PlayerSettings
from r2d2.config.supervision import EvalSettings
from r2d2.devices.machine import Gpu
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.streams import Streams


@dataclass(frozen=True)
class Assignment:
    """One actor's part of a run."""

    env: EnvSettings
    indices: range  # Of its environments, among all of the run's.
    seed: int
    log_episodes: bool = False
    start: int = 0  # How often the run has started before.
    restarts: int = 0  # How often this actor has, since then.
    lockstep: bool = False
    stagger: bool = False
    serial: bool = False  # It is in the learner's process.
    device: str = "CPU:0"  # For inference.
    gpu: Gpu | None = None  # The one that its process sees, where it has a process of its own.
    players: PlayerSettings = field(default_factory=PlayerSettings)
    by_player: bool = False  # In a game, each index stands for a player and not for a whole game.
    costs: tuple[str, ...] = ()  # The names in `constraints`.
    relabel: float = 0.0  # As goals.relabel.
    evaluation: EvalSettings = field(default_factory=EvalSettings)  # If it shares its simulator.
    stage: int = 0  # In which its simulators were built.
    first_indices: range | None = None  # Those that it had before it widened.

    @property
    def places(self) -> range:
        """The rows of the run's context that its environments share."""
        return self.first_indices or self.indices

    @property
    def growth(self) -> float:
        return len(self.indices) / len(self.places)

    def widened(self, stage: int, growth: float) -> "Assignment":
        """Its indices go on in the same steps, so they meet no other actor's."""
        first = self.places
        count = round(len(first) * growth)
        return replace(
            self,
            env=replace(self.env, processes=False),  # The first ones have had the trial.
            indices=range(first.start, first.start + count * first.step, first.step),
            seed=seeds.derive(self.seed, "stage", stage),
            stage=stage,
            first_indices=first,
        )

    def after(self, restarts: int) -> "Assignment":
        seed = seeds.derive(self.seed, "restart", restarts) if restarts else self.seed
        return replace(self, seed=seed, restarts=restarts)

    @property
    def env_seeds(self) -> list[int]:
        return [seeds.derive(self.seed, "env", index) for index in self.indices]

    def streams(self, instances: int, seats: int) -> np.ndarray:
        """Replay joins rows by their stream, so no later actor may use the same numbers."""
        if instances > len(self.indices):  # A vector environment with a size of its own.
            seats = instances
            instances = 1
        own = np.array(self.indices[:instances], np.int64)[:, None] * seats + np.arange(seats)
        return (self.start << 44) + (self.stage << 38) + (self.restarts << 24) + own.ravel()


def assigned_streams(assignment: Assignment) -> Streams:
    purpose = Purpose(
        explores=assignment.indices[0] == 0 and not assignment.stage,
        serial=assignment.serial,
        repeatable=assignment.serial,
        lockstep=assignment.lockstep,
        policies=assignment.players.policies,
        by_player=assignment.by_player,
    )
    return make_streams(assignment.env, assignment.indices, assignment.env_seeds[0], purpose)
