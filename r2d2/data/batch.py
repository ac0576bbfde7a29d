"""What an agent sees of its data: time-major tensors on the training device."""

from typing import Any, NamedTuple

Tensor = Any  # A tf.Tensor. This module leaves TensorFlow unloaded.
Tensors = dict[str, Tensor]


class Steps(NamedTuple):
    """Consecutive rows. Each tensor is `[time, batch, ...]`."""

    observation: Tensors  # By field name. Frames are stacked on a new last axis, oldest first.
    previous_action: Tensors  # Zeros on a first row.
    reward: Tensor  # Scaled and clipped. It came with the observation.
    first: Tensor
    last: Tensor
    terminal: Tensor
    valid: Tensor
    mask: Tensor  # bool[time, batch, choices, options], or None without discrete actions.
    action: Tensors  # "discrete" and "continuous", as far as the space has them.
    extras: Tensors  # What `Agent.act` recorded. Zeros in episode files.
    context: Tensors = {}  # noqa: RUF012  What `Agent.context` gave the episode. Zeros there too.
    signals: Tensors = {}  # noqa: RUF012  They came with the observation. Zeros there too.


class Batch(NamedTuple):
    burn_in: Steps | None
    sequence: Steps  # T trained rows, and one more to bootstrap from.
    state: Tensor  # float32[batch, state_size], from before the burn-in.
    # The T transitions, from row t of `sequence` to row t + 1. Each is float32[T, batch].
    trained: Tensor  # 1 on a real step; 0 on padding and on an episode's last row.
    reward: Tensor
    continues: Tensor  # 0 on a terminal step, which a lost life may be. Truncation leaves it 1.
    targets: Any = None  # From `Agent.targets`.
    bonuses: Tensors = {}  # noqa: RUF012  What each term has added to `reward`.
    # float32[batch]. With it as a weight, a sum over all batches has each step of the run once.
    once: Tensor = 1.0
    fresh: Tensor = 1.0  # float32[batch]. 0 for a segment from replay or from a dataset.


def task_t(batch: Batch) -> Tensor:
    """`float32[T, batch]`: the index of each transition's task."""
    return batch.sequence.context["task"][:-1]


def pursued_t(batch: Batch) -> Tensor:
    """`float32[T, batch]`: 0 where the goal was relabelled, and 1 elsewhere.

    Such a step's later actions were meant for another goal, so no return may follow them.
    """
    hindsight = batch.sequence.context.get("hindsight")
    return batch.continues * 0 + 1 if hindsight is None else 1 - hindsight[:-1]


class Noise(NamedTuple):
    """All of a policy step's randomness, so that the step is a pure function. Zeros are greedy."""

    gumbel: Tensor  # float32[batch, choices, options]
    normal: Tensor  # float32[batch, continuous]
    uniform: Tensor  # float32[batch], in [0, 1)


class Stream(NamedTuple):
    """What an agent knows of each stream as it acts. Each tensor is `[batch, ...]`."""

    first: Tensor
    context: Tensors  # From `Agent.context`.
    state: Tensors  # As `Agent.acting_state` declares. Zeros on a first row.


class Loss(NamedTuple):
    """The learner masks each part, and averages it over the trained steps of all ranks."""

    per_step: Tensor  # float32[T, batch]
    error: Tensor  # float32[T, batch]. Its size sets the segments' priorities.
    metrics: Tensors  # Each float32[T, batch], or a scalar.
    log_ratio: Tensor = None  # float32[T, batch], of policy to behaviour, for filter.max_kl.
    value_moments: Any = None  # For a value head whose units follow its targets.
