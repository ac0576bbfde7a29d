"""A whole config: its sections, and what follows from several of them."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from r2d2.config.agents import AgentSettings
from r2d2.config.environment import EnvSettings
from r2d2.config.experience import (
    DemoSettings,
    FilterSettings,
    MixSettings,
    QueueSettings,
    ReplaySettings,
    SequenceSettings,
)
from r2d2.config.fields import setting
from r2d2.config.layout import ActorSettings, LearnerSettings, RaySettings
from r2d2.config.model import (
    AuxiliarySettings,
    CuriositySettings,
    InitSettings,
    NetworkSettings,
    OptimizerSettings,
)
from r2d2.config.players import PlayerSettings
from r2d2.config.schedule import ends
from r2d2.config.supervision import CheckpointSettings, EvalSettings, LogSettings, StopSettings


@dataclass(frozen=True)
class Config:
    seed: int = setting(0, "Seeds the weights, environments and sampling.", least=0)
    env: EnvSettings = field(default_factory=EnvSettings)
    players: PlayerSettings = field(default_factory=PlayerSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    actors: ActorSettings = field(default_factory=ActorSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    queue: QueueSettings = field(default_factory=QueueSettings)
    sequence: SequenceSettings = field(default_factory=SequenceSettings)
    mix: MixSettings = field(default_factory=MixSettings)
    replay: ReplaySettings = field(default_factory=ReplaySettings)
    demos: DemoSettings = field(default_factory=DemoSettings)
    curiosity: CuriositySettings = field(default_factory=CuriositySettings)
    auxiliary: AuxiliarySettings = field(default_factory=AuxiliarySettings)
    filter: FilterSettings = field(default_factory=FilterSettings)
    init: InitSettings = field(default_factory=InitSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    log: LogSettings = field(default_factory=LogSettings)
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    ray: RaySettings = field(default_factory=RaySettings)

    @property
    def offline(self) -> bool:
        return min(ends(self.demos.ratio)) == 1

    @property
    def uses_demos(self) -> bool:
        return max(ends(self.demos.ratio)) > 0

    @property
    def uses_replay(self) -> bool:
        return min(ends(self.mix.fresh)) < 1 and not self.offline

    @property
    def has_own_learning_code(self) -> bool:
        return bool(self.network.own_code or self.learner.terms or ":" in self.agent.name)

    @property
    def clock(self) -> str:
        """The counter that schedules follow and curves are drawn against."""
        return "updates" if self.offline else "env_steps"

    @property
    def queue_capacity(self) -> int:
        batches = 4 if self.queue.kind == "shuffle" else 1
        return self.queue.capacity or batches * self.learner.batch_size

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(
            self, dict_factory=lambda items: {key.rstrip("_"): value for key, value in items}
        )


def by_dotted_key(tree: dict[str, Any]) -> dict[str, Any]:
    """The settings in the sections of what `to_dict` gave, and so all but the seed."""
    sections = {name: values for name, values in tree.items() if isinstance(values, dict)}
    return {f"{name}.{key}": x for name, values in sections.items() for key, x in values.items()}
