"""The settings of the simulator, its inputs, rewards and tasks."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Any

from r2d2.config.fields import setting

FORMAT = 4  # Of what a run stores. docs/formats.md has the differences.

_ATARI = re.compile(r"ale_py:|ALE/|\w+NoFrameskip-v[04]$")
# The weights were made for these.
_INPUTS: dict[str, Any] = {"resume": "fixed", "inherit": "always", "traced": True}
_PROBLEM: dict[str, Any] = {"scored": True, "problem": True}
_REWARDS: dict[str, Any] = {"inherit": "same_env", "traced": True}


@dataclass(frozen=True)
class EnvSettings:
    id: str = setting(
        "",
        "A Gymnasium id, `module:Name-v0`, or a class or function as `file.py:name`.",
        imports=True,
        **_PROBLEM,
    )
    kwargs: dict = setting({}, "Keyword arguments for the environment.", private=True, **_PROBLEM)
    wrappers: list = setting(
        [],
        "Wrappers, innermost first: `module:Class`, or `{module:Class: {arguments}}`.",
        private=True,
        **_PROBLEM,
    )
    native: bool = setting(
        False,
        "If the id is registered with a vector entry point, use that instead of single "
        "environments. It cannot be combined with env.wrappers.",
    )
    processes: bool | None = setting(
        None,
        "Run each simulator in its own process, like SB3's SubprocVecEnv. null does so if a "
        "short test finds that they are slow or share state.",
    )
    threads: bool = setting(
        False, "One thread per simulator, for those that mostly wait and share no global state."
    )
    start_timeout: float | None = setting(
        600.0, "Seconds allowed to build an environment; null is no limit.", above=0
    )
    reset_timeout: float | None = setting(
        300.0, "Seconds allowed for a reset; null is no limit.", above=0
    )
    step_timeout: float | None = setting(
        120.0, "Seconds allowed for a step; null is no limit.", above=0
    )
    max_failures: int = setting(
        8, "End the run when an environment, actor or learner fails this often in a row.", least=1
    )
    time_limit: int | None = setting(
        None, "Truncate episodes after this many steps; null adds no limit.", least=1, scored=True
    )
    action_repeat: int = setting(
        1,
        "Repeat each action for this many steps (frame skip), and sum the rewards.",
        least=1,
        inherit="same_env",
        **_PROBLEM,
    )
    observation_keys: list[str] = setting(
        [], "Keys of a Dict observation to keep; empty is all.", resume="fixed", inherit="same_env"
    )
    critic_keys: list[str] = setting(
        [],
        "Observation keys that the critic sees and the policy does not (asymmetric actor-critic).",
        resume="fixed",
        inherit="same_env",
        traced=True,
    )
    max_items: int = setting(
        16, "Most items in a Sequence, or nodes in a Graph.", least=1, most=10_000, inherit="always"
    )
    max_edges: int | None = setting(
        None,
        "Most edges in a Graph; null is 8 for each node that it may have.",
        least=1,
        most=1_000_000,
        inherit="always",
    )
    item_scores: bool = setting(
        True,
        "With one Discrete action, score action i from item i of each Sequence or Graph too.",
        resume="fixed",
        inherit="always",
        traced=True,
    )
    picks: str | None = setting(
        None,
        "The Sequence or Graph whose item i is action i. Actions are then scored from their items "
        "alone, so the policy runs on any number of them.",
        resume="fixed",
        inherit="same_env",
        traced=True,
    )
    max_choices: int = setting(
        256,
        "An integer Box action with more values than this is treated as continuous, then rounded.",
        least=0,
        most=65_536,
        inherit="same_env",
    )
    max_players: int = setting(
        32, "Most players at once in a game without `possible_agents`.", least=1, most=10_000
    )
    mask_key: str | None = setting(
        "action_mask",
        "Key of the action mask in the observation or `info`; null ignores masks.",
        scored=True,
        inherit="same_env",
    )
    text_bytes: int = setting(
        128, "Most bytes in a MiniGrid mission text.", least=1, most=65_536, inherit="always"
    )
    frame_stack: int | None = setting(
        None,
        "Observations to stack, like SB3's VecFrameStack; null is 4 on Atari, else 1.",
        least=1,
        most=128,
        **_INPUTS,
    )
    frame_size: int = setting(
        84, "Height and width of an Atari game's frames, in pixels.", least=12, most=210, **_INPUTS
    )
    terminal_on_life_loss: bool = setting(
        False,
        "On Atari, a value counts no reward beyond a lost life. The episode and its score go on.",
        resume="replay",
    )
    normalize_observations: bool = setting(
        True, "Standardize vector observations by running statistics (SB3's norm_obs).", **_INPUTS
    )
    normalize_images: bool = setting(
        True,
        "Subtract each pixel's running mean and rescale, so that what moves stands out.",
        **_INPUTS,
    )
    normalize_rewards: bool = setting(
        True,
        "Divide rewards by the running root mean square of the nonzero ones.",
        resume="fixed",
        **_REWARDS,
    )
    reward_scale: float = setting(
        1.0,
        "Multiplies rewards for learning, before reward_clip. Without clipping, "
        "normalize_rewards cancels it.",
        above=0,
        **_REWARDS,
    )
    reward_clip: float | None = setting(
        None, "Clip rewards to ± this after reward_scale; null does not clip.", above=0, **_REWARDS
    )
    reward_smoothing: int = setting(
        1,
        "For learning, pay each reward in equal parts over this many steps, starting with its "
        "own; 1 is off.",
        least=1,
        most=1000,
        resume="replay",
        traced=True,
    )
    tasks: dict = setting(
        {},
        "Tasks for multi-task training, as `name: {id, kwargs, weight, score}`; each is optional.",
        **_PROBLEM,
    )
    curriculum: str = setting(
        "none",
        "How tasks are picked: by weight (none), in order (ladder) or by learning progress.",
        choices=("none", "ladder", "progress"),
    )
    ladder_score: float | None = setting(
        None,
        "Mean return at which the ladder curriculum moves on from a task that has no `score` of "
        "its own; null moves on when the return stops improving.",
    )
    ladder_keep: float = setting(
        0.25,
        "Fraction of steps that the ladder curriculum spends on tasks already passed, so that "
        "they are not forgotten.",
        least=0,
        most=0.9,
    )
    controls: dict = setting(
        {},
        "Values or schedules passed to the environment as `reset(options=…)`.",
        scored=True,
        private=True,
    )
    host_variables: list[str] = setting(
        [],
        "Names of `${NAME}` environment variables that do not affect the task, such as a port "
        "number. A resume does not count a new value as a changed simulator.",
        resume="unrelated",
    )
    # config/stored.py sets these two, so that an earlier release's run goes on as it began.
    format: int = setting(
        FORMAT, "The format whose rules read the spaces.", internal=True, **_INPUTS
    )
    exempt: list[str] = setting(
        [],
        "Checks that the run began without.",
        internal=True,
        choices=("masks", "more_masks", "wrappers", "contract"),
    )

    @property
    def strict(self) -> bool:
        """False for a run that began in format 3 or before. docs/formats.md says what it keeps."""
        return "contract" not in self.exempt

    @property
    def names_atari(self) -> bool:
        """Whether every task's id is one of ALE's. It imports nothing."""
        return all(_ATARI.match(task.id) for task in self.of_each_task())

    @property
    def places_itself(self) -> bool:
        """Whether a trial decides where its simulators run."""
        return self.processes is None and not self.threads

    @property
    def seeks_masks(self) -> bool:
        """Whether masks from a method, from `step` alone or under other names are looked for."""
        return self.mask_key is not None and "masks" not in self.exempt

    @property
    def seeks_more_masks(self) -> bool:
        """The same in games and vector forms, and for other names that only `step` gives."""
        return self.seeks_masks and "more_masks" not in self.exempt

    def of_each_task(self) -> list["EnvSettings"]:
        """Without tasks, itself. A task with another id does not take env.kwargs."""
        found = []
        for task in self.tasks.values():
            own = task.get("id", self.id)
            kwargs = (self.kwargs if own == self.id else {}) | task.get("kwargs", {})
            found.append(dataclasses.replace(self, id=own, kwargs=kwargs, tasks={}))
        return found or [self]
