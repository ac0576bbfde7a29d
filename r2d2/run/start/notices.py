"""What a run says of its settings as it starts, so that none is ignored or chosen in silence."""

from collections.abc import Iterator

from r2d2.config.schedule import Schedule
from r2d2.config.schema import unrelated_keys
from r2d2.config.yaml_reader import as_overrides
from r2d2.errors import InputError
from r2d2.run.start.changes import changes, rescored_by
from r2d2.run.start.request import Request


def changed(request: Request) -> str:
    """The settings that differ from the checkpoint's, and that change what is learned."""
    found = changes(request.resumed, request.config) if request.resumed else {}
    return as_overrides({k: x[1] for k, x in found.items() if k not in unrelated_keys()})


def notices(request: Request) -> Iterator[str]:
    config, env = request.config, request.config.env
    if text := changed(request):
        yield f"Changed from here on: {text}."
    if request.resumed and (causes := rescored_by(request.resumed, config)):
        yield f"Scores start anew, because of the change to {' and '.join(causes)}."
    if env.normalize_rewards and env.reward_scale != 1 and not env.reward_clip:
        yield "env.reward_scale has no effect, as env.normalize_rewards takes the unit out."
    length, reach = config.sequence.length, config.network.reach
    if length < reach:
        yield (
            f"network.window ({reach}) is above sequence.length ({length}). No gradient reaches a "
            "step further back than that, so the network may stop recording what it should recall. "
            "Raise the length, or lower the window."
        )
    elif reach and not request.resumed and "sequence.length" not in request.start.get("stated", []):
        yield f"Chosen for the attention core: sequence.length={length}."
    stated = request.start.get("stated", [])
    if config.demos.path and not (config.uses_demos or request.resumed or "demos.ratio" in stated):
        raise InputError(
            f"demos.path is not used, as {config.agent.name} has demos.ratio=0 by default. Give "
            "the share of each batch that is to be demonstrations. Set demos.ratio=0.25."
        )
    learner = config.learner
    for key, later in config.later.items():
        if key in stated and len(later) > len(learner.widen_at):
            yield f"{key} has more values than learner.widen_at has stages. The last are not used."
    if not learner.asynchronous and (learner.count or learner.max_staleness is not None):
        yield (
            "learner.count and learner.max_staleness have no effect without learner.mode=async. "
            "For allreduce, a launcher such as horovodrun starts the learners."
        )
    if learner.asynchronous and config.log.profile:
        yield "log.profile does not reach asynchronous learners. Profile with allreduce."
    scores = [task.get("score", env.ladder_score) for task in env.tasks.values()]
    if env.curriculum == "ladder" and None in scores[:-1]:
        yield "Without env.ladder_score, a task is passed when its return has stopped rising."
    rate, limit = config.optimizer.learning_rate, getattr(config.stop, config.clock)
    stops = isinstance(rate, Schedule) and rate.arrives and not rate.end
    if stops and isinstance(rate, Schedule) and rate.steps and (limit or 2**63) > rate.steps:
        problem = (
            f"optimizer.learning_rate is 0 after {rate.steps:,} {config.clock}, and the run goes "
            f"on past that. Give a constant rate, as in optimizer.learning_rate={rate.start:g}."
        )
        if request.resumed and request.resumed.progress[config.clock] >= rate.steps:
            raise InputError(problem)
        yield problem
