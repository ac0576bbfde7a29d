"""The environments of one vector simulator, Atari among them, as streams."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks
from r2d2.data.spec import Arrays
from r2d2.envs.batched import Shown, VectorSurvey, one_of
from r2d2.envs.hosts import Host
from r2d2.envs.simulator import Began, Begin
from r2d2.envs.streams import SoloStreams, fatal


class VectorStreams(SoloStreams):
    """Environments that were reset at once get a row of their own, for which nothing steps.

    An episode that `limit` cuts cannot be reset alone, so the next begins where it stands.
    """

    in_step = True

    def __init__(
        self, settings: EnvSettings, host: Host, found: VectorSurvey, limit: int | None
    ) -> None:
        super().__init__(settings, host, found.spec, found.size)
        self._limit = limit
        self._all = np.arange(self.count) if limit or found.resets_at_once else None
        self._apart: dict[int, Shown] = {}  # What the latest row shows in place of the batch.
        self._firsts: dict[int, Shown] = {}  # Those that no row has shown yet.
        self._actions: list[np.ndarray] = []

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes = []
        return self._exchange(Begin(self.setup, list(map(int, seeds))))

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        if self._firsts:
            self._actions = [column.copy() for column in actions]
            return self._first_rows()
        if self._actions:
            for column, own in zip(self._actions, actions, strict=True):
                column[self.which] = own
            actions, self._actions = self._actions, []
        paths = [leaf.path for leaf in self.spec.actions]
        return self._exchange(codec.nest(list(zip(paths, actions, strict=True))))

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        env = place if self.which is None else int(self.which[place])
        return self._apart.get(env) or one_of((self._observation, self._info), env)

    def _exchange(self, request: Any) -> Arrays:
        (result,), first = self.host.exchange([0], [request])[1], self._ended.copy()
        if type(result) is Began:
            first[:], result = True, (result.observation, 0.0, False, False, result.info)
        (self._observation, reward, terminal, truncated, self._info), stepped = result[:5], ~first
        restarted, self.which, self._actions = result[5] if result[5:] else {}, self._all, []
        self._apart = {env: final for env, (final, _) in restarted.items()}
        self._firsts = {env: begun for env, (_, begun) in restarted.items()}
        terminal, truncated = np.logical_and(terminal, stepped), np.logical_and(truncated, stepped)
        if self._limit:
            cut = stepped & ~(terminal | truncated) & (self._steps + 1 >= self._limit)
            self._firsts |= {env: self.given(env) for env in cut.nonzero()[0].tolist()}
            truncated |= cut
        try:
            fields = self._encode()
            for name, values in self._encode_apart().items() if self._apart else []:
                fields[name][list(self._apart)] = values
            reward = np.where(stepped, reward, 0.0)
            return self._row(range(self.count), fields, first, reward, terminal, truncated)
        except codec.BadValue as error:
            when = "on reset" if first.all() else f"by step {self._steps.max() + 1} of an episode"
            raise fatal(self.settings, error, when) from None

    def _first_rows(self) -> Arrays:
        self._apart, self._firsts = dict(sorted(self._firsts.items())), {}
        self.which, no = np.array(list(self._apart)), np.zeros(len(self._apart), bool)
        try:
            return self._row(list(self._apart), self._encode_apart(), ~no, no * 0.0, no, no)
        except codec.BadValue as error:
            raise fatal(self.settings, error, "on reset") from None

    def _encode_apart(self) -> Arrays:
        observations, infos = zip(*self._apart.values(), strict=True)
        return codec.encode_observations(self.spec, observations, infos, self.settings.mask_key)

    def _encode(self) -> Arrays:
        spec, observation, key, root = (
            self.spec,
            self._observation,
            self.settings.mask_key,
            "observation",
        )
        arrays = {
            leaf.name(root): codec.column(codec.pick(observation, leaf, root), leaf, root)
            for leaf in spec.observations
        }
        if spec.mask:
            holder = self._info if spec.mask == "info" else observation
            masks = holder.get(key, [None] * self.count)
            if (given := holder.get(f"_{key}")) is not None:
                masks = [mask if has else None for mask, has in zip(masks, given, strict=True)]
            arrays["mask"] = codec.encode_masks(spec, masks)
        else:
            self._refuse_masks([self._info], spec)
            if self.settings.seeks_more_masks and spec.choices:
                refuse_other_masks([observation])
        return arrays
