"""Turns relabelled episodes into segments, as further streams of an actor."""

from collections import defaultdict

import numpy as np

from r2d2.actor.relabelling import Pursuit, Relabeller
from r2d2.data.cutter import Cutter
from r2d2.data.segment import SegmentSpec, concatenate
from r2d2.data.spec import Arrays
from r2d2.envs.streams import Streams
from r2d2.policy.stepper import Stepper

_LONGEST = 1000  # Steps. A longer episode is relabelled a stretch at a time.


class Hindsight:
    """The policy goes over each copy, so that its stored states are those of the new goal."""

    def __init__(
        self,
        envs: Streams,
        relabeller: Relabeller,
        stepper: Stepper,
        spec: SegmentSpec,
        streams: np.ndarray,
    ) -> None:
        self._envs = envs
        self._relabeller = relabeller
        self._stepper = stepper
        self._cutter = Cutter(spec, streams)
        fields = spec.row_fields()
        self._names = [name for name in fields if not name.startswith("extras.")]
        self._under_way = defaultdict[int, list[tuple[Arrays, int, Pursuit]]](list)
        self._waiting = [{name: fields[name].zeros(0) for name in self._names} for _ in streams]
        self._names.remove("context.hindsight")

    def add(self, row: Arrays, version: int) -> list[Arrays]:
        """Takes the latest row with its actions, and gives any segments that are ready."""
        envs = self._envs
        copies = list[Arrays]()
        if not self._relabeller.share:
            return []
        kept = {name: row[name].copy() for name in self._names}
        for place, stream in enumerate(range(envs.count) if envs.which is None else envs.which):
            own = self._under_way[stream]
            if row["first"][place]:
                own.clear()
            own.append((kept, place, Pursuit.at(envs, place)))
            if (row["last"][place] or len(own) > _LONGEST) and self._relabeller.share:
                rows = {name: np.array([x[name][at] for x, at, _ in own]) for name in kept}
                copies += self._relabeller.copies(rows, [pursuit for *_, pursuit in own])
                del own[:-1]
        for copy in copies:
            shortest = int(np.argmin([len(own["first"]) for own in self._waiting]))
            self._waiting[shortest] = concatenate([self._waiting[shortest], copy])
        return self._cut(version) if copies else []

    def _cut(self, version: int) -> list[Arrays]:
        """As far as every stream has rows."""
        waiting = self._waiting
        cuts = []
        ready = min(len(own["first"]) for own in waiting)
        rows = {name: np.stack([own[name][:ready] for own in waiting], 1) for name in waiting[0]}
        self._waiting = [{name: x[ready:] for name, x in own.items()} for own in waiting]
        for index in range(ready):
            row = {name: x[index] for name, x in rows.items()}
            state = self._stepper.core_state()
            cuts.append(self._cutter.add(self._stepper.follow(row) | row, state, version))
        return list(filter(None, cuts))
