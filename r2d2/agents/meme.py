"""R2D2 with a family of policies, from one that exploits to far-sighted explorers.

After Agent57 (Badia et al. 2020) and MEME (Kapturowski et al. 2022). Policy 0 is the exploiter.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from r2d2 import seeds
from r2d2.agents.agent import Loss
from r2d2.agents.bandit import Bandit
from r2d2.agents.r2d2 import R2D2
from r2d2.config.off_policy import MemeSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Steps, Stream, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.losses.returns import n_step_returns
from r2d2.losses.statistics import explained_variance
from r2d2.networks import choices
from r2d2.networks.value_head import PopArt

# The bonus's weight over the task's, for the last explorers and the first. The range is wide, as
# the only rewards seen so far may be small costs, which normalization makes large.
_BALANCES = 10.0, 0.1
_RARE = 10.0  # The bonus at which hope for an untried action weighs as much as a real step.


class Meme(R2D2):
    Settings = MemeSettings

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        self._count = count = settings.policies
        super().__init__(config, env, settings)
        self.sampler = Bandit(count, settings.even_share, seeds.derive(config.seed, "bandit"))
        # Explorers come in pairs of one balance: a near-sighted one and a far-sighted one.
        pairs = np.geomspace(*_BALANCES, count // 2)[::-1].repeat(2)[1 - count :]
        balance = np.array([0, *pairs], np.float32)
        far = np.tile([False, True], count // 2)[1 - count :]
        self._reach = np.array([1, *np.where(far, settings.farthest, settings.nearest)], np.float32)
        self._far = np.array([0, *far], np.float32)
        self._bonus, self._task = balance / (1 + balance), 1 / (1 + balance)
        if isinstance(self.value_head, PopArt):  # Each policy's values have their own units.
            networks = self.model, self.target
            self.value_head = PopArt(
                *(network.last_layer("value") for network in networks),
                differences=[x for network in networks for x in network.last_layers("advantage")],
                shares=self._task.tolist(),
                least=0.1,  # Or the exploiter of a sparse reward would hardly train the torso.
            )

    def heads(self) -> dict[str, int]:
        return {name: self._count * size for name, size in super().heads().items()}

    def context(self, envs: int) -> Arrays:
        return super().context(envs) | {"policy": self.sampler.draw(envs)}

    def eval_context(self) -> dict[str, Any]:
        return super().eval_context() | {"policy": 0}

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        chosen = stream.context["policy"][:, None] == np.arange(self._count, dtype=np.float32)
        flags = tf.cast(chosen, tf.float32)[..., None]
        own = {name: tf.reduce_sum(x * flags, -2) for name, x in self._family(outputs).items()}
        # Where values cannot tell actions apart, a greedy policy would go in circles. A far-sighted
        # one must keep to a long path, and has its hope instead.
        heat = self.settings.temperature * (0.5 + 0.5 * np.sign(self._bonus) - self._far)
        jitter = tf.reshape(noise.gumbel, [-1, own["advantage"].shape[-1]])
        own["advantage"] += tf.reduce_sum(flags * heat[:, None], -2) * jitter
        return super().step(own, mask, noise, stream)

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        exploiter = {name: x[:, 0] for name, x in self._family(outputs).items()}
        return super().inspect(exploiter, mask, action, steps)

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        """Every policy learns from every sequence, as if the batch had a copy for each."""
        steps, settings = batch.sequence, self.settings
        mask = steps.mask[:, :, None] if steps.mask.shape.rank > 2 else steps.mask
        q = self._values(self.model, self._family(self.model.unroll(steps, prepared)[0]), mask)
        later = self._values(self.target, self._family(batch.targets), mask)
        action = steps.action["discrete"][:, :, None]
        taken, best = q.of(action), q.best()

        # Another policy may have acted. A trace fades by how much this one regrets the action.
        spread = tf.math.reduce_std(taken, [0, 1]) + 1e-6
        regret_t = tf.stop_gradient((q.of(best) - taken) / spread)[1:]
        decay_t = self.trace_decay(batch)[..., None] * tf.exp(-regret_t / settings.tolerance)
        bonus_t = batch.bonuses.get("curiosity", tf.zeros_like(batch.reward))[..., None]
        reward_t = self._task * (batch.reward[..., None] - bonus_t) + self._bonus * bonus_t
        discount_t = batch.continues[..., None] * tf.maximum(
            1 - (1 - settings.discount) / self._reach, 0.0
        )

        def side_by_side(x: Tensor) -> Tensor:
            return choices.reshaped(x + np.zeros(self._count, np.float32), 2, [-1])

        head, trained_t = self.value_head, batch.trained[..., None]
        # Advantage learning (Bellemare et al. 2016). A wasted step costs too little to be seen.
        lost = later.of(later.best()) - later.of(action)
        reward_t -= settings.widening * (1 - self._far) * lost[:-1] * head.deviation_t(batch)
        parts = head.value(later.of(best)[1:]), reward_t, discount_t, trained_t, decay_t
        *parts_t, decay_t = map(side_by_side, parts)
        returns_t = n_step_returns(*parts_t, n=settings.n_steps, trace_decay=decay_t)  # type: ignore[misc]
        returns_t = tf.reshape(returns_t, [returns_t.shape[0], -1, self._count])
        error_t, value_t = trained_t * (head.output(returns_t) - taken[:-1]), head.value(taken[:-1])
        explained = explained_variance(value_t[..., 0], returns_t[..., 0], batch.trained)
        metrics = {"value/mean": value_t[..., 0] * self.model.read.reward_unit}
        # No bonus leads to an action that was never tried. So where visits are few, it is as if
        # other actions had been seen to do better.
        other = tf.concat([action[:, 1:], action[:, :1]], 1)
        rarity_t = tf.clip_by_value(tf.pad(bonus_t[:-1], [[1, 0], [0, 0], [0, 0]]) / _RARE, 0, 1)
        hope_t = rarity_t * self._far * tf.square(q.of(other) - taken - settings.optimism)[:-1]
        return Loss(
            0.5 * tf.reduce_mean(tf.square(error_t) + hope_t, -1),
            tf.reduce_mean(tf.abs(error_t), -1),
            metrics | {"value/explained_variance": explained},
            value_moments=head.moments(returns_t, value_t, batch._replace(trained=trained_t)),
        )

    def first_error(self, batch: Batch) -> None:
        """Actors know neither the bonus nor the other policies' values."""

    def _family(self, outputs: Tensors) -> Tensors:
        """Each head as `[..., policies, size]`."""
        return {
            name: choices.reshaped(x, 1, [self._count, x.shape[-1] // self._count])
            for name, x in outputs.items()
        }
