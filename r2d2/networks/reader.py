"""Gives a network its inputs by name: converted, scaled and, where asked, normalized."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Batch, Steps, Tensor, task_t
from r2d2.data.spec import EnvSpec, Field, Leaf, dotted
from r2d2.errors import nearest
from r2d2.networks.gains import Gains
from r2d2.networks.inputs import as_image, as_vector, flatten, in_bits, rows_of
from r2d2.networks.normalizer import (
    ImageNormalizer,
    Moments,
    Normalizer,
    RewardNormalizer,
    TaskNormalizer,
)

REWARDS, TASK_REWARDS = "reward_normalizer", "task_reward_normalizer"
GAINS = "gains"
_JOINED = "normalizer"  # Only an observation that is a single array also has one of this name.
_MOST_APART = 8  # With more vectors than this, they share a normalizer. Each costs compile time.
_LOG_RANGE = 100.0  # Times the mean, either way.
_AXES = {"s": "frames", "c": "channels", "h": "height", "w": "width"}


class Inputs(dict[str, Tensor]):
    whole: tuple[list[str], Tensor] = [], None  # Some of them, and what they were split from.
    logs: dict[str, list[Tensor]]  # For each set that is scored: of what cannot be negative.

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self.logs = {}

    def side_by_side(self, names: list[str]) -> Tensor:
        return self.whole[1] if names == self.whole[0] else tf.concat([self[x] for x in names], -1)

    def put(self, names: list[str], whole: Tensor) -> None:
        """The inverse of `side_by_side`."""
        pieces = tf.split(whole, [self[name].shape[-1] for name in names], -1)
        self.update(zip(names, pieces, strict=True))
        self.whole = names, whole

    def __missing__(self, name: str) -> Tensor:
        raise KeyError(f"no input {name!r} among {', '.join(self)}. {nearest(str(name), self)}")


class Reader:
    """An input is `float32[rows, features]`, or else an image or a set.

    An image is `[rows, height, width, channels]`. A set is `[rows, items, features]` with zeros
    for padding, beside its flags. It is of the newest frame alone, as places in a set mean nothing
    from one step to the next.
    """

    def __init__(
        self, settings: EnvSettings, env: EnvSpec, convolve: bool, gains_from: int | None
    ) -> None:
        self.leaves = env.observations
        self.images = [leaf for leaf in self.leaves if leaf.is_image and convolve]
        self._scored = [leaf.sequence for leaf in self.leaves if leaf.scored]
        self.normalizers: dict[str, Normalizer] = {}  # By the name of the network's part.
        wanted = {True: settings.normalize_images, False: settings.normalize_observations}
        self._normalized = [x for x in self.leaves if x.kind == "box" and wanted[x in self.images]]
        self._normalized = [x for x in self._normalized if x.graph != "edge_links"]
        self._unitless = settings.format > 1
        if self._unitless:  # Flags have no units, and a rare one would become huge.
            self._normalized = [x for x in self._normalized if x in self.images or not x.is_flags]
        if settings.format > 2:  # That holds for a picture of flags too.
            self._normalized = [x for x in self._normalized if not x.is_flags]
        flat = [x for x in self._normalized if self._is_vector(x) and not x.critic]
        wide = gains_from and sum(leaf.size for leaf in flat) >= gains_from
        self.gains = Gains() if wide else None
        self._gained = [leaf.input_name for leaf in flat]
        self._joined = flat if settings.format > 2 and len(flat) > _MOST_APART else []
        self._normalized = [x for x in self._normalized if x not in self._joined]
        if settings.normalize_rewards:
            self.normalizers[REWARDS] = RewardNormalizer()
        if settings.normalize_rewards and env.tasks:
            self.normalizers[TASK_REWARDS] = TaskNormalizer(len(env.tasks))

    def __call__(self, steps: Steps) -> Inputs:
        parts: dict[str, list[Tensor]] = {}
        inputs, joined = Inputs(), {}
        if self._joined:
            whole, sizes = self._standardized_together(steps), [x.size for x in self._joined]
            inputs.whole = [leaf.input_name for leaf in self._joined], whole
            pieces = tf.split(whole, [n * whole.shape[-1] // sum(sizes) for n in sizes], -1)
            joined = dict(zip(self._joined, pieces, strict=True))
        for leaf in self.leaves:
            x = joined[leaf] if leaf in joined else self.raw(steps, leaf)
            if leaf in self._normalized:
                if leaf.sequence in self._scored and max(leaf.low) >= 0:
                    inputs.logs.setdefault(leaf.input_name, []).append(self._logs(leaf, x))
                x = tf.reshape(self._normalizer(leaf, x)(flatten(x)), [-1, *x.shape[1:]])
            if leaf.kind == "present":
                x = self._present(steps, leaf)
            elif leaf.sequence is not None:
                x = tf.reshape(x, [-1, leaf.shape[0], x.shape[-1]])
                x *= self._present(steps, leaf)[..., None]
            parts.setdefault(leaf.input_name, []).append(x)
        inputs.update({name: tf.concat(values, -1) for name, values in parts.items()})
        if self.gains:
            inputs.put(self._gained, self.gains(inputs.side_by_side(self._gained)))
        return inputs

    @property
    def parts(self) -> dict[str, Any]:
        return self.normalizers | ({GAINS: self.gains} if self.gains else {})

    def vectors(self, inputs: dict[str, Tensor], critic: bool = False) -> list[Tensor]:
        """The inputs that are neither images nor sets. Only a `critic` gets its own too."""
        flat = filter(self._is_vector, self.leaves)
        return [inputs[x.input_name] for x in flat if critic or not x.critic]

    def standardized(self, steps: Steps) -> list[Tensor]:
        """The policy's vectors that have running statistics, in deviations from their mean."""
        raw = {
            x: self.raw(steps, x) for x in self._normalized if self._is_vector(x) and not x.critic
        }
        apart = [self._normalizer(leaf, x)(flatten(x)) for leaf, x in raw.items()]
        return apart + ([self._standardized_together(steps)] if self._joined else [])

    def describe(self) -> str:
        """How each input is read, for the user."""
        names: dict[str, list[str]] = {}
        for leaf in (leaf for leaf in self.leaves if leaf.kind != "present"):
            how = {"discrete": "one-hot", "text": "text"}.get(leaf.kind, "a vector")
            if leaf in self.images:
                sizes = zip(leaf.picture_axes, leaf.shape, strict=True)
                how = f"a picture ({', '.join(f'{_AXES[axis]} {size}' for axis, size in sizes)})"
            if leaf.graph:
                how = f"a graph's {leaf.graph.replace('_', ' ')}"
            elif leaf.sequence is not None:
                how = f"a set, each item {how}"
            notes = {
                "bit by bit": in_bits(leaf),
                "standardized": leaf in self._normalized + self._joined,
            }
            notes["for the critic alone"] = leaf.critic
            notes["scoring action i from item i"] = leaf.sequence in self._scored
            about = Field(leaf.shape, leaf.dtype).describe()
            text = ", ".join([f"{about} as {how}", *filter(notes.get, notes)])
            names.setdefault(text, []).append(leaf.name("observation"))
        for own in (own for own in names.values() if len(own) > _MOST_APART):
            own[:] = [f"{own[0]} and {len(own) - 1} more"]
        return "\n".join(f"Reading {name}: {text}." for text, own in names.items() for name in own)

    def reward(self, scaled: Tensor) -> Tensor:
        """In the units that are learned in."""
        return self.normalizers[REWARDS].call(scaled) if REWARDS in self.normalizers else scaled

    def learned_reward(self, batch: Batch) -> Tensor:
        """Each task has its own unit. The policy, which is not told the task, sees one for all."""
        if TASK_REWARDS not in self.normalizers:
            return self.reward(batch.reward)
        return self.normalizers[TASK_REWARDS].in_units(batch.reward, task_t(batch))

    @property
    def reward_unit(self) -> Tensor:
        """For showing values. Tasks have none in common."""
        own = self.normalizers
        return own[REWARDS].unit if REWARDS in own and TASK_REWARDS not in own else 1.0

    def raw(self, steps: Steps, leaf: Leaf) -> Tensor:
        """Before it is normalized. Each item of a set is a row."""
        x = rows_of(steps.observation[leaf.name("observation")])
        if leaf.sequence is not None:
            return as_vector(leaf.item, rows_of(x[..., -1:]))
        return as_image(leaf, x) if leaf in self.images else as_vector(leaf, x)

    def moments(self, steps: Steps) -> dict[str, Moments]:
        """What each normalizer needs to take in these rows."""
        valid, found = tf.cast(rows_of(steps.valid), tf.float32), {}
        for leaf in self._normalized:
            weight = valid if leaf.sequence is None else valid[:, None] * self._present(steps, leaf)
            name = leaf.name("normalizer")
            found[name] = self.normalizers[name].moments(self.raw(steps, leaf), weight)
        if self._joined:
            found[_JOINED] = self.normalizers[_JOINED].moments(self._together(steps), valid)
        if REWARDS in self.normalizers:
            paid = valid * tf.cast(rows_of(steps.reward) != 0, tf.float32)
            found[REWARDS] = self.normalizers[REWARDS].moments(steps.reward, paid)
        if TASK_REWARDS in self.normalizers:
            reward, task = rows_of(steps.reward), rows_of(steps.context["task"])
            found[TASK_REWARDS] = self.normalizers[TASK_REWARDS].task_moments(reward, paid, task)
        return found

    def prime(self, steps: Steps, total: Callable[[Any], Any]) -> None:
        """Starts the normalizers that have seen nothing. `total` sums a nest over the ranks.

        The mean comes first: the variance of 30,000 ± 1 would be lost in the squares of its values.
        """
        new = {
            k: x for k, x in self.normalizers.items() if x.trainable and not x.count.numpy().any()
        }
        for name, (rows, deviation, _) in total(self.moments(steps)).items() if new else []:
            if name in new and _finite(deviation):
                new[name].mean.assign(deviation / tf.maximum(rows, 1.0))
        for name, moments in total(self.moments(steps)).items() if new else []:
            if name in new and _finite(moments.square):  # Or else the update is skipped too.
                new[name].update(moments)

    def _is_vector(self, leaf: Leaf) -> bool:
        return leaf not in self.images and leaf.sequence is None

    def _together(self, steps: Steps) -> Tensor:
        """With as few ops for each leaf as can be."""
        parts = []
        for leaf in self._joined:
            x = tf.cast(steps.observation[leaf.name("observation")], tf.float32)
            shape = [x.shape[0], -1, leaf.size, x.shape[-1]]
            parts.append(x if len(leaf.shape) == 1 else tf.reshape(x, shape))
        return flatten(rows_of(tf.concat(parts, 2)))

    def _standardized_together(self, steps: Steps) -> Tensor:
        x = self._together(steps)
        if _JOINED not in self.normalizers:
            self.normalizers[_JOINED] = Normalizer(x.shape[-1], unitless=True)
        return self.normalizers[_JOINED](x)

    def _logs(self, leaf: Leaf, x: Tensor) -> Tensor:
        """Rules that rank items are mostly ratios and products, which logarithms make linear."""
        mean = tf.maximum(self._normalizer(leaf, x).mean.value, 1e-30)
        positive = np.flatnonzero(leaf.item.bounds()[0] >= 0)
        logs = tf.math.log(tf.clip_by_value(x / mean, 1 / _LOG_RANGE, _LOG_RANGE))
        return tf.reshape(tf.gather(logs, positive, axis=1), [-1, leaf.shape[0], len(positive)])

    def _present(self, steps: Steps, leaf: Leaf) -> Tensor:
        name = dotted(("observation", *(leaf.sequence or ()), "present"))
        return rows_of(steps.observation[name])[..., -1]

    def _normalizer(self, leaf: Leaf, x: Tensor) -> Normalizer:
        name, kind = leaf.name("normalizer"), ImageNormalizer if leaf in self.images else Normalizer
        if name not in self.normalizers:
            self.normalizers[name] = kind(flatten(x).shape[-1], unitless=self._unitless)
        return self.normalizers[name]


def _finite(x: Tensor) -> bool:
    return bool(tf.reduce_all(tf.math.is_finite(x)))
