"""The settings of actors and learners: how many, where, and on what devices."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting

MAX_ENVS = 100_000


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
        [],
        "Your own subclasses of `r2d2.Term`: `file.py:Class`, or `{file.py:Class: {settings}}`.",
        private=True,
    )

    @property
    def asynchronous(self) -> bool:
        return self.mode == "async"


@dataclass(frozen=True)
class RaySettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    address: str | None = setting(
        None, "`host:port` of a Ray cluster for actors and async learners."
    )
