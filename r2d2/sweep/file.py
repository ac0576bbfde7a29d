"""Reads a sweep's file, and makes the config of each of its trials."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.config import layers, yaml_reader
from r2d2.config.fields import setting, settings_of
from r2d2.config.layers import Entry
from r2d2.config.load import Check, config_from
from r2d2.config.settings import Config
from r2d2.errors import InputError, nearest
from r2d2.sweep.search import Options, Space, parse_space

MAX_TRIALS = 10_000
_SECTIONS = ("config", "search", "start")


@dataclass(frozen=True)
class SweepSettings:
    method: str = setting(
        "grid",
        "Grid search, random search or population-based training (PBT).",
        choices=("grid", "random", "population"),
    )
    seeds: list[int] = setting([1], "Seeds to run each configuration with.", least=0)
    samples: int = setting(
        8, "Configurations in a random search, or PBT's population size.", least=1
    )
    draw_seed: int = setting(0, "Seed for sampling and mutating hyperparameters.", least=0)
    cores: int = setting(1, "Cores for each trial.", least=1)
    gpus: float = setting(0.0, "GPUs for each trial; a fraction shares one.", least=0, most=1)
    rounds: int = setting(10, "PBT rounds in a run. Members are replaced between rounds.", least=2)
    replaced: float = setting(
        0.25, "Fraction of PBT members, the worst, replaced after a round.", above=0, most=0.5
    )
    factor: float = setting(1.25, "A PBT mutation multiplies or divides a value by this.", above=1)
    redraw: float = setting(0.25, "Chance that a PBT mutation resamples a value.", least=0, most=1)


@dataclass(frozen=True)
class Sweep:
    settings: SweepSettings
    base: list[Entry]
    search: dict[str, Space]
    start: dict[str, Space]  # Where the first draws come from.
    origins: dict[str, Entry]

    def choices(self) -> list[dict[str, Any]]:
        if self.settings.method == "grid":
            grid = itertools.product(*(space.values for space in self.start.values()))
            return [dict(zip(self.start, values, strict=True)) for values in grid]
        random = np.random.default_rng(self.settings.draw_seed)
        return [
            {key: space.draw(random) for key, space in self.start.items()}
            for _ in range(self.settings.samples)
        ]

    def config(self, chosen: dict[str, Any], seed: int, check: Check = lambda _: ()) -> Config:
        own = [self.origins[key]._replace(value=value) for key, value in chosen.items()]
        return config_from([*self.base, *own, Entry("seed", seed, "seeds", Path())], [], check)

    def mutated(self, chosen: dict[str, Any], random: np.random.Generator) -> dict[str, Any]:
        return {
            key: space.draw(random)
            if random.random() < self.settings.redraw
            else space.nudge(chosen[key], self.settings.factor, random)
            for key, space in self.search.items()
        }


def read_sweep(path: Path) -> Sweep:
    problems: list[str] = []
    tree = yaml_reader.read(path, problems)
    if not isinstance(tree, yaml_reader.Lines):
        raise InputError(f"{path}:1: a sweep is a mapping, with `config` and `search`.")
    known, values, sections = settings_of(SweepSettings), {}, dict[str, Any]()
    for written, value in tree.items():
        key = str(written).strip().lower()
        try:
            if key in _SECTIONS:
                sections[key] = value
            elif key == "seeds" and str(value).strip().isdigit() and int(value) > 1:
                raise InputError(
                    f"is {value} a seed, or a number of them? Write a list: [{value}], or [1, 2, …]"
                )
            elif key in known:
                values[key] = known[key].parse(yaml_reader.plain(value))
            else:
                raise InputError(f"no such key. {nearest(key, [*known, *_SECTIONS])}")
        except InputError as error:
            problems.append(f"{tree.origins[written]}: {key}: {error}")
    for key in ("config", "search"):
        if not sections.get(key):
            problems.append(f"{path}: `{key}` is missing. docs/sweeps.md has an example.")
    origins: dict[str, Entry] = {}
    search, start = (_spaces(sections.get(k), path, origins, problems) for k in _SECTIONS[1:])
    if problems:
        raise InputError("\n".join(problems))
    source = sections["config"]
    base = layers.from_source(
        source if isinstance(source, dict) else str(source), problems, path.parent
    )
    sweep = Sweep(SweepSettings(**values), base, search, search | start, origins)
    if problems := problems + list(_contradictions(sweep, path)):
        raise InputError("\n".join(problems))
    return sweep


def _spaces(
    tree: Any, path: Path, origins: dict[str, Entry], problems: list[str]
) -> dict[str, Space]:
    if tree is not None and not isinstance(tree, dict):
        problems.append(f"{path}: `search` and `start` map a setting's key to its values.")
        return {}
    spaces = {}
    for entry in layers.flatten(tree or {}, str(path), path.parent):
        try:
            spaces[entry.key] = parse_space(yaml_reader.plain(entry.value))
            origins.setdefault(entry.key, entry)
        except InputError as error:
            problems.append(f"{entry.origin}: {entry.key}: {error}")
    return spaces


def _contradictions(sweep: Sweep, path: Path) -> Iterator[str]:
    settings, grid = sweep.settings, sweep.settings.method == "grid"
    for key, space in sweep.start.items():
        where = f"{sweep.origins[key].origin}: {key}"
        if key == "seed":
            yield f"{where}: list the seeds under `seeds`."
        if key not in sweep.search:
            yield f"{where}: it is in `start` but not in `search`. Add it there."
        if grid and not isinstance(space, Options):
            yield f"{where}: a grid needs a list of values. List some, or use method: random."
    if not settings.seeds or len(set(settings.seeds)) < len(settings.seeds):
        yield f"{path}: seeds: give at least one, and each only once."
    if settings.method == "population" and settings.samples < 2:
        yield f"{path}: samples: a population needs at least 2 members."
    choices = math.prod(len(x.values) for x in sweep.start.values()) if grid else settings.samples
    if (trials := choices * len(settings.seeds)) > MAX_TRIALS:
        yield f"{path}: this makes {trials:,} trials, and the limit is {MAX_TRIALS:,}. Try fewer."
