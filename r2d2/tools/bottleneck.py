"""Names what limits a measured pipeline, and the setting to change."""

from typing import Any, NamedTuple

from r2d2.config.settings import Config
from r2d2.run.assembly.plan import Plan


class Diagnosis(NamedTuple):
    bottleneck: str  # "actors" or "learner".
    advice: str


def diagnose(found: dict[str, Any], config: Config, plan: Plan) -> Diagnosis:
    if found["waiting_for_data"] > 0.25 and not config.offline:
        return Diagnosis("actors", _for_actors(found, config, len(plan.actors), plan.cores))
    return Diagnosis("learner", _for_the_learner(found, config, plan.device))


def _for_actors(found: dict[str, Any], config: Config, actors: int, cores: int) -> str:
    if found["mix"] + found["stage"] > 0.75:
        return "Making batches takes longest. Spread it over more learners, with horovodrun."
    if config.actors.lockstep:
        return "Actors and learner take turns. Set actors.lockstep=false, or raise actors.count."
    at_once = found["simulators_at_once"]
    busy_cores = found["environments_alone"] * found["cpu_seconds_per_step_environments"]
    asleep = busy_cores < min(at_once, cores) / 4
    if asleep and at_once < found["simulators"]:
        return "The environments mostly wait. Set env.processes=true, so that they wait together."
    if asleep:
        return "The environments mostly wait. Raise actors.envs if cores are idle."
    if actors < cores:
        return f"Cores are spare. Raise actors.count, by {cores - actors} for each learner."
    if found["inference_alone"] < found["environments_alone"] and not found.get("acts_centrally"):
        return "Inference takes longest. Raise actors.envs, or set actors.device=gpu."
    return "The environments fill the cores. Make them one VectorEnv, or add hosts (ray.address)."


def _for_the_learner(found: dict[str, Any], config: Config, device: str) -> str:
    if found.get("allreduce_share", 0) > 0.3:
        return "Allreduce takes much of it. Raise learner.batch_size, or set learner.compression."
    if found["publishing"] > 0.1:
        return "Sending weights takes much of it. Raise learner.publish_every."
    if device.startswith("GPU") and config.learner.precision == "float32":
        return "Set learner.precision=float16, or add learners with horovodrun."
    passes = "replay.ratio" if config.uses_replay else "learner.epochs"
    fewer = f" or {passes}" if config.uses_replay or config.learner.epochs > 1 else ""
    return f"Add a GPU or learners, or lower network.core_size{fewer}."
