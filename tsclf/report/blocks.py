"""The components of a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from tsclf.report.figure import Figure
from tsclf.report.text import format_heading, format_interval, format_value


class Tile(NamedTuple):
    """A headline value, with `notes` displayed below it."""

    title: str
    value: str
    notes: Sequence[str] = ()


class Finding(NamedTuple):
    """A problem that the reader should act on. `kind` identifies it in metrics.json."""

    kind: str
    title: str
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """The page shows the first `max_rows` rows of `columns`. `<name>.csv` holds all of `frame`.

    `formats` maps a column to a format specification, or to a list with one per row. The columns
    `x_low` and `x_high` are displayed as an interval below `x`.
    """

    name: str
    title: str
    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    max_rows: int = 50
    wide: bool = True
    columns: Sequence[str] | None = None
    column_titles: Mapping[str, str] = field(default_factory=dict)
    """The headings of those columns that are not displayed under their name."""

    @property
    def visible_frame(self) -> pd.DataFrame:
        head = self.frame.head(self.max_rows)
        return head if self.columns is None else head[list(self.columns)]

    def format_headings(self) -> list[tuple[str, bool]]:
        """Return each column's heading, and whether the column is numeric."""
        return [
            (
                format_heading(self.column_titles.get(name, name)),
                pd.api.types.is_numeric_dtype(self.frame[name]),
            )
            for name in self._list_value_columns()
        ]

    def format_rows(self) -> list[list[tuple[str, str]]]:
        """Return the text of each cell and of its interval."""

        def format_cell(row: dict[str, Any], row_index: int, name: str) -> tuple[str, str]:
            spec = self.formats.get(name)
            spec = spec if spec is None or isinstance(spec, str) else spec[row_index]
            low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
            return format_value(row[name], spec), format_interval(low, high, spec)

        names = self._list_value_columns()
        rows = enumerate(self.visible_frame.to_dict("records"))
        return [[format_cell(row, row_index, name) for name in names] for row_index, row in rows]

    def _list_value_columns(self) -> list[str]:
        names = list(self.visible_frame.columns)
        bounds = {f"{name}_{bound}" for name in names for bound in ("low", "high")}
        return [name for name in names if name not in bounds]


@dataclass(frozen=True, eq=False)
class Slider:
    """Moves one class's threshold along the rows of the frame that `figures` share.

    `commands` maps each class to the fragments that the threshold joins into a command.
    """

    figures: Sequence[Figure]
    commands: Mapping[str, Sequence[str]]
    initial_class: str
    caption: str


@dataclass(frozen=True, eq=False)
class Gallery:
    """A list of individual series with filters, sorting and pagination.

    gallery.js renders `content`. `table` and `figures` expose the same data to programs.
    """

    table: Table
    content: Mapping[str, Any]
    caption: str
    figures: Sequence[Figure]


SectionItem = Figure | Table | Slider | Gallery


@dataclass(frozen=True, eq=False)
class Section:
    """A titled part of a page.

    `metrics` are written to metrics.json under `name`, and `summary` lines to the terminal.
    """

    name: str
    title: str
    items: Sequence[SectionItem]
    intro: str = ""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    summary: Sequence[str] = ()
