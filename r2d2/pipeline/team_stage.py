"""Stages one batch for each of several policies, with the others' segments as padding."""

import numpy as np

from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays
from r2d2.pipeline.mixer import Mixed
from r2d2.pipeline.stage import Stager


class TeamStager:
    """It stands where a Stager does."""

    def __init__(
        self, spec: SegmentSpec, members: dict[str, Stager], aliases: dict[str, dict[str, str]]
    ) -> None:
        self.spec, self.members, self._aliases = spec, members, aliases

    def view(self, policy: str, segments: Arrays) -> Arrays:
        own = segments["policy"][:, -1] == list(self.members).index(policy)
        spec, aliases, view = self.members[policy].spec, self._aliases[policy], {}
        segments = segments | {"state": segments["state"][:, : spec.state_size]}
        for name, field in spec.fields().items():
            view[name] = field.zeros(len(own))
            view[name][own] = segments[aliases.get(name, name)][own]
        return view | {"stream": np.where(own, segments["stream"], -1)}  # Padding has no age.

    def stage(self, mixed: Mixed) -> None:
        self.latest = mixed
        for name, stager in self.members.items():
            stager.stage(mixed._replace(segments=self.view(name, mixed.segments)))

    def clear(self) -> None:
        for stager in self.members.values():
            stager.clear()
