"""Opens a table, and gives its columns as numbers. A cell that is no number is an error."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from r2d2.data.codec import BadValue
from r2d2.errors import missing_extra

_TEXT = (".csv", ".tsv", ".txt")
_PARQUET = (".parquet", ".pq")
_HDF5 = (".hdf5", ".h5")
# DuckDB would download extensions, and spill to the working folder.
_OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
_SHOWN_CHARACTERS = 40


class Table(Protocol):
    names: list[str]  # In the file's order. A column without a name has "".

    def numbers(self, place: int) -> np.ndarray:
        """`[rows, ...]`"""

    def labels(self, place: int) -> np.ndarray:
        """`[rows, ...]`, of anything that can be compared."""


def is_table(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return path.is_file() and name.endswith((*_TEXT, *_PARQUET, *_HDF5))


@contextlib.contextmanager
def open_table(path: Path) -> Iterator[Table]:
    try:
        import duckdb
        import h5py
    except ImportError as error:
        raise missing_extra("A table", "demos") from error
    if path.suffix.lower() in _HDF5:
        with h5py.File(path) as file:
            yield _Arrays({name: x for name, x in file.items() if getattr(x, "ndim", 0)})
        return
    pattern = glob.escape(str(path.resolve()))
    with duckdb.connect(config=_OFFLINE) as database:  # type: ignore[arg-type]
        database.execute("SET enable_progress_bar = false")
        load = _load_parquet if path.suffix.lower() in _PARQUET else _load_text
        try:
            names = load(database, pattern)
        except duckdb.Error as error:
            cause = " ".join(str(error).splitlines()[:3])
            raise BadValue(
                f"it is no table that can be read ({cause}). Save it as Parquet, or as CSV in "
                "UTF-8 with one kind of separator and of line end"
            ) from None
        yield _Cells(database, names)


def at(row: int, name: str) -> str:
    return f"data row {row + 1}, column {name!r}"


def _load_text(database: Any, pattern: str) -> list[str]:
    """All cells stay text, so that no type is guessed, and names stay as they are written."""
    database.execute(
        "CREATE TEMP TABLE raw AS SELECT nullif(trim(COLUMNS(*)), '') FROM read_csv("
        "?, header = false, all_varchar = true, null_padding = true, comment = '', "
        "hive_partitioning = false)",
        [pattern],
    )
    filled = "concat(*COLUMNS(*)) <> ''"
    header = database.sql(f"SELECT rowid, * FROM raw WHERE {filled} LIMIT 1").fetchall()
    if not header:
        raise BadValue("it is empty")
    row, *names = header[0]
    database.execute(f"CREATE TEMP TABLE cells AS FROM raw WHERE {filled} AND rowid > {row}")
    database.execute("DROP TABLE raw")
    _refuse_longer_rows(database, max(place for place, name in enumerate(names) if name) + 1)
    return [name or "" for name in names]


def _refuse_longer_rows(database: Any, named: int) -> None:
    """A separator inside a cell has moved the cells after it."""
    cells = database.table("cells")
    for place in range(named, len(cells.columns)):
        if (filled := _only(cells.project(f"#{place + 1} IS NOT NULL"))).any():
            raise BadValue(
                f"data row {filled.argmax() + 1} has a cell in column {place + 1}, and the first "
                f"row names only {named}. Remove any title above the names, and write numbers "
                "with a decimal point"
            )


def _load_parquet(database: Any, pattern: str) -> list[str]:
    database.execute(
        "CREATE TEMP TABLE cells AS FROM read_parquet(?, hive_partitioning = false)", [pattern]
    )
    names = database.table("cells").columns
    return ["" if name.startswith("__index_level_") else name for name in names]  # Of pandas.


class _Cells:
    """Columns go by their place, so that no name of the user's becomes SQL."""

    def __init__(self, database: Any, names: list[str]) -> None:
        self._cells = database.table("cells")
        self.names = names

    def numbers(self, place: int) -> np.ndarray:
        cells = self._whole(place)
        shape = [len(cells)]
        while cells.types[0].id in ("list", "array"):
            shape.append(self._length(cells, place, shape))
            cells = cells.project("unnest(cell) AS cell")
        numbers = _only(cells.project("try_cast(cell AS DOUBLE)"))
        if np.ma.is_masked(numbers):
            flags = _only(cells.project("try_cast(cell AS BOOLEAN)"))
            if numbers.mask.all() and not np.ma.is_masked(flags):
                return flags.reshape(shape)
            unread = flags if numbers.mask[0] and not np.ma.is_masked(flags[0]) else numbers
            self._refuse(cells, int(np.ma.getmaskarray(unread).argmax()), place, shape)
        return np.asarray(numbers).reshape(shape)

    def labels(self, place: int) -> np.ndarray:
        return _only(self._whole(place).project("hash(cell)"))

    def _whole(self, place: int) -> Any:
        cells = self._cells.project(f"#{place + 1} AS cell")
        if (gaps := _only(cells.project("cell IS NULL"))).any():
            self._refuse(cells, int(gaps.argmax()), place, [len(gaps)])
        return cells

    def _length(self, cells: Any, place: int, shape: list[int]) -> int:
        lengths = _only(cells.project("coalesce(len(cell), 0)")).reshape(shape[0], -1)
        if (others := (lengths != lengths[0, 0]).any(1)).any():
            raise BadValue(
                f"{at(others.argmax(), self.names[place])} has another length than the "
                f"{lengths[0, 0]} of the first row. Give every row as many numbers"
            )
        return int(lengths[0, 0])

    def _refuse(self, cells: Any, index: int, place: int, shape: list[int]) -> None:
        [(cell,)] = cells.project("cell::VARCHAR").limit(1, index).fetchall()
        where = at(int(np.unravel_index(index, shape)[0]), self.names[place])
        if cell is None:
            raise BadValue(f"{where} is empty. Fill it in, or remove its episode")
        raise BadValue(
            f"{where} holds {cell[:_SHOWN_CHARACTERS]!r}, which is no number. Write numbers with "
            "a decimal point, and without units or separators. To leave the column out, list the "
            "others in demos.columns.observation"
        )


def _only(relation: Any) -> Any:
    (column,) = relation.fetchnumpy().values()
    return column


class _Arrays:
    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = list(arrays.values())
        self.names = list(arrays)

    def numbers(self, place: int) -> np.ndarray:
        array = self._arrays[place]
        if array.dtype.kind not in "biuf":
            raise BadValue(f"{self.names[place]!r} holds {array.dtype}. Store numbers")
        return array[:]

    def labels(self, place: int) -> np.ndarray:
        return self._arrays[place][:]
