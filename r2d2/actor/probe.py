"""What the learner is told of the simulators, which it never runs itself."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from r2d2.actor.assignment import Assignment
from r2d2.actor.relabelling import check_goals
from r2d2.config.features import Form
from r2d2.data.spec import EnvSpec
from r2d2.envs.streams import Streams
from r2d2.envs.trial import find_costs, random_rows
from r2d2.replay.blocks import compress


class Probe(NamedTuple):
    specs: dict[str, EnvSpec]  # By policy.
    packed_row_bytes: float  # One row's images after compression, under random actions.
    form: str = Form.OFFLINE.value
    seeded: bool = False  # Each simulator's constructor gets a seed.

    @property
    def spec(self) -> EnvSpec:
        return next(iter(self.specs.values()))


def probe(envs: Streams, assignment: Assignment, rows: int) -> Probe:
    """Gives the spaces and, from `rows` steps, how well images compress."""
    first_seeds = assignment.env_seeds
    find_costs(envs, assignment.costs, first_seeds)
    if assignment.relabel and envs.spec.goals and envs.settings.strict and not envs.players:
        check_goals(envs, first_seeds)
    apart = bool(envs.host.apart) and envs.settings.places_itself
    specs = {name: replace(spec, apart=apart) for name, spec in envs.specs.items()}
    seeded = envs.host.order.make.seeded
    return Probe(specs, _packed_row_bytes(envs, first_seeds, rows), envs.survey.form.value, seeded)


def _packed_row_bytes(envs: Streams, first_seeds: list[int], rows: int) -> float:
    names = envs.spec.image_names()
    if not rows or not names or envs.players:
        return math.inf
    seen = defaultdict[tuple[int, str], list](list)
    for row in random_rows(envs, first_seeds):
        for place, env in enumerate(range(envs.count) if envs.which is None else envs.which):
            for name in names:
                seen[env, name].append(row[name][place])
        if max(map(len, seen.values())) == rows:
            break
    sizes = [len(compress(np.stack(frames))) for frames in seen.values() if len(frames) == rows]
    return float(np.mean(sizes)) * len(names) / rows
