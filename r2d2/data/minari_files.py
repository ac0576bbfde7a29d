"""Episodes as a Minari dataset."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks
from r2d2.data.episodes import Episode, preprocessing
from r2d2.data.spaces import describe, to_space
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.errors import InputError, missing_extra

_OURS = "r2d2_preprocessing"
_SPARE_BYTES = 2**15  # For each array's index and last chunk.
_ONLY_WATCHING: tuple[str, ...] = (
    "DataCollector",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "TimeLimit",
)
_ONLY_WATCHING += ("RecordEpisodeStatistics", "RecordVideo")


def data_folder(path: Path) -> Path | None:
    """Takes a dataset's folder or the `data` inside it."""
    return next((p for p in (path / "data", path) if (p / "metadata.json").is_file()), None)


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari.dataset.minari_storage
    except ImportError as error:
        raise missing_extra("A Minari dataset", "demos") from error
    return minari


def _open(folder: Path) -> tuple[Any, dict[str, Any]]:
    metadata = json.loads((folder / "metadata.json").read_text())
    if "observation_space" not in metadata or "action_space" not in metadata:
        raise InputError(
            f"{folder}/metadata.json states no spaces. Minari would run the code that it names "
            "to find them, so it is not loaded. Save the dataset again with its spaces."
        )
    return _minari().dataset.minari_storage.MinariStorage.read(folder), metadata


def stated_spec(folder: Path, settings: EnvSettings) -> EnvSpec:
    """For a run that has no simulator to ask."""
    storage, metadata = _open(folder)
    infos = [x["infos"] or {} for x in storage.get_episodes([0][: metadata["total_episodes"]])]
    seen, masked = storage.observation_space, any(settings.mask_key in info for info in infos)
    spec = describe(seen, storage.action_space, settings, masked, settings.frame_stack or 1)
    if settings.seeks_masks and spec.choices and not spec.mask:
        parts = seen.spaces if isinstance(getattr(seen, "spaces", None), dict) else {}
        refuse_other_masks(name for holder in [*infos, parts] for name in holder)
    return spec


class MinariReader:
    def __init__(self, folder: Path, spec: EnvSpec, settings: EnvSettings) -> None:
        self._storage, metadata = _open(folder)
        self._mask_key = settings.mask_key
        self.preprocessing: dict[str, Any] = json.loads(metadata.get(_OURS, "{}"))
        if _OURS not in metadata and metadata.get("env_spec"):
            recorded = json.loads(metadata["env_spec"])
            self.preprocessing["wrappers"] = _wrappers(recorded, settings)
            self.preprocessing["problem"] = [{"id": recorded["id"]}]
        self.episodes = int(metadata["total_episodes"])
        whole = replace(settings, critic_keys=[])
        if settings.observation_keys:
            kept = {str(leaf.path[0]) for leaf in spec.observations}
            whole = replace(whole, observation_keys=sorted(kept))
        stored = describe(self._storage.observation_space, self._storage.action_space, whole)
        ours = [_as_stored(leaf) for leaf in spec.observations]
        self._names = {
            there.name("observations"): here.name("observations")
            for there, here in zip(ours, spec.observations, strict=True)
        }
        found_leaves = [self._padded_like(leaf, spec) for leaf in stored.observations]
        for root, *sides in (
            ("observations", ours, found_leaves),
            ("actions", spec.actions, stored.actions),
        ):
            wanted, found = (", ".join(_summary(x, root) for x in side) for side in sides)
            if wanted != found:
                raise InputError(
                    f"{folder}: the dataset has {found}, but {settings.id or 'the first one'} has "
                    f"{wanted}. "
                    "Use a dataset of this environment."
                )

    def _padded_like(self, stored: Leaf, spec: EnvSpec) -> Leaf:
        """A dataset's Sequence may be padded to another number of items than the run's."""
        for leaf in spec.observations:
            if leaf.sequence is not None and _as_stored(leaf).path == stored.path:
                kind = _as_stored(leaf).kind
                return replace(stored, shape=(leaf.shape[0], *stored.shape[1:]), kind=kind)
        return stored

    def read(self, index: int) -> dict[str, Any]:
        (stored,) = self._storage.get_episodes([index])
        fields: dict[str, Any] = {}
        for name in ("observations", "actions", "rewards", "terminations", "truncations"):
            fields |= {self._names.get(k, k): x for k, x in _dotted(name, stored[name])}
        for holder in (stored["observations"], stored["infos"]):
            if isinstance(holder, dict) and self._mask_key in holder:
                parts = [np.asarray(part) for _, part in _dotted("", holder[self._mask_key])]
                fields["action_mask"] = np.hstack([part.reshape(len(part), -1) for part in parts])
        return fields


def _wrappers(env_spec: dict[str, Any], settings: EnvSettings) -> list[dict[str, Any]]:
    """Those that the dataset's own spec lists. It has their default arguments too."""
    ours = {k: x for wrapper in preprocessing(settings)["wrappers"] for k, x in wrapper.items()}
    found = []
    for wrapper in env_spec.get("additional_wrappers") or []:
        name, arguments = wrapper["name"], wrapper.get("kwargs") or {}
        alike = name in ours and all(arguments.get(k, x) == x for k, x in ours[name].items())
        if name in ours or name not in _ONLY_WATCHING:
            found.append({name: ours[name] if alike else arguments})
    return found


def _as_stored(leaf: Leaf) -> Leaf:
    """Minari has no Sequence space, so one is stored as a Dict of `items` and `present`."""
    if leaf.sequence is None:
        return leaf
    inner = leaf.path[len(leaf.sequence) :]
    path = leaf.path if leaf.kind == "present" else (*leaf.sequence, "items", *inner)
    return replace(leaf, path=path, kind="box", sequence=None)


def _summary(leaf: Leaf, root: str) -> str:
    if leaf.kind == "text":
        return f"{leaf.name(root)} text"
    whole = root == "actions" and np.dtype(leaf.dtype).kind != "f"  # See env.max_choices.
    about = f"{leaf.name(root)} {'discrete' if whole else leaf.kind}{list(leaf.shape)}"
    if leaf.kind == "discrete" or root == "actions":
        bounds = (" ".join(f"{x:g}" for x in side) for side in (leaf.low, leaf.high))
        return "{} from {} to {}".format(about, *bounds)
    return about


def _dotted(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | tuple):
        for key in sorted(value) if isinstance(value, dict) else range(len(value)):
            yield from _dotted(f"{name}.{key}", value[key])
    else:
        yield name, value


class MinariWriter:
    """Images are stored as they are, not as Minari's default JPEG."""

    def __init__(
        self, folder: Path, name: str, spec: EnvSpec, settings: EnvSettings, about: dict[str, Any]
    ) -> None:
        self._minari, self._spec, self._mask_key = _minari(), spec, settings.mask_key
        folder = folder.resolve()  # Minari mistakes a relative path for one inside the dataset.
        folder.mkdir(parents=True, exist_ok=True)
        self._storage = self._minari.dataset.minari_storage.MinariStorage.new(
            folder / "data",
            to_space([_as_stored(leaf) for leaf in spec.observations]),
            to_space(spec.actions),
            jpeg_encoding=False,
        )
        name = re.sub(r"[^-\w]", "_", name, flags=re.ASCII)
        self._storage.update_metadata(
            {
                "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                "minari_version": self._minari.__version__,
                "algorithm_name": about["policy"],
                _OURS: json.dumps(about["preprocessing"]),
            }
        )

    def write(self, episode: Episode) -> None:
        fields = episode.to_fields(self._spec)
        self._reserve(sum(3 * np.asarray(x).nbytes + _SPARE_BYTES for x in fields.values()))
        for root, leaves in (
            ("observations", self._spec.observations),
            ("actions", self._spec.actions),
        ):
            fields[root] = codec.nest(
                [(_as_stored(x).path, fields.pop(x.name(root))) for x in leaves]
            )
        mask = fields.pop("action_mask", None)
        infos = {} if mask is None else {self._mask_key: mask}
        buffer = self._minari.data_collector.EpisodeBuffer(**fields, infos=infos)
        self._storage.update_episodes([buffer])

    def _reserve(self, size: int) -> None:
        """Raises OSError if the disk lacks room. A write that ran out of it would ruin the file.

        HDF5 gives back what it has not used when it closes the file, and the metadata needs less.
        """
        with (self._storage.data_path / "main_data.hdf5").open("r+b") as file:
            end = file.seek(0, os.SEEK_END)
            try:
                os.posix_fallocate(file.fileno(), end, size)
            except OSError:
                file.truncate(end)
                raise
            if not end:  # HDF5 only begins a file that is empty.
                file.truncate(0)
