"""The settings of actors and learners: how many, where, and on what devices."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting

MAX_ENVS = 100_000
MAX_BATCH = 65_536
MAX_WIDENINGS = 16


@dataclass(frozen=True)
class ActorSettings:
    count: int | None = setting(
        None,
        "Processes that collect experience; null picks by CPU count. 0 runs everything in the "
        "learner's process, which suits debugging.",
        least=0,
        most=10_000,
    )
    envs: int | None = setting(
        None, "Environments per actor; null splits actors.total_envs.", least=1, most=16_384
    )
    total_envs: int = setting(
        64,
        "Environments over all actors (SB3's n_envs), if actors.envs is null; in a game, each "
        "player counts as one. With 1, training and evaluation share a single simulator.",
        least=1,
        most=MAX_ENVS,
        staged=True,
    )
    transport: str = setting(
        "auto",
        "How the learner talks to actors; auto uses Ray only if ray.address is set.",
        choices=("auto", "ray"),
    )
    stagger: bool = setting(
        True,
        "If most episodes end on the same step, truncate each environment's next episode at a "
        "different point, once, so that a batch shows all phases of the task.",
    )
    credits: int | None = setting(
        None,
        "Rollouts that an actor may collect before the learner has taken them; more adds policy "
        "lag. null is 1, or 2 for a learner's only actor or with ray.address.",
        least=1,
        most=100,
    )
    lockstep: bool = setting(
        False, "Collect and train in turns, as SB3 does, with `learner.batch_size` environments."
    )
    device: str = setting(
        "cpu",
        "Where the actors' policy runs. auto uses the learner's GPU if the policy has over "
        "500,000 weights and the actors are not on Ray, and otherwise the CPU.",
        choices=("auto", "cpu", "gpu"),
    )
    gpu: int | None = setting(
        None,
        "With actors.device=gpu, the index of the GPU on which each actor runs its policy; null "
        "uses the learner's GPU.",
        least=0,
    )
    runtime: str = setting(
        "auto",
        "What runs the policy; auto is ONNX Runtime where the graph converts.",
        choices=("auto", "onnx", "tensorflow"),
    )


@dataclass(frozen=True)
class LearnerSettings:
    mode: str = setting(
        "allreduce",
        "How learners combine gradients: in sync (allreduce) or via a parameter server (async).",
        choices=("allreduce", "async"),
    )
    count: int | None = setting(
        None, "Number of async learners; null is one per Ray GPU, or 2 without.", least=1, most=1024
    )
    max_staleness: int | None = setting(
        None,
        "Drop async gradients over this many optimizer steps old; null is 8 per learner.",
        least=0,
    )
    update_timeout: float = setting(
        120.0, "Seconds allowed for an async learner or the parameter server to answer.", above=0
    )
    batch_size: int = setting(
        32,
        "Segments (not steps) per update, over all learners.",
        least=1,
        most=MAX_BATCH,
        staged=True,
    )
    epochs: int = setting(
        1,
        "Passes over each batch (SB3's n_epochs), counted as one update.",
        least=1,
        most=1000,
        staged=True,
    )
    minibatches: int = setting(
        1, "Minibatches per epoch, with one optimizer step each.", least=1, most=1024, staged=True
    )
    widen_at: list[int] = setting(
        [],
        "The steps at which the run's later stages begin. In each, a setting marked + takes the "
        "next value of its list. `[]` keeps the first values.",
        least=0,
    )
    device: str = setting(
        "auto", "Where to train; auto is the GPU if there is one.", choices=("auto", "cpu", "gpu")
    )
    xla: bool | None = setting(
        None, "Compile training with XLA; null does so on a GPU, and for small networks on a CPU."
    )
    tf32: bool | None = setting(
        None, "Allow TF32 matrix products on a GPU; null does so for images and large networks."
    )
    precision: str = setting(
        "float32",
        "Precision of the feature extractors in training; float16 uses loss scaling.",
        choices=("float32", "float16", "bfloat16"),
    )
    threads: int | None = setting(
        None, "TensorFlow's intra-op threads; null picks by CPU count and load.", least=1, most=1024
    )
    prefetch: int | None = setting(
        None, "Batches prepared in advance; null picks 0 to 2 by hardware.", least=0, most=100
    )
    publish_every: int = setting(2, "Send weights to the actors every this many updates.", least=1)
    compression: str = setting(
        "none", "Compression of gradients sent between learners.", choices=("none", "fp16")
    )
    max_skips: int = setting(
        20, "End the run after this many NaN or inf updates in a row.", least=1
    )
    terms: list = setting(
        [],
        "Extra losses or rewards (`r2d2.Term`): `file.py:Class` or `{file.py:Class: {settings}}`.",
        private=True,
    )

    @property
    def asynchronous(self) -> bool:
        return self.mode == "async"


@dataclass(frozen=True)
class RaySettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    address: str | None = setting(
        None, "`host:port` of a Ray cluster for actors and async learners; null runs locally."
    )
