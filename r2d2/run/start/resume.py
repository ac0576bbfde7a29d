"""What a resumed run takes from its checkpoint, and which changes that state cannot take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from r2d2.config.fields import Setting
from r2d2.config.schema import schema
from r2d2.config.settings import Config
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError
from r2d2.loop.progress import limit_reached
from r2d2.policy.policy_set import PolicySet, under
from r2d2.run.start.changes import changes, new_problem_by, rescored_by
from r2d2.scoring.standing import confirmed_score, without_scores
from r2d2.storage import checkpoints, trees


class Origin(NamedTuple):
    """Where a process takes up its run. Every rank has the same."""

    folder: Path = Path()
    start: int = 0  # How often the run has started before.
    progress: dict[str, Any] | None = None
    ranks: tuple[dict[str, Any] | None, ...] = ()
    replay_shrinks: bool = False
    samplers: dict[str, Any] | None = None
    root: Path = Path()  # The folder as this process reaches it.
    sets_replay_aside: bool = False  # It is of another problem.

    @classmethod
    def of(
        cls, folder: Path, start: int, checkpoint: checkpoints.Checkpoint | None, config: Config
    ) -> "Origin":
        if checkpoint is None:
            return cls(folder, start)
        shrinks = (
            config.replay.capacity < checkpoints.stored_settings(checkpoint)["replay"]["capacity"]
        )
        files = checkpoint.files
        samplers = trees.from_files("coaches", files) if "coaches.json" in files else None
        progress = resumed_progress(checkpoint, config)
        origin = cls(folder, start, progress, tuple(_ranks(checkpoint)), shrinks, samplers)
        return origin._replace(sets_replay_aside=bool(outdates_replay(checkpoint, config)))


def outdates_replay(checkpoint: checkpoints.Checkpoint, config: Config) -> list[str]:
    """The changes for which the resume does not train on the checkpoint's replay."""
    if config.replay.carry_over or not _reads_replay(checkpoint, config):
        return []
    return new_problem_by(checkpoint, config)


def _reads_replay(checkpoint: checkpoints.Checkpoint, config: Config) -> bool:
    saved = any(state and state["replay"] for state in _ranks(checkpoint))
    return config.uses_replay and config.replay.save and saved


def is_fixed(setting: Setting, replayed: bool, values: Sequence[Any] = ()) -> bool:
    """Whether a resume refuses to change the setting among these values."""
    fixed = {"fixed": True, "replay": replayed, "nonzero": 0 in values}
    return fixed.get(setting.rules.get("resume", ""), False)


def resumed_progress(checkpoint: checkpoints.Checkpoint, config: Config) -> dict[str, Any]:
    stored = checkpoint.progress
    return without_scores(stored) if rescored_by(checkpoint, config) else stored


def check_settings(checkpoint: checkpoints.Checkpoint, config: Config, whole: bool) -> None:
    """A `whole` config may be that of another experiment, given this run's folder by mistake."""
    replayed = _reads_replay(checkpoint, config) and not outdates_replay(checkpoint, config)
    problems, known = [], schema(type(config.agent))
    foreign = ["env.id", "seed"][: 1 + bool(finished_by(checkpoint, config))] * whole
    for key, (old, new) in changes(checkpoint, config).items():
        if key in foreign:
            problems.append(
                f"The folder holds a run with {key}={old}, not {new}. Choose another --run-dir or, "
                f"to change that run, give {key} to --resume."
            )
        problem = f"{key} cannot change on a resume: the checkpoint has {old}, not {new}. Leave it,"
        if is_fixed(known[key], replayed=False, values=(old, new)):
            problems.append(f"{problem} or start a new run.")
        elif is_fixed(known[key], replayed):
            problems.append(f"{problem} or refill replay with replay.save=false.")
    causes = rescored_by(checkpoint, config) if whole and finished_by(checkpoint, config) else []
    if causes and not problems:
        problems.append(
            f"The folder holds a finished run that differs in {' and '.join(causes)}, so its score "
            "is of another problem. Choose another --run-dir."
        )
    if problems:
        raise InputError("\n".join(problems))


def finished_by(checkpoint: checkpoints.Checkpoint, config: Config) -> str | None:
    """The limit that the run has reached already, if any."""
    progress = resumed_progress(checkpoint, config)
    return limit_reached(config.stop, progress | {"score": confirmed_score(progress)})


def check_spaces(checkpoint: checkpoints.Checkpoint, config: Config, env: EnvSpec) -> None:
    def shapes(spec: EnvSpec) -> str:
        return spec.outline() + f", tasks {list(spec.tasks)}" * bool(spec.tasks)

    stored = policy_in(checkpoint, env.policy)[1]
    if shapes(stored) != shapes(env):
        changed = [key for key in changes(checkpoint, config) if key.startswith("env.")]
        raise InputError(
            f"{' and '.join(changed) or 'The environment'} cannot change like this on a resume: "
            f"the checkpoint has {shapes(stored)}, not {shapes(env)}. Undo it, or start a new run."
        )


def policy_in(checkpoint: checkpoints.Checkpoint, policy: str) -> tuple[Arrays, EnvSpec]:
    """The variables and spaces of the one with this name, or of the only one."""
    graph = PolicySet.from_files(checkpoint.files)
    if len(graph.members) == 1:
        return checkpoint.arrays, graph.env
    if policy not in graph.members:
        raise InputError(
            f"That run has the policies {', '.join(graph.members)}, and no {policy or 'single one'}"
            ". Use its names in players.policies."
        )
    return under(policy, len(graph.members), checkpoint.arrays), graph.members[policy].env


def _ranks(checkpoint: checkpoints.Checkpoint) -> list[dict[str, Any] | None]:
    return trees.from_files("ranks", checkpoint.files)
