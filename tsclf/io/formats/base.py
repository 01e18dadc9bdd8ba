"""The interface of every format: a sample of the first rows, and all rows in chunks."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import pyarrow as pa

from tsclf.core.errors import InputError, format_option
from tsclf.io import names

HEAD_ROWS = 1000
HEAD_CELLS = 50_000

ColumnTypes = Mapping[str, pa.DataType]


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table. The callables must be picklable."""

    fetch: Callable[[ColumnTypes, bool], pa.Table]
    """`fetch(types, ragged)` reads columns. Each type is a hint, and `ragged` allows short rows."""
    locate_row: Callable[[int], str]
    """Maps a row index to a file name and line number, for an error message."""
    size: float
    """The estimated row count."""
    holds_data: bool
    """False if it is only a reference into a file, which is cheap to serialize."""


@dataclass(frozen=True)
class InputTable:
    """`head` has the first rows, by column, and `chunks(n)` yields all rows, about `n` at a time.

    Without a header, columns are named by their index. The optional fields are file metadata.
    """

    name: str
    head: dict[str, list[Any]]
    chunks: Callable[[int], Iterator[Chunk]]
    has_header: bool = True
    decimal: str | None = None
    rate: float | None = None
    layout: str | None = None
    task: str | None = None
    raw_annotations: pa.Table | None = None
    """Sorted `onset` (seconds from `start_time`), `duration` (seconds or null) and `label`."""
    start_time: datetime | None = None
    axes: tuple[str, ...] = ()
    """The axis order that was inferred from the length of a MATLAB file's label vector."""
    channels: tuple[str, ...] = ()
    """The signal columns or `kind` values, if the reader has applied the `channels` option."""
    units: Mapping[str, str] = field(default_factory=dict)
    units_row: tuple[str, ...] = ()
    """The cells below the header, which may give the unit of the time."""
    unread: tuple[str, ...] = ()
    """The variables, arrays or columns that could not be represented in the table."""


def wrap_table(table: InputTable, fetch: Callable[..., pa.Table], **changes: Any) -> InputTable:
    """Return a table whose chunks are read by `fetch(chunk, types, ragged)`."""
    return replace(table, chunks=partial(_wrap_chunks, table.chunks, fetch), **changes)


def _wrap_chunks(chunks: Callable[..., Any], fetch: Callable[..., Any], n: int) -> Iterator[Chunk]:
    return (replace(chunk, fetch=partial(fetch, chunk)) for chunk in chunks(n))


def make_unique_names(titles: Sequence[str], source_name: str) -> list[str]:
    """Name empty titles and number repeated ones, as `x_1` and `x_2`."""
    columns = [title or f"Unnamed: {index}" for index, title in enumerate(titles)]
    numbers = {name: 0 for name, count in Counter(columns).items() if count > 1}
    # A numbered copy of the label or the time would be read as a channel.
    for name in names.match_column_names(
        numbers, names.ID[0], names.LABEL[0], names.TIME[0], *names.GROUP
    ):
        raise InputError(
            f"{source_name} has {columns.count(name)} columns called {name!r}. Rename them, or "
            f"replace a text file's header with {format_option('skip_rows')} and "
            f"{format_option('columns')}."
        )
    existing = set(columns)
    for index, name in enumerate(columns):
        while name in numbers and columns[index] in existing:
            numbers[name] += 1
            columns[index] = f"{name}_{numbers[name]}"
    return columns


def import_optional(module: str, extra: str, source_name: str) -> ModuleType:
    """Import an optional dependency, which `extra` installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {source_name} requires {module}. Install it from tsclf's source directory: "
            f"pip install '.[{extra}]'"
        ) from None
