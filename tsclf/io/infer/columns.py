"""The columns of an input while roles are assigned to them, and queries on their cells.

The first rows may disprove a property. A property that they cannot prove is checked on all rows.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_suggestion
from tsclf.core.signals import Floats, Schema
from tsclf.io import names
from tsclf.io.formats.cells import (
    Content,
    classify_column,
    combine_chunks,
    is_text,
    parse_number,
    trim_text,
)
from tsclf.io.infer.datetimes import find_compact_format, infer_datetime_format, parse_all_formats
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Input
from tsclf.io.infer.keys import encode_keys, encode_recordings, hash_keys


class ColumnPool:
    """`unassigned` holds the columns without a role so far, in their order."""

    def __init__(self, input: Input, options: DataConfig, model: Schema) -> None:
        self.input, self.options, self.model = input, options, model
        self.head = dict(input.head)
        self.task = options.task or model.task or input.get_declared("task")
        self.unassigned = dict.fromkeys(self.head)
        self.explicit_roles: set[str] = set()
        """Roles that an option or the model assigns, or declares absent."""
        self.reserved_channels: set[str] = set()
        """Columns that are known to be channels, whatever their names suggest."""
        self.has_numeric_times = bool(model.roles.time and not model.sampling.time_format)
        """Whether 20240131 must stay a number, to match a model's or the data's times."""
        self.evidence: dict[str, str] = {}
        self._contents: dict[str, Content] = {}

    def take(self, *columns: str | None) -> str | None:
        """Remove `columns` from `unassigned`, and return the first."""
        for column in columns:
            self.unassigned.pop(column or "", None)
        return next(iter(columns), None)

    def assign(self, role: str, column: str | None, evidence: str) -> str | None:
        if column:
            self.evidence[role] = evidence
        return self.take(column)

    def take_ignored(self, patterns: Iterable[str]) -> None:
        for name in names.expand_wildcards([*patterns, "_unnamed*"], self.head):
            self.take(names.find_column(name, self.head))

    def take_named(self, name: str, option: str) -> str:
        if (column := names.find_column(name, self.head)) is None:
            raise InputError(
                f"{self.input.name} has no column {name!r} for {format_option(option)}. "
                + format_suggestion(name, self.head)
            )
        self.take(column)
        return column

    def take_explicit(self, role: str, is_required: bool = True) -> str | None:
        """Take the column that the option names for `role`, or else the model's."""
        option = getattr(self.options, role)
        if not (name := option or getattr(self.model.roles, role)):
            return None
        column = names.find_column(name, self.head)
        if column is None and option in ("first", "last"):
            column = self.get_outer_columns()[option]
        # A column index from training is valid only if the column count is fixed.
        if column is not None and (option or not name.isdigit() or self.model.layout == "long"):
            self.explicit_roles.add(role)
            return self.assign(role, column, "the option" if option else "the model")
        if name.lower() == "none":
            self.explicit_roles.add(role)
        elif option and is_required:
            self.take_named(name, role)
        return None

    def take_indicators(self, option: str | None, is_required: bool = True) -> str | None:
        """If `option` lists several 0/1 label columns, take them and return their names."""
        listed = [name.strip() for name in (option or "").split(",")]
        if len(listed) < 2 or not any(names.find_column(name, self.head) for name in listed):
            return None
        if not is_required and not all(names.find_column(name, self.head) for name in listed):
            self.take_ignored(listed)
            return None
        return ",".join(self.take_named(name, "label") for name in listed)

    def list_descriptive(self) -> list[str]:
        """Return the unassigned columns, except for channels and numbered samples."""
        return [
            column
            for column in self.unassigned
            if column not in self.reserved_channels
            and (not column[-1:].isdigit() or column.startswith(("Unnamed", "level")))
        ]

    def match_names(self, *patterns: str) -> list[str]:
        return names.match_column_names(self.list_descriptive(), *patterns)

    def match_keys(self, *patterns: str) -> list[str]:
        """Return the discrete columns that match `patterns`, or by default are named like an id."""
        descriptive = self.list_descriptive()
        matches = self.match_names(*patterns) if patterns else names.find_id_columns(descriptive)
        return [c for c in matches if names.normalize_name(c) == "id" or self.is_discrete(c)]

    def filter_by_content(self, *contents: Content) -> list[str]:
        return [column for column in self.unassigned if self.get_content(column) in contents]

    def get_content(self, column: str) -> Content:
        """Return the type of the first nonempty cells, wherever in the input they are."""
        if column not in self._contents:
            if self._is_head_empty(column) and not column.startswith("Unnamed"):
                self._find_cells([c for c in {*self.unassigned, column} if self._is_head_empty(c)])
            self._contents[column] = classify_column(self.head[column])
        return self._contents[column]

    def get_head_content(self, column: str) -> Content:
        return self._contents.get(column) or classify_column(self.head[column])

    def _is_head_empty(self, column: str) -> bool:
        return column not in self._contents and self.get_head_content(column) == "empty"

    def _find_cells(self, empty_columns: list[str]) -> None:
        for rows in self.input.iter_rows({f"any:{c}": Field((c,), "raw") for c in empty_columns}):
            for column in list(empty_columns):
                cells = combine_chunks(rows[f"any:{column}"])
                cells = trim_text(cells) if is_text(cells) else cells
                if len(cells := cells.filter(pc.invert(cells.is_null(nan_is_null=True)))):
                    self.head[column] = cells[:200].to_pylist()
                    empty_columns.remove(column)
            if not empty_columns:
                return
        self._contents |= dict.fromkeys(empty_columns, "empty")

    def get_outer_columns(self) -> dict[str, str]:
        """Return the first and last unassigned columns that are nonempty in the head."""
        orders = {"first": iter(self.unassigned), "last": reversed(self.unassigned)}
        return {
            end: next((c for c in order if self.get_head_content(c) != "empty"), "")
            for end, order in orders.items()
        }

    def parse_head(self, column: str, count: int | None = None) -> Floats:
        """Return the first cells as floats, with NaN for any that is not a number."""
        return np.array([parse_number(cell) for cell in self.head[column][:count]])

    def is_discrete(self, column: str) -> bool:
        """Return whether the column could hold ids or classes: text, dates or integers."""
        if (content := self.get_content(column)) == "number":
            return is_integral(self.parse_head(column))
        return content in ("text", "moment")

    def is_unique(self, column: str) -> bool:
        cells = list(map(str, self.head[column]))
        if len(set(cells)) < len(cells):
            return False
        hashes = []
        for rows in self.input.iter_rows({"id": Field((column,), "id")}):
            if rows["id"].null_count or len(ids := encode_keys(rows["id"])[1]) < len(rows):
                return False
            hashes.append(hash_keys(ids))
        return pd.Index(np.concatenate(hashes)).is_unique

    def is_varying_within(self, id: Field, column: str) -> bool:
        """Return whether any id has two values in `column`."""
        seen: dict[Any, Any] = {}
        for rows in self.input.iter_rows({"id": id, "kind": Field((column,), "id")}):
            rows = rows.drop_null()
            for row in rows.take(np.unique(encode_recordings(rows), True)[1]).to_pylist():
                if seen.setdefault(row["id"], row["kind"]) != row["kind"]:
                    return True
        return False

    def infer_time_field(self, columns: tuple[str, ...], is_required: bool = True) -> Field:
        """`columns` is one column of times, or one of dates and one of times of day."""
        content, first = self.get_content(columns[0]), str(self.head[columns[0]][0]).strip()
        if not self.has_numeric_times and (compact := find_compact_format(self.head[columns[0]])):
            return Field(columns, "datetime", is_required, compact)
        if content in ("number", "empty"):
            # Nanoseconds since 1970 exceed the integers that a float represents exactly.
            is_large = re.fullmatch(r"\d{16,19}", first)
            return Field(columns, "count" if is_large else "number", is_required)
        is_prefixed = content == "text" and re.fullmatch(r"\D+\d+", first)
        if is_prefixed and not parse_all_formats(pd.Series([first])):
            return Field(columns, "count", is_required)
        raw = Field(columns, "raw")
        blocks = (combine_chunks(rows["time"]) for rows in self.input.iter_rows({"time": raw}))
        location = f"{self.input.name}, column {columns[0]!r}"
        stored = self.model.sampling.time_format
        time_format = infer_datetime_format(blocks, self.options.day_first, stored, location)
        return replace(raw, form="datetime", is_required=is_required, format=time_format)


def is_integral(values: Floats) -> bool:
    return bool((values[np.isfinite(values)] % 1 == 0).all())
