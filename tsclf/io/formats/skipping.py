"""Skipping and counting malformed rows, for files and pipes."""

import json
import logging
import re
import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
import pyarrow as pa

from tsclf.core.errors import InputError, SkippedFilesWarning, format_option
from tsclf.io.formats.cells import CellError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkipCounts:
    """The skipped lines of some rows. It is carried in the metadata of their Arrow table."""

    non_data_lines: int = 0
    bad_rows: int = 0
    first_error: str = ""

    def __add__(self, other: SkipCounts) -> SkipCounts:
        return SkipCounts(
            self.non_data_lines + other.non_data_lines,
            self.bad_rows + other.bad_rows,
            self.first_error or other.first_error,
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> SkipCounts:
        return cls(*json.loads((table.schema.metadata or {}).get(b"skipped", b"[]")))

    def attach_to(self, table: pa.Table) -> pa.Table:
        if self == SkipCounts():
            return table
        # Unlike replace_schema_metadata, this keeps the row count of a table without columns.
        metadata = {b"skipped": json.dumps(astuple(self))}
        return pa.Table.from_batches(table.to_batches(), table.schema.with_metadata(metadata))

    def report(self) -> None:
        if count := self.non_data_lines:
            log.warning("Left out %d line(s) of titles, comments, units or totals.", count)
        if self.bad_rows:
            message = f"Skipped {self.bad_rows:,} malformed row(s), such as {self.first_error}."
            warnings.warn(message, SkippedFilesWarning, stacklevel=3)


def count_bad_lines(
    errors: list[CellError], name: str, first_line: int, skip_bad_rows: bool
) -> SkipCounts:
    """Count `errors`, whose rows are relative to `first_line`, or raise for the first of them."""
    if not errors:
        return SkipCounts()
    description = f"{name}, line {first_line + errors[0].row + 1}: {errors[0].problem}"
    if not skip_bad_rows:
        raise _create_row_error(description)
    return SkipCounts(0, len(errors), description)


def _create_row_error(description: str) -> InputError:
    advice = f"{format_option('skip_bad_rows', True)} skips such rows"
    if re.search(r", line [12]?\d\b", description):
        advice += f", and {format_option('skip_rows')} skips the lines of a preamble"
    return InputError(f"{description}. {advice}.")


def convert_rows(
    table: pa.Table,
    convert: Callable[[pa.Table], pa.Table],
    locate_row: Callable[[int], str],
    skip_bad_rows: bool,
) -> pa.Table:
    """Return `convert(table)`. A row for which it raises `CellError` is skipped or reported."""
    counts = SkipCounts.from_table(table)
    try:
        return counts.attach_to(convert(table))
    except CellError as error:
        # If the reader has skipped rows already, `error.row` no longer maps to a line.
        description = counts.first_error or f"{locate_row(error.row)}, {error.problem}"
    if not skip_bad_rows:
        raise _create_row_error(description)
    is_valid = np.ones(len(table), bool)
    pending = [(0, len(table))]
    while pending:
        start, stop = pending.pop()
        try:
            convert(table[start:stop])
        except CellError as error:
            is_valid[row := start + error.row] = False
            middle = (row + 1 + stop) // 2  # bisection avoids quadratic time for many bad rows
            ranges = (start, row), (row + 1, middle), (middle, stop)
            pending += [(low, high) for low, high in ranges if low < high]
    counts += SkipCounts(0, int((~is_valid).sum()), description)
    return counts.attach_to(convert(table.filter(is_valid)))
