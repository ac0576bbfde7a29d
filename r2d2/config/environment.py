"""The settings of the simulator, its inputs, rewards and tasks."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from r2d2.config.fields import setting

FORMAT = 3  # Of what a run stores. docs/formats.md has the differences.

# The weights were made for these.
_INPUTS: dict[str, Any] = {"resume": "fixed", "inherit": "always", "traced": True}
_REWARDS: dict[str, Any] = {"inherit": "same_env", "traced": True}


@dataclass(frozen=True)
class EnvSettings:
    id: str = setting(
        "",
        "A Gymnasium id, `module:Name-v0`, or a class or function as `file.py:name`.",
        imports=True,
        scored=True,
    )
    kwargs: dict = setting({}, "Keyword arguments for the environment.", scored=True, private=True)
    wrappers: list = setting(
        [],
        "Wrappers, innermost first: `module:Class`, or `{module:Class: {arguments}}`.",
        scored=True,
        private=True,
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
    time_limit: int | None = setting(
        None, "Truncate episodes after this many steps.", least=1, scored=True
    )
    action_repeat: int = setting(
        1,
        "Simulator steps for each action; rewards add up.",
        least=1,
        scored=True,
        inherit="same_env",
    )
    observation_keys: list[str] = setting(
        [], "Parts of a Dict observation to keep; empty is all.", resume="fixed", inherit="same_env"
    )
    critic_keys: list[str] = setting(
        [],
        "Parts of the observation that only value estimates read.",
        resume="fixed",
        inherit="same_env",
        traced=True,
    )
    max_items: int = setting(
        16, "Items that a Sequence space is padded to.", least=1, most=10_000, inherit="always"
    )
    max_choices: int = setting(
        256,
        "An integer Box action with more values than this is learned as a number, and rounded.",
        least=0,
        most=65_536,
        inherit="same_env",
        before=65_536,
    )
    max_players: int = setting(
        32, "Players at once, in a game that has no `possible_agents`.", least=1, most=10_000
    )
    mask_key: str | None = setting(
        "action_mask",
        "Where the observation or `info` has an action mask; null ignores masks.",
        scored=True,
        inherit="same_env",
    )
    text_bytes: int = setting(
        128, "Room for a text whose space states no length.", least=1, most=65_536, inherit="always"
    )
    frame_stack: int | None = setting(
        None,
        "Observations that the network sees at once; null is 4 on Atari, else 1.",
        least=1,
        most=128,
        **_INPUTS,
    )
    normalize_observations: bool = setting(
        True, "Standardize vectors by running statistics.", **_INPUTS
    )
    normalize_images: bool = setting(
        True,
        "Subtract each pixel's running mean and rescale, so that what moves stands out.",
        before=False,
        **_INPUTS,
    )
    normalize_rewards: bool = setting(
        True,
        "Divide rewards by the typical size of those that are not 0.",
        before=False,
        resume="fixed",
        **_REWARDS,
    )
    reward_scale: float = setting(1.0, "Multiplies rewards for learning.", above=0, **_REWARDS)
    reward_clip: float | None = setting(
        None, "Limits scaled rewards to ± this.", above=0, **_REWARDS
    )
    reward_smoothing: int = setting(
        1,
        "Spread each reward evenly over this many steps.",
        least=1,
        most=1000,
        resume="replay",
        traced=True,
    )
    tasks: dict = setting(
        {},
        "Tasks for one policy, by name: `{id, kwargs, weight, score}`, each optional.",
        scored=True,
    )
    curriculum: str = setting(
        "none", "How the tasks' shares change.", choices=("none", "ladder", "progress")
    )
    ladder_score: float | None = setting(
        None, "The return that passes a task without a `score`; null is where it stops rising."
    )
    ladder_keep: float = setting(0.25, "The share of steps for tasks passed.", least=0, most=0.9)
    controls: dict = setting(
        {},
        "Values or schedules, for the environment's `reset(options=…)`.",
        scored=True,
        private=True,
    )
    # config/stored.py sets these two, so that an earlier release's run goes on as it began.
    format: int = setting(
        FORMAT, "The format whose rules read the spaces.", internal=True, **_INPUTS
    )
    exempt: list[str] = setting(
        [],
        "Checks that the run began without.",
        internal=True,
        choices=("masks", "more_masks", "wrappers"),
    )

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
