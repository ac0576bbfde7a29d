"""The environments of one batched simulator as streams, in each of Gymnasium's autoreset modes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data import codec
from r2d2.data.spec import Arrays
from r2d2.envs.contract import Steps, batch_steps, breach
from r2d2.envs.hosts.host import Host
from r2d2.envs.plain import BEFORE, Began, Restart, Restarted, Shown, Survey
from r2d2.envs.streams import SoloStreams
from r2d2.envs.values import Listed, Stacked
from r2d2.envs.wrappers import BatchRepeat
from r2d2.errors import SimulatorError

_DECLARE = (
    "If it resets in the step that ends an episode, set its metadata['autoreset_mode'] to "
    "AutoresetMode.SAME_STEP"
)


class BatchStreams(SoloStreams):
    """Streams whose next episode begins without a step get a row of their own for its start.

    Where a batch cannot reset one stream, an episode goes on after a cut. That stream is then void:
    its rows belong to no episode. So are others once they end, until all can be reset together.
    """

    in_step = True

    def __init__(self, settings: EnvSettings, host: Host, survey: Survey) -> None:
        super().__init__(settings, host, survey, survey.size)
        self._mode = survey.autoreset or AutoresetMode.NEXT_STEP
        self._all = np.arange(self.count)
        self._actions = [np.zeros((self.count, *x.shape), x.dtype) for x in self.spec.actions]
        self._repeat = BatchRepeat(settings.action_repeat, self.count)
        self._filler = np.ones(self.count, bool)  # Their next step only begins an episode.
        self._stuck: list[int] = []  # They wait for a reset of their own.
        self._firsts: dict[int, Shown] = {}  # Of episodes that have begun, and have no row yet.
        self._void: set[int] = set()

    @property
    def limit(self) -> int | None:
        return None if self.survey.form == Form.ATARI else super().limit  # ALE counts frames.

    def reset(self, seeds: Sequence[int], rebuild: bool = False) -> Arrays:
        self._forget()
        return self._shown_after(self._ask(self._begin(list(map(int, seeds)), rebuild)))

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        for column, own in zip(self._actions, actions, strict=True):
            column[... if self.which is None else self.which] = own
        if len(self._void) == self.count:
            return self._shown_after(self._ask(self._begin()))
        if self._stuck:
            answer = self._ask(Restart(self._stuck))
            if type(answer) is Began:
                return self._shown_after(answer)
            self._take_firsts(answer)
        return self._first_rows() if self._firsts else self._shown_after(self._act())

    def given(self, place: int) -> Shown:
        place = self._places[place]
        return self._latest.observations.one(place), self._latest.infos.one(place) or {}

    def _ask(self, request: Any) -> Any:
        return self.host.exchange([0], [request])[1][0]

    def _act(self) -> Any:
        """The simulator gets copies, which it may change."""
        pairs = zip(self.spec.actions, self._actions, strict=True)
        return self._ask(codec.nest([(leaf.path, column.copy()) for leaf, column in pairs]))

    def _shown_after(self, answer: Any) -> Arrays:
        """Steps on until some streams are due to choose an action, and gives their row."""
        row = self._read(answer)
        if self.settings.action_repeat == 1:
            return self._show(row, self._all, self._all)
        while not len(due := self._repeat.add(row)):
            row = self._read(self._act())
        return self._show({name: values[due] for name, values in row.items()}, due, due)

    def _first_rows(self) -> Arrays:
        streams = np.array(sorted(self._firsts))
        observations, infos = zip(*map(self._firsts.pop, streams.tolist()), strict=True)
        no = np.zeros(len(streams), bool)
        self._latest = Steps(Listed(observations), no * 0.0, no, no, Listed(infos), ~no)
        row = self.contract.rows(self.spec, self._latest, lambda place: "on reset")
        return self._show(row, streams, np.arange(len(streams)))

    def _show(self, row: Arrays, streams: np.ndarray, places: np.ndarray) -> Arrays:
        """`places` are those of its streams in the latest steps."""
        in_turns = self.limit or self.settings.action_repeat > 1
        self.which = streams if in_turns or self._mode != AutoresetMode.NEXT_STEP else None
        self._places = places
        if self.settings.action_repeat > 1:
            self._repeat.begin(streams, row)
        if self._void:
            live = ~np.isin(streams, list(self._void))
            row |= {name: row[name] & live for name in ("first", "last", "terminal")}
        ended = row["last"].copy()
        row = self._account(row, streams.tolist())
        if row["last"].any():
            self.host.recovered(0)
            cut = streams[row["last"] & ~ended].tolist()
            if self.survey.form == Form.RESETTABLE:
                self._stuck += cut
            elif cut or self._void:
                self._void.update(streams[row["last"]].tolist())
        return row

    def _read(self, answer: Any) -> Arrays:
        """The row of all streams, for one step or reset of the batch."""
        if type(answer) is Began:
            self._begin_anew()
        first = self._filler

        def when(stream: int) -> str:
            return self._when(stream, first[stream])

        steps = self._steps_in(answer, first)
        if self._mode == AutoresetMode.SAME_STEP or "final_obs" in steps.infos.names():
            steps = self._with_finals(steps, *self.contract.ends(steps, when))
        row = self.contract.rows(self.spec, steps, when)
        self._latest = steps
        if first.any():
            self._empty_fillers(row)
        self._stepped = row
        self._filler = row["last"] & (self._mode == AutoresetMode.NEXT_STEP)
        if self._mode == AutoresetMode.DISABLED:
            self._stuck = row["last"].nonzero()[0].tolist()
        return row

    def _steps_in(self, answer: Any, first: np.ndarray) -> Steps:
        try:
            return batch_steps(answer, first)
        except codec.BadValue as error:
            raise breach(self.settings, self._when(0, first[0]), error) from None

    def _begin_anew(self) -> None:
        for stream in range(self.count):
            self._crashed(stream)
        self._filler = np.ones(self.count, bool)
        self._stuck = []
        self._firsts = {}
        self._void = set()

    def _empty_fillers(self, row: Arrays) -> None:
        first = row["first"]
        paid = "rewards" not in self.survey.alters and row["reward"][first].any()
        if self.settings.strict and (paid or row["last"][first].any()):
            raise SimulatorError(
                f"{self.settings.id}, on the step after an episode's end: it pays or ends, and so "
                f"is no reset. {_DECLARE}. Otherwise give that step no reward and no end."
            )
        row["reward"][first] = 0
        row["last"][first] = row["terminal"][first] = False

    def _with_finals(self, steps: Steps, terminal: np.ndarray, ended: np.ndarray) -> Steps:
        """Shows each ended episode's last observation and `info`, and keeps the next's first."""
        lasts = {}
        firsts = {}
        for stream in ended.nonzero()[0].tolist():
            lasts[stream], firsts[stream] = self._last_and_first(steps, stream, terminal[stream])
        if self.survey.autoreset not in (None, AutoresetMode.SAME_STEP):
            if not all(data_equivalence(lasts[x][0], firsts[x][0]) for x in lasts):
                cause = f"info['final_obs'] is not the observation that it gave. {_DECLARE}"
                raise breach(self.settings, "at an episode's last step", cause)
            return steps
        if lasts:
            self._mode = AutoresetMode.SAME_STEP
            self._firsts = firsts
        return steps._replace(
            observations=steps.observations.but({k: x[0] for k, x in lasts.items()}),
            infos=steps.infos.but({k: x[1] for k, x in lasts.items()}),
        )

    def _last_and_first(self, steps: Steps, stream: int, terminal: bool) -> tuple[Shown, Shown]:
        """Without `final_info`, an `info` is of the step, though its mask is the new episode's."""
        first = steps.observations.one(stream)
        info = dict(steps.infos.one(stream) or {})
        final = info.pop("final_obs", info.pop(BEFORE, None))
        if final is None and not terminal:
            cause = (
                "info['final_obs'] is missing, and a truncated episode's value needs it. Give it"
            )
            raise breach(self.settings, self._when(stream, False), cause)
        last = first if final is None else final
        if "final_info" in info:
            return (last, info.pop("final_info")), (first, info)
        key = self.settings.mask_key
        mask = {key: info.pop(key)} if key in info else {}
        return (last, info), (first, mask)

    def _take_firsts(self, restarted: Restarted) -> None:
        self._firsts |= dict(zip(self._stuck, restarted.firsts, strict=True))
        self._stuck = []
        if restarted.observations is None or "observations" in self.survey.alters:
            return
        try:
            now = Stacked(restarted.observations, self.count).columns(self.spec)
        except codec.BadValue as error:
            raise breach(self.settings, "on reset", error) from None
        others = ~np.isin(self._all, list(self._firsts))
        for name, values in now.items():
            if self.settings.strict and (values[others] != self._stepped[name][others]).any():
                cause = (
                    f"{name} changed in environments that options['reset_mask'] leaves out. Reset "
                    "only those that it marks and leave the others' observations as they are, or "
                    "reset each in `step` and declare that mode"
                )
                raise breach(self.settings, "on reset", cause)
