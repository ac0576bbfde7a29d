"""Settings that are valid alone and wrong together."""

from collections.abc import Iterator

from r2d2.config import features
from r2d2.config.environment import EnvSettings
from r2d2.config.layout import MAX_WIDENINGS
from r2d2.config.model import NetworkSettings
from r2d2.config.settings import Config
from r2d2.config.tasks import weights_of

Problems = Iterator[tuple[str, str]]  # The key to point at, and what is wrong.


def contradictions(config: Config) -> Problems:
    yield from _sizes(config)
    yield from _episode_files(config)
    asked = features.asked(vars(config))
    yield from features.refused_by_agent(asked, config.agent)
    if config.offline:
        yield from features.refused_by_form(asked, features.Form.OFFLINE)
        yield from _offline(config)
    yield from _own_network(config.network)
    yield from _tasks(config.env)
    if config.init.parts and not config.init.from_:
        yield (
            "init.parts",
            "init.parts names what to take from init.from, which is not set. Set init.parts=null.",
        )
    yield from _replay(config)
    if config.actors.lockstep:
        yield from _lockstep(config)
    yield from _placement(config)
    yield from _one_simulator(config)


def _sizes(config: Config) -> Problems:
    sequence = config.sequence
    if sequence.period > sequence.length:
        yield (
            "sequence.stride",
            f"sequence.stride ({sequence.stride}) is above sequence.length ({sequence.length}), "
            "so some steps would never be trained on. Lower the stride, or set "
            "sequence.stride=null.",
        )
    widen_at = config.learner.widen_at
    if widen_at != sorted(widen_at) or len(widen_at) > MAX_WIDENINGS:
        yield (
            "learner.widen_at",
            f"learner.widen_at takes up to {MAX_WIDENINGS} steps, in rising order. Set "
            "learner.widen_at=[1e6,3e6].",
        )
    if config.learner.minibatches > config.learner.batch_size:
        yield (
            "learner.minibatches",
            "learner.minibatches is above learner.batch_size, so some would be empty. Set "
            "learner.minibatches=1.",
        )


def _episode_files(config: Config) -> Problems:
    demos = config.demos
    replay = config.replay
    if config.uses_demos and not demos.path:
        yield "demos.ratio", "demos.ratio is above 0 but demos.path is not set. Name a dataset."
    if config.constraints and not config.offline and (config.uses_demos or replay.prefill):
        yield (
            "constraints",
            "Episode files hold no costs. Train without them, or without constraints.",
        )
    users = {
        "demos.ratio": config.uses_demos,
        "replay.prefill": replay.prefill,
        "log.episodes": config.log.episodes,
    }
    for key, is_on in users.items():
        if is_on and len(config.players.policies) > 1:
            yield (
                key,
                f"An episode file is of one policy, so {key} needs a shared one. Remove that key.",
            )


def _replay(config: Config) -> Problems:
    agent = config.agent
    replay = config.replay
    if config.uses_replay and replay.min_fill > replay.capacity // 2:
        yield (
            "replay.capacity",
            f"replay.capacity ({replay.capacity:,}) must be at least twice replay.min_fill "
            f"({replay.min_fill:,}). Set replay.min_fill={replay.capacity // 2}.",
        )
    limit = config.stop.env_steps
    if config.uses_replay and not replay.prefill and limit and limit <= replay.min_fill:
        yield (
            "stop.env_steps",
            f"stop.env_steps ({limit:,}) is not above replay.min_fill ({replay.min_fill:,}), so "
            "the run would end before its first update. Raise the one or lower the other.",
        )
    if replay.prefill and not (config.uses_replay or config.offline or agent.needs_behaviour):
        yield "replay.prefill", "replay.prefill is set but nothing is replayed. Set mix.fresh=0.5."


def _offline(config: Config) -> Problems:
    if config.eval.every and not config.env.id:
        yield "eval.every", "Evaluation needs a simulator. Name one, or set eval.every=null."
    stop = config.stop
    for key in ("env_steps", "episodes"):
        if getattr(stop, key) and not (stop.updates or stop.seconds):
            yield (
                f"stop.{key}",
                f"Offline training (demos.ratio=1) never reaches stop.{key}. Set "
                "stop.updates=5000.",
            )
    if stop.score is not None and not config.eval.every:
        yield "stop.score", "Offline, stop.score needs evaluation. Set eval.every=1000."


def _lockstep(config: Config) -> Problems:
    if config.learner.asynchronous:
        agent = config.agent
        who = agent.name if agent.defaults.get("actors.lockstep") else "actors.lockstep"
        yield (
            "learner.mode",
            f"{who} needs lock-step, in which each rollout waits for the update before it, and "
            "asynchronous learners do not wait. Set learner.mode=allreduce.",
        )
    if config.learner.widen_at and config.later:
        yield (
            "learner.widen_at",
            "Lock-step has one environment for each segment of a batch, and cannot widen. Set "
            "learner.widen_at=[].",
        )
    stale = {
        "mix.fresh": config.uses_replay,
        "demos.ratio": config.uses_demos,
        "queue.kind": config.queue.kind == "shuffle",
        "sequence.stride": config.sequence.period < config.sequence.length,
    }
    for key in filter(stale.get, stale):
        yield (
            key,
            f"actors.lockstep trains on each rollout as it comes, but {key} asks for older "
            "steps. Set actors.lockstep=false.",
        )


def _placement(config: Config) -> Problems:
    if config.actors.device == "gpu" and config.actors.runtime == "onnx":
        yield "actors.device", "ONNX Runtime infers on the CPU alone. Set actors.runtime=auto."
    if config.ray.address and config.actors.count == 0 and not config.learner.asynchronous:
        yield "ray.address", "actors.count=0 runs without Ray. Set ray.address=null."
    if config.env.native and config.env.wrappers:
        yield (
            "env.native",
            "env.wrappers are for an id's single form, which films and scripts use too. Set "
            "env.native=false, or give the wrapped vector environment by a function.",
        )
    if config.env.threads and config.env.processes:
        yield "env.threads", "A simulator has a thread or a process. Set env.processes=null."


def _one_simulator(config: Config) -> Problems:
    if not config.has_one_simulator:
        return
    actors = config.actors
    one = "actors.total_envs=1 means one simulator"
    if (actors.count or 0) > 1:
        yield "actors.count", f"{one}, and each actor needs its own. Set actors.count=1."
    if actors.lockstep and config.learner.batch_size > 1:
        yield (
            "actors.total_envs",
            f"{one}, and lock-step has one for each segment of a batch. Set actors.lockstep=false.",
        )
    if config.eval.env_kwargs:
        yield (
            "eval.env_kwargs",
            f"{one}, which evaluation shares as it was built. Set eval.env_kwargs=null.",
        )


def _own_network(network: NetworkSettings) -> Problems:
    for key in "model", "encoder":
        name = getattr(network, key)
        if name and ":" not in name:
            yield f"network.{key}", f"network.{key} must have the form file.py:name, not {name!r}."
    if network.model and network.encoder:
        yield (
            "network.encoder",
            "network.model replaces network.encoder too. Set network.encoder=null.",
        )
    if (network.model or network.encoder) and network.torso not in ("auto", "mlp"):
        key = "network.model" if network.model else "network.encoder"
        yield "network.torso", f"{key} replaces every torso. Set network.torso=auto."


def _tasks(env: EnvSettings) -> Problems:
    if env.tasks and not any(weights_of(env.tasks)):
        yield "env.tasks", "Every task has a weight of 0. Raise one."
    if env.curriculum != "none" and len(env.tasks) < 2:
        yield "env.curriculum", f"env.curriculum={env.curriculum} needs two or more env.tasks."
    if env.native:
        yield from features.refused_by_form(features.asked({"env": env}), features.Form.RESETTABLE)
    scored = env.ladder_score is not None or any("score" in task for task in env.tasks.values())
    if scored and env.curriculum == "progress":
        yield "env.curriculum", "Only a ladder moves on at a score. Set env.curriculum=ladder."
