"""Reads the episodes at a path, in either format, as a run's environment would have given them."""

import contextlib
import hashlib
import json
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from r2d2.config.environment import EnvSettings
from r2d2.config.secrets import without_secrets
from r2d2.config.yaml_reader import as_overrides
from r2d2.data import minari_files, npz_files
from r2d2.data.codec import BadValue
from r2d2.data.episodes import Episode, from_fields, preprocessing, problem
from r2d2.data.spec import EnvSpec
from r2d2.errors import InputError
from r2d2.messages import PATIENCE_SECONDS

_NAME = "Name a Minari dataset's folder, a folder of .npz episodes, or one .npz file."


def files_of(path: Path) -> list[Path]:
    folder = minari_files.data_folder(path)
    files = sorted(filter(Path.is_file, folder.rglob("*"))) if folder else npz_files.files_in(path)
    if not files:
        raise InputError(
            f"{path} {'holds no episodes' if path.exists() else 'does not exist'}. {_NAME}"
        )
    if path.is_file() and path.suffix.lower() != ".npz" and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is no .npz episode, and tables and other kinds of file are not read. {_NAME}"
        )
    return files


def fingerprint(path: Path) -> str:
    """The SHA-256 of the files' own SHA-256 digests, in order."""
    digest = hashlib.sha256()
    for file in files_of(path):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def spec_of(path: Path, settings: EnvSettings) -> EnvSpec:
    """The spaces that the dataset states."""
    files_of(path)
    if not (folder := minari_files.data_folder(path)):
        raise InputError(
            f"{path} holds .npz episodes, which state no spaces. Set env.id to an environment "
            "that has them, or use a Minari dataset."
        )
    with _blame(f"{folder}/metadata.json"):
        return minari_files.stated_spec(folder, settings)


def read_episodes(
    path: Path,
    spec: EnvSpec,
    settings: EnvSettings,
    limit: int | None = None,
    vouched: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Episode]:
    """`vouched` skips the check that the episodes had the run's wrappers and action repeat.

    `tell` hears of a long read's progress, and of episodes that are of another simulator.
    """
    return counted(_read(path, spec, settings, limit, vouched, tell), f"Reading {path}", tell)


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
    limit: int | None,
    vouched: bool,
    tell: Callable[[str], None],
) -> Iterator[Episode]:
    unstated, expected = preprocessing(EnvSettings()), preprocessing(settings)
    ours, named = problem(settings), list[Any]()

    def episode(fields: dict[str, Any], stated: dict[str, Any]) -> Episode:
        for theirs in stated.get("problem", []) if settings.id else []:
            if theirs not in named and not any(own | theirs == own for own in ours):
                named.append(theirs)
                tell(_mismatch(path, theirs, ours))
        stated = without_secrets(unstated | stated)
        for key, wanted in expected.items():
            if stated[key] != wanted and not vouched:
                raise BadValue(
                    f"it was recorded with env.{key}={stated[key]} and the run has {wanted}, which "
                    "cannot be applied to stored episodes. Record it again, or set "
                    "demos.preprocessed=true if it already fits"
                )
        return from_fields(fields, spec).within(settings.time_limit)

    files, folder = files_of(path), minari_files.data_folder(path)
    if folder is None:
        for index, file in enumerate(files[:limit]):
            with _blame(f"{file}, episode {index}"):
                result = episode(*npz_files.read(file))
            yield result
        return
    with _blame(f"{folder}/metadata.json"):
        reader = minari_files.MinariReader(folder, spec, settings)
    if not reader.episodes:
        raise InputError(f"{folder} holds no episodes. Record some first.")
    where = next((file for file in files if file.suffix == ".hdf5"), folder)
    for index in range(reader.episodes)[:limit]:
        with _blame(f"{where}, episode {index}"):
            result = episode(reader.read(index), reader.preprocessing)
        yield result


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
