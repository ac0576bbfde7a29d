"""Every setting outside the `agent` section, with its type, default and help."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from r2d2.config.agents import AgentSettings
from r2d2.config.fields import setting
from r2d2.config.players import PlayerSettings
from r2d2.config.schedule import Scalar, ends

MAX_ENVS = 100_000


@dataclass(frozen=True)
class EnvSettings:
    id: str = setting(
        "", "A Gymnasium id, `module:Name-v0`, or a factory as `file.py:function`.", imports=True
    )
    kwargs: dict = setting({}, "Keyword arguments for the environment.")
    wrappers: list = setting(
        [], "Wrappers, innermost first: `module:Class`, or `{module:Class: {arguments}}`."
    )
    native: bool = setting(False, "Use the environment's own vector form. Atari always does.")
    processes: bool | None = setting(
        None, "Run each environment in its own process; null does where steps are slow."
    )
    start_timeout: float | None = setting(600.0, "Seconds to build an environment.", above=0)
    reset_timeout: float | None = setting(300.0, "Seconds for a reset.", above=0)
    step_timeout: float | None = setting(120.0, "Seconds for a step.", above=0)
    max_failures: int = setting(
        8, "Failures in a row, of an environment, actor or learner, that end the run.", least=1
    )
    time_limit: int | None = setting(None, "Truncate episodes after this many steps.", least=1)
    action_repeat: int = setting(1, "Simulator steps for each action; rewards add up.", least=1)
    observation_keys: list[str] = setting([], "Parts of a Dict observation to keep; empty is all.")
    critic_keys: list[str] = setting([], "Parts of the observation that only value estimates read.")
    max_items: int = setting(16, "Items that a Sequence space is padded to.", least=1, most=10_000)
    mask_key: str | None = setting(
        "action_mask", "Where the observation or `info` has an action mask; null ignores masks."
    )
    find_masks: bool = setting(
        True, "Also take masks from `action_masks()`, and from `step` alone.", before=False
    )
    stateful_wrappers: bool = setting(
        False, "Allow wrappers with running statistics, which no checkpoint holds.", before=True
    )
    text_bytes: int = setting(
        128, "Room for a text whose space states no length.", least=1, most=65_536
    )
    frame_stack: int | None = setting(
        None,
        "Observations that the network sees at once; null is 4 on Atari, else 1.",
        least=1,
        most=128,
    )
    reading: int = setting(
        2, "The rules for reading inputs. Runs of format 1 keep 1.", least=1, most=2, before=1
    )
    normalize_observations: bool = setting(True, "Standardize vectors by running statistics.")
    normalize_images: bool = setting(
        True,
        "Subtract each pixel's running mean and rescale, so that what moves stands out.",
        before=False,
    )
    normalize_rewards: bool = setting(
        True, "Learn from rewards in units of the typical one that is not 0.", before=False
    )
    reward_scale: float = setting(1.0, "Multiplies rewards for learning.", above=0)
    reward_clip: float | None = setting(None, "Limits scaled rewards to ± this.", above=0)
    reward_smoothing: int = setting(
        1, "Spread each reward evenly over this many steps.", least=1, most=1000
    )
    tasks: dict = setting(
        {}, "Tasks for one policy, by name: `{id, kwargs, weight, score}`, each optional."
    )
    curriculum: str = setting(
        "none", "How the tasks' shares change.", choices=("none", "ladder", "progress")
    )
    ladder_score: float | None = setting(
        None, "The return that passes a task without a `score`; null is where it stops rising."
    )
    ladder_keep: float = setting(0.25, "The share of steps for tasks passed.", least=0, most=0.9)
    controls: dict = setting({}, "Values or schedules, for the environment's `reset(options=…)`.")

    def of_each_task(self) -> list["EnvSettings"]:
        """Without tasks, itself. A task with another id does not take env.kwargs."""
        found = []
        for task in self.tasks.values():
            own = task.get("id", self.id)
            kwargs = (self.kwargs if own == self.id else {}) | task.get("kwargs", {})
            found.append(dataclasses.replace(self, id=own, kwargs=kwargs, tasks={}))
        return found or [self]


@dataclass(frozen=True)
class NetworkSettings:
    model: str | None = setting(
        None, "Your own whole network: a subclass of `r2d2.Network`.", imports=True
    )
    encoder: str | None = setting(
        None, "Your own function of all inputs, in place of every torso.", imports=True
    )
    torso: str = setting(
        "auto",
        "What encodes images; auto picks by size. Vectors always get the MLP.",
        choices=("auto", "mlp", "conv", "small", "dqn", "resnet"),
        imports=True,
    )
    hidden: list[int] = setting([64], "Widths of the MLP's layers.", least=1, most=16_384)
    core: str = setting(
        "lstm", "The memory.", choices=("lstm", "gru", "linear", "attention", "none"), imports=True
    )
    core_size: int = setting(64, "Units in the core.", least=1, most=8192)
    window: int = setting(64, "Earlier steps that the attention core sees.", least=1, most=4096)
    skip: bool = setting(True, "Show the heads the encoder's output too.", before=False)
    layer_norm: bool = setting(False, "Normalize the hidden layers of heads.", before=False)
    head_size: int = setting(
        0, "Units in each head's hidden layer; 0 has none.", least=0, most=16_384
    )
    previous_action: bool = setting(True, "Show the core the previous action.")
    previous_reward: bool = setting(True, "Show the core the previous reward.")

    @property
    def own_code(self) -> dict[str, str]:
        """The settings that name the user's code, by key."""
        names = {key: getattr(self, key) or "" for key in ("model", "encoder", "torso", "core")}
        return {f"network.{key}": name for key, name in names.items() if ":" in name}


@dataclass(frozen=True)
class ActorSettings:
    count: int | None = setting(
        None,
        "Actor processes in the run; 0 is serial, null follows the cores.",
        least=0,
        most=10_000,
    )
    envs: int | None = setting(
        None,
        "Environments for each actor; null shares out actors.total_envs.",
        least=1,
        most=16_384,
    )
    total_envs: int = setting(
        64,
        "Environments in the run, or a game's players, where actors.envs is null.",
        least=1,
        most=MAX_ENVS,
    )
    transport: str = setting(
        "auto",
        "How actors are reached; auto is without Ray, unless there is a ray.address.",
        choices=("auto", "ray"),
        before="ray",
    )
    stagger: bool = setting(
        True, "Cut one episode of each short, if environments end in step.", before=False
    )
    credits: int | None = setting(
        None,
        "Rollouts that an actor may be ahead; null is 1, or 2 if alone or remote.",
        least=1,
        most=100,
    )
    lockstep: bool = setting(
        False, "Wait for each update. The run then has `learner.batch_size` environments."
    )
    device: str = setting(
        "cpu", "Where an actor infers for its environments.", choices=("cpu", "gpu")
    )
    gpu: int | None = setting(None, "Which GPU of the host that is; null is the rank's.", least=0)
    runtime: str = setting(
        "auto",
        "What runs the policy; auto is ONNX Runtime where the graph converts.",
        choices=("auto", "onnx", "tensorflow"),
    )

    @property
    def evaluated_at_once(self) -> int:
        return self.envs or 32


@dataclass(frozen=True)
class LearnerSettings:
    mode: str = setting(
        "allreduce",
        "How learners share the model; async ones send gradients to a store on Ray.",
        choices=("allreduce", "async"),
    )
    count: int | None = setting(
        None, "Async learners; null is one for each of Ray's GPUs, or 2.", least=1, most=1024
    )
    max_staleness: int | None = setting(
        None,
        "Drop an async gradient that over this many have overtaken; null is 8 for each learner.",
        least=0,
    )
    update_timeout: float = setting(
        120.0, "Seconds in which an async learner or its store must answer.", above=0
    )
    batch_size: int = setting(32, "Segments in an update, over all ranks.", least=1, most=65_536)
    epochs: int = setting(
        1, "Passes over each batch. Together they count as one update.", least=1, most=1000
    )
    minibatches: int = setting(
        1, "Optimizer steps in a pass, each on its own segments.", least=1, most=1024
    )
    device: str = setting(
        "auto", "Where to train; auto is the GPU if there is one.", choices=("auto", "cpu", "gpu")
    )
    xla: bool | None = setting(
        None, "Compile the step; null does on a GPU, and for small networks on a CPU."
    )
    tf32: bool | None = setting(
        None, "Let a GPU round products to TF32; null does for images and large networks."
    )
    precision: str = setting(
        "float32",
        "What torsos compute in while training. float16 scales the loss.",
        choices=("float32", "float16", "bfloat16"),
    )
    threads: int | None = setting(
        None, "Threads inside an op; null follows the cores.", least=1, most=1024
    )
    prefetch: int | None = setting(
        None,
        "Batches staged ahead of the one being trained; null follows the machine.",
        least=0,
        most=100,
    )
    publish_every: int = setting(2, "Updates between weights sent to the actors.", least=1)
    compression: str = setting("none", "How gradients cross the network.", choices=("none", "fp16"))
    max_skips: int = setting(20, "Non-finite updates in a row that end the run.", least=1)
    terms: list = setting(
        [], "Your own subclasses of `r2d2.Term`: `file.py:Class`, or `{file.py:Class: {settings}}`."
    )

    @property
    def asynchronous(self) -> bool:
        return self.mode == "async"


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = setting("adam", "The optimizer.", choices=("adam", "rmsprop", "sgd"))
    learning_rate: Scalar = setting(1e-3, "The step size.", least=0)
    epsilon: Scalar = setting(1e-7, "Adam's or RMSProp's ε.", above=0)
    decay: Scalar | None = setting(
        None, "Decay of squared gradients; null is 0.999 (Adam) or 0.99.", above=0, most=1
    )
    clip_norm: Scalar | None = setting(10.0, "Limit on the gradient's global norm.", above=0)


@dataclass(frozen=True)
class QueueSettings:
    kind: str = setting("fifo", "The order in which segments leave.", choices=("fifo", "shuffle"))
    capacity: int | None = setting(
        None,
        "Segments; null is one batch, or four for shuffle, which keeps half.",
        least=1,
        most=1_000_000,
    )


@dataclass(frozen=True)
class SequenceSettings:
    burn_in: int = setting(0, "Steps that only warm up the recurrent state.", least=0, most=20_000)
    length: int = setting(20, "Trained steps in a segment.", least=1, most=20_000)
    stride: int | None = setting(None, "Steps between segments; null is the length.", least=1)
    stored_state: bool = setting(True, "Start a segment from the actor's state, not from zero.")

    @property
    def period(self) -> int:
        return self.stride or self.length


@dataclass(frozen=True)
class MixSettings:
    fresh: Scalar = setting(
        1.0, "Of the segments that are not demonstrations, the share not replayed.", least=0, most=1
    )


@dataclass(frozen=True)
class ReplaySettings:
    capacity: int = setting(200_000, "Steps kept, over all ranks.", least=1)
    min_fill: int = setting(5_000, "Steps in replay before it is sampled.", least=0)
    ratio: Scalar = setting(
        4.0, "Steps replayed for each step taken, where mix.fresh is 0.", above=0
    )
    alpha: Scalar = setting(0.9, "Exponent of priorities; 0 samples evenly.", least=0, most=1)
    beta: Scalar = setting(0.6, "Exponent of importance weights.", least=0, most=1)
    eta: Scalar = setting(
        0.9, "A priority is eta × max + (1 − eta) × mean of the errors.", least=0, most=1
    )
    save: bool = setting(True, "Keep a copy in the run's folder, and read it on a resume.")
    prefill: str | None = setting(None, "Episodes to put in replay at the start.", path=True)


@dataclass(frozen=True)
class DemoSettings:
    path: str | list[str] | None = setting(
        None, "A Minari dataset or `.npz` episodes, or a list of such.", path=True
    )
    ratio: Scalar = setting(
        0.0, "A segment's chance of being a demonstration; 1 trains offline.", least=0, most=1
    )
    limit: int | None = setting(None, "Use only the first N episodes of each.", least=1)
    validation: float = setting(0.0, "Share of episodes held out to validate.", least=0, most=0.9)
    preprocessed: bool = setting(
        False, "Vouch that the episodes had this run's wrappers and action repeat."
    )

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path or []


@dataclass(frozen=True)
class CuriositySettings:
    kind: str = setting(
        "none",
        "The intrinsic reward: a forward model's error, or an ensemble's disagreement.",
        choices=("none", "error", "disagreement"),
    )
    scale: Scalar = setting(0.01, "Its standard deviation, beside scaled rewards.", least=0)
    revisits: bool = setting(
        False, "Also pay for an observation that the segment has shown before."
    )
    features: int = setting(32, "Size of the features that are predicted.", least=2, most=4096)
    ensemble: int = setting(5, "Forward models that disagree.", least=2, most=100)
    inverse_cost: Scalar = setting(
        1.0, "Weight of the inverse model's loss; 0 leaves the features random.", least=0
    )


@dataclass(frozen=True)
class AuxiliarySettings:
    reward_prediction: Scalar = setting(0.0, "Weight of predicting a reward's sign.", least=0)
    pixel_control: Scalar = setting(0.0, "Weight of learning to change the image.", least=0)
    inverse_dynamics: Scalar = setting(0.0, "Weight of telling an action by its effect.", least=0)
    reconstruction: Scalar = setting(0.0, "Weight of redrawing the observation.", least=0)
    cells: int = setting(12, "Images are averaged to at most this many cells a side.", least=1)


@dataclass(frozen=True)
class FilterSettings:
    max_age: int | None = setting(None, "Drop segments made more updates ago than this.", least=0)
    max_kl: Scalar | None = setting(
        None, "Drop segments whose policy is further than this from today's, per step.", above=0
    )


@dataclass(frozen=True)
class InitSettings:
    from_: str | None = setting(None, "A run, checkpoint or mirror to start from.", path=True)
    parts: list[str] = setting([], "The network's parts to take from it; empty is all that fit.")
    freeze: list[str] = setting([], "The network's parts that training leaves as they are.")


@dataclass(frozen=True)
class EvalSettings:
    every: int | None = setting(None, "Updates between evaluations; null is off.", least=1)
    episodes: int = setting(
        20, "Episodes in an evaluation: the window of eval_return.", least=1, most=1_000_000
    )
    greedy: bool = setting(False, "Take the best action, with no sampling and no ε.")
    env_kwargs: dict = setting({}, "Changes to env.kwargs for evaluation.")
    max_steps: int = setting(30_000, "Cut episodes that have no time limit here.", least=1)
    against: str | None = setting(
        None,
        "A game's opponent: self, random, a run or `file.py:name`; null is random for rivals.",
    )
    seed: int | None = setting(None, "Play the same episodes each time; null varies.", least=0)

    def opponent(self, competitive: bool) -> str | None:
        against = self.against or ("random" if competitive else "self")
        return None if against == "self" else against


@dataclass(frozen=True)
class StopSettings:
    env_steps: int | None = setting(None, "Stop after this many steps taken.", least=1)
    updates: int | None = setting(None, "Stop after this many updates.", least=1)
    episodes: int | None = setting(None, "Stop after this many episodes.", least=1)
    seconds: float | None = setting(None, "Stop after training for this long.", above=0)
    score: float | None = setting(None, "Stop at this return, once fresh episodes confirm it.")


@dataclass(frozen=True)
class LogSettings:
    every_seconds: float = setting(5.0, "Time between reports.", least=0)
    window: int = setting(100, "Episodes in the mean of train_return.", least=1)
    profile: int = setting(0, "Updates to trace for TensorBoard's profiler, once warm.", least=0)
    episodes: bool = setting(False, "Save each finished episode in the run's `episodes/`.")
    trackers: list[str] = setting([], "Where else metrics go.", choices=("mlflow", "wandb"))


@dataclass(frozen=True)
class CheckpointSettings:
    every_seconds: float = setting(300.0, "Time between checkpoints.", least=0)
    keep: int = setting(3, "How many of the newest to keep.", least=1)
    keep_every_hours: float | None = setting(
        6.0, "Keep one for good after each such span of training.", above=0
    )
    mirror: str | None = setting(None, "An fsspec URL that gets a copy of the run.", path=True)
    mirror_replay: bool = setting(True, "Copy replay there too.")


@dataclass(frozen=True)
class RaySettings:
    address: str | None = setting(
        None, "`host:port` of a Ray cluster for actors and async learners."
    )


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
