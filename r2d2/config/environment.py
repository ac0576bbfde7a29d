"""The settings of the simulator, its inputs, rewards and tasks."""

import dataclasses
from dataclasses import dataclass

from r2d2.config.fields import setting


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
