"""A whole config: its sections, and what follows from several of them."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.environment import FORMAT, EnvSettings
from r2d2.config.experience import (
    DemoSettings,
    FilterSettings,
    GoalSettings,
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
from r2d2.config.sections import NetworkConfig, PolicyConfig
from r2d2.config.supervision import CheckpointSettings, EvalSettings, LogSettings, StopSettings
from r2d2.config.variables import as_written

_RELABEL = 4.0


@dataclass(frozen=True)
class Config:
    seed: int = setting(0, "Seeds the weights, environments and sampling.", least=0)
    constraints: dict = setting(
        {},
        "Costs to keep under a limit. `{wear: {limit: 6}}` keeps an episode's total of "
        '`info["wear"]` at or under 6 on average.',
        scored=True,
    )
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
    goals: GoalSettings = field(default_factory=GoalSettings)
    curiosity: CuriositySettings = field(default_factory=CuriositySettings)
    auxiliary: AuxiliarySettings = field(default_factory=AuxiliarySettings)
    filter: FilterSettings = field(default_factory=FilterSettings)
    init: InitSettings = field(default_factory=InitSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    log: LogSettings = field(default_factory=LogSettings)
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    ray: RaySettings = field(default_factory=RaySettings)
    # For each number, flag or choice that came from a variable: its value, and how it was written.
    written: dict[str, tuple[Any, Any]] = field(default_factory=dict, compare=False, repr=False)
    # For each staged setting that changes: its values after the first, which its section has.
    later: dict[str, list[int]] = field(default_factory=dict, compare=False)

    def stages_of(self, key: str) -> list[int]:
        section, name = key.split(".")
        return [getattr(getattr(self, section), name), *self.later.get(key, [])]

    def in_stage(self, key: str, stage: int) -> int:
        """A list's last value holds in all further stages."""
        return self.stages_of(key)[: stage + 1][-1]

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
    def relabel(self) -> float:
        """The relabelled steps for each real one, where the simulator has goals."""
        return _RELABEL if self.goals.relabel is None else self.goals.relabel

    @property
    def has_one_simulator(self) -> bool:
        """Evaluation then shares it."""
        return self.actors.total_envs == 1 and not self.actors.envs and self.env.strict

    @property
    def evaluated_at_once(self) -> int:
        return 1 if self.has_one_simulator else self.actors.envs or 32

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

    @property
    def for_policies(self) -> PolicyConfig:
        numerics = self.learner.precision, self.sequence.stored_state
        networks = NetworkConfig(self.seed, self.env, self.network, *numerics)
        sections = self.optimizer, self.filter, self.replay, self.auxiliary, self.curiosity
        more = self.learner.terms, self.init.freeze, list(self.constraints)
        return PolicyConfig(networks, self.agent, *sections, *more)

    def to_dict(self) -> dict[str, Any]:
        """Every setting. A text that came from a variable is as it was written."""
        tree = self.portable()
        del tree["format"]
        return as_written(tree)

    def portable(self) -> dict[str, Any]:
        """What `load_config` makes the same config from, in a process without its variables."""
        tree = dataclasses.asdict(
            self, dict_factory=lambda items: {key.rstrip("_"): value for key, value in items}
        )
        del tree["written"]
        for key in tree.pop("later"):
            section, name = key.split(".")
            tree[section][name] = self.stages_of(key)
        return {"format": FORMAT} | tree

    def to_stored(self) -> dict[str, Any]:
        """With every variable as written. `resolved` has the values of those that gave no text."""
        tree = as_written(self.portable())
        resolved = {}
        for dotted, (value, written) in self.written.items():
            section, _, key = dotted.rpartition(".")
            holder = tree[section] if section else tree
            if holder[key] == value:
                holder[key] = written
                resolved[dotted] = value
        return tree | ({"resolved": resolved} if resolved else {})


def by_dotted_key(tree: dict[str, Any]) -> dict[str, Any]:
    """The settings in what `to_dict` gave, all but the seed."""
    sections = {name: values for name, values in tree.items() if isinstance(values, dict)}
    return {"constraints": sections.pop("constraints", {})} | {
        f"{name}.{key}": x for name, values in sections.items() for key, x in values.items()
    }
