"""Reads the episodes at a path, in any format, as a run's environment would have given them."""

import contextlib
import hashlib
import itertools
import json
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from r2d2.config.environment import EnvSettings
from r2d2.config.experience import DemoSettings
from r2d2.config.secrets import without_secrets
from r2d2.config.yaml_reader import as_overrides
from r2d2.data import minari_files, npz_files
from r2d2.data.codec import BadValue
from r2d2.data.episodes import Episode, from_fields, preprocessing, problem
from r2d2.data.spaces import to_space
from r2d2.data.spec import EnvSpec
from r2d2.data.tables.episodes import episodes_of, spec_from
from r2d2.data.tables.files import is_table, open_table
from r2d2.data.tables.roles import assign
from r2d2.data.tables.steps import Steps, read_steps
from r2d2.errors import InputError
from r2d2.messages import PATIENCE_SECONDS

_NAME = (
    "Name a .csv, .parquet or .hdf5 table, a Minari dataset's folder, a folder of .npz episodes, "
    "or one .npz file."
)
_ORDERED = ("observation", "action")


def files_of(path: Path) -> list[Path]:
    folder = minari_files.data_folder(path)
    files = sorted(filter(Path.is_file, folder.rglob("*"))) if folder else npz_files.files_in(path)
    if not files:
        raise InputError(
            f"{path} {'holds no episodes' if path.exists() else 'does not exist'}. {_NAME}"
        )
    if path.is_file() and not (is_table(path) or _is_episode(path)):
        raise InputError(f"{path} is of a kind that is not read. {_NAME}")
    return files


def _is_episode(file: Path) -> bool:
    """A spreadsheet is a zip file too."""
    if file.suffix.lower() == ".npz":
        return True
    return zipfile.is_zipfile(file) and file.suffix.lower() not in (".xlsx", ".ods", ".zip")


def with_named_columns(demos: DemoSettings) -> DemoSettings:
    """A run keeps its first table's order of columns, as another table may have its own."""
    tables = [path for path in map(Path, demos.paths) if is_table(path)]
    if not tables or all(role in demos.columns for role in _ORDERED):
        return demos
    with _blame(str(tables[0])), open_table(tables[0]) as table:
        places = assign(table.names, demos.columns)
    named = {role: [table.names[place] for place in places[role]] for role in _ORDERED}
    return replace(demos, columns=named | demos.columns)


def fingerprint(path: Path) -> str:
    """The SHA-256 of the files' own SHA-256 digests, in order."""
    digest = hashlib.sha256()
    for file in files_of(path):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def spec_of(demos: DemoSettings, settings: EnvSettings) -> EnvSpec:
    """The spaces that the first dataset states or, if that is a table, that the tables show."""
    path = Path(demos.paths[0])
    files_of(path)
    if is_table(path):
        tables = [_steps(x, demos) for x in map(Path, demos.paths) if is_table(x)]
        with _blame(str(path)):
            return spec_from(tables, settings)
    if not (folder := minari_files.data_folder(path)):
        raise InputError(
            f"{path} holds .npz episodes, which state no spaces. Set env.id to an environment "
            "that has them, or use a table or a Minari dataset."
        )
    with _blame(f"{folder}/metadata.json"):
        return minari_files.stated_spec(folder, settings)


def read_episodes(
    path: Path,
    spec: EnvSpec,
    settings: EnvSettings,
    demos: DemoSettings = DemoSettings(),
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Episode]:
    """`tell` hears how a table is read, of a long read's progress, and of another simulator."""
    episodes = itertools.islice(_read(path, spec, settings, demos, tell), demos.limit)
    return counted(episodes, f"Reading {path}", tell)


def counted(
    episodes: Iterator[Episode], doing: str, tell: Callable[[str], None]
) -> Iterator[Episode]:
    told_at = time.monotonic()
    for count, episode in enumerate(episodes, 1):
        if time.monotonic() - told_at > PATIENCE_SECONDS:
            tell(f"{doing}: {count:,} episodes so far.")
            told_at = time.monotonic()
        yield episode


def _read(
    path: Path,
    spec: EnvSpec,
    settings: EnvSettings,
    demos: DemoSettings,
    tell: Callable[[str], None],
) -> Iterator[Episode]:
    unstated, expected = preprocessing(EnvSettings()), preprocessing(settings)
    ours, named = problem(settings), list[Any]()

    def episode(fields: dict[str, Any], stated: dict[str, Any]) -> Episode:
        for theirs in stated.get("problem", []) if settings.id else []:
            if theirs not in named and not any(own | theirs == own for own in ours):
                named.append(theirs)
                tell(_mismatch(path, theirs, ours))
        stated = without_secrets(unstated | stated) if stated else unstated
        for key, wanted in expected.items():
            if stated[key] != wanted and not demos.preprocessed:
                raise BadValue(
                    f"it was recorded with env.{key}={stated[key]} and the run has {wanted}, which "
                    "cannot be applied to stored episodes. Record it again, or set "
                    "demos.preprocessed=true if it already fits"
                )
        return from_fields(fields, spec).within(settings.time_limit)

    files, folder = files_of(path), minari_files.data_folder(path)
    if is_table(path):
        yield from _of_table(path, spec, demos, partial(episode, stated={}), tell)
        return
    if folder is None:
        for index, file in enumerate(files):
            with _blame(f"{file}, episode {index}"):
                result = episode(*npz_files.read(file))
            yield result
        return
    with _blame(f"{folder}/metadata.json"):
        reader = minari_files.MinariReader(folder, spec, settings)
    if not reader.episodes:
        raise InputError(f"{folder} holds no episodes. Record some first.")
    where = next((file for file in files if file.suffix == ".hdf5"), folder)
    for index in range(reader.episodes):
        with _blame(f"{where}, episode {index}"):
            result = episode(reader.read(index), reader.preprocessing)
        yield result


def _steps(path: Path, demos: DemoSettings) -> Steps:
    with _blame(str(path)):
        return read_steps(path, demos.columns)


def _of_table(
    path: Path,
    spec: EnvSpec,
    demos: DemoSettings,
    checked: Callable[[dict[str, Any]], Episode],
    tell: Callable[[str], None],
) -> Iterator[Episode]:
    steps = _steps(path, demos)
    tell(f"The columns of {path} are read as {steps.reading}.")
    tell(f"Its actions are of {to_space(spec.actions)}.")
    rows = None
    with _blame(str(path)):
        for rows, fields in episodes_of(steps, spec):
            with _blame(f"{path}, the episode in data rows {rows.start + 1} to {rows.stop}"):
                result = checked(fields)
            yield result
        if rows is None:
            raise BadValue(
                "each row is an episode of its own, and nothing shows where its step led. Check "
                "the episode's column, or add one for terminal steps or for the next observation"
            )


def _mismatch(path: Path, theirs: dict[str, Any], ours: list[dict[str, Any]]) -> str:
    def name(simulator: dict[str, Any]) -> str:
        arguments = simulator.get("kwargs")
        return f"{simulator['id']} with {as_overrides(arguments)}" if arguments else simulator["id"]

    return (
        f"Warning: {path} was recorded on {name(theirs)}, and this run is of "
        f"{' and '.join(map(name, ours))}. Its rewards and its best actions may not hold here."
    )


def describe(path: Path, returns: Sequence[float], steps: int) -> str:
    """What was loaded from the path, and what lies there unread."""
    text = (
        f"Loaded {len(returns):,} episodes with {steps:,} steps and a mean return of "
        f"{sum(returns) / len(returns):.4g} from {path}."
    )
    if folder := minari_files.data_folder(path):
        recorded = json.loads(
            json.loads((folder / "metadata.json").read_text()).get("env_spec", "0")
        )
        return text + (f" They are of {recorded['id']}." if recorded else "")
    others = sorted({*path.glob("[!.]*")} - {*files_of(path)})
    unread = f" Not read: {', '.join(x.name for x in others[:5])}{', …' * bool(others[5:])}."
    return text + unread * bool(others)


@contextlib.contextmanager
def _blame(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except BadValue as error:
        raise InputError(f"{where}: {error}.") from None
    except Exception as error:  # zipfile, zlib, NumPy, h5py and Pillow each have their own.
        raise InputError(
            f"{where}: cannot be read ({type(error).__name__}: {error}). It may be cut off or "
            "damaged; copy it again or remove it."
        ) from error
