"""Workbooks. A sheet is converted to CSV, so its titles and totals are handled as in text."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values, warn
from tsclf.io.formats.base import InputTable, import_optional
from tsclf.io.formats.cells import classify_column
from tsclf.io.formats.file import File, create_read_error
from tsclf.io.formats.text import open_text

_EPOCH_DAYS = (date(1899, 12, 31).toordinal(), date(1904, 1, 1).toordinal())


@dataclass(frozen=True, kw_only=True)
class Sheet(File):
    book: File
    title: str
    is_visible: bool

    @property
    def url(self) -> str:
        return f"{self.book.url}/{self.title}"

    @property
    def path(self) -> PurePosixPath:
        return self.book.path / f"{self.title}{self.suffix}"

    @property
    def can_seek(self) -> bool:
        return False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        yield io.BytesIO(_to_csv(self.book, self.title))


def list_sheets(book: File) -> list[Sheet]:
    with _open_workbook(book) as workbook:
        entries = [s for s in workbook.sheets_metadata if "WorkSheet" in str(s.typ)]
    return [_create_sheet(book, s.name, "Hidden" not in str(s.visible)) for s in entries]


def _create_sheet(book: File, title: str, is_visible: bool) -> Sheet:
    relative = f"{book.relative_path.rpartition('.')[0]}/{title}{book.suffix}"
    fields = f"{book.name}/{title}", book.location, book.size, f"{book.stamp} {title}", relative
    return Sheet(*fields, book.member, book=book, title=title, is_visible=is_visible)


def find_data_sheets(book: File, excluded_url: str | None) -> list[File]:
    """Return the visible sheets with numeric tables. Several are read like a directory."""
    try:
        sheets = list_sheets(book)
    except InputError:
        return [book]  # opening it raises again, where skip_bad_files applies
    if len(sheets) == 1:
        return [book]
    sheets = [s for s in sheets if s.url != excluded_url and _to_csv(book, s.title).strip()]
    visible = [sheet for sheet in sheets if sheet.is_visible] or sheets
    tables = {sheet: columns for sheet in visible if (columns := _get_numeric_table_columns(sheet))}
    if len(set(tables.values())) > 1:
        raise InputError(
            f"{book.name} has different tables on the sheets "
            f"{format_values(s.title for s in tables)}. "
            f"Name the one to read, as in '{next(iter(tables)).name}'."
        )
    selected = list(tables) or visible[:1]
    if rest := [sheet.title for sheet in sheets if sheet not in selected]:
        warn(
            f"Ignored the hidden or non-numeric sheet(s) {format_values(rest)}. To read one, name "
            f"it, as in '{book.name}/{rest[0]}'."
        )
    if len(selected) == 1:
        return [replace(selected[0], relative_path=book.relative_path)]
    return [*selected] or [book]


def _get_numeric_table_columns(sheet: Sheet) -> frozenset[str]:
    try:
        table = open_sheet(sheet, DataConfig(skip_rows=0, skip_bad_rows=True))
    except InputError:
        return frozenset()
    head = table.head if table else {}
    has_numbers = any(classify_column(cells) in ("number", "list") for cells in head.values())
    return frozenset(head if has_numbers else ())


def open_sheet(file: File, options: DataConfig) -> InputTable | None:
    if not isinstance(file, Sheet):
        if not (sheets := list_sheets(file)):
            raise InputError(f"{file.name} has no worksheet.")
        file = replace(sheets[0], name=file.name)
    return open_text(file, options.model_copy(update={"separator": ",", "encoding": "utf-8"}))


@contextmanager
def _open_workbook(book: File) -> Iterator[Any]:
    calamine = import_optional("python_calamine", "excel", book.name)
    with book.open() as stream:
        try:
            yield calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.CalamineError as error:
            raise create_read_error(book.name, f"invalid workbook ({error})") from None


@lru_cache(maxsize=4)
def _to_csv(book: File, title: str) -> bytes:
    with _open_workbook(book) as workbook:
        can_merge = book.suffix != ".ods"
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=can_merge)
        rows = sheet.to_python(skip_empty_area=False)
    # A vertically merged cell applies to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    # Empty rows are kept, so that line numbers equal row numbers.
    columns = [
        _format_column(cells) for cells in zip(*rows, strict=True) if any(c != "" for c in cells)
    ]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def _format_column(cells: Sequence[Any]) -> list[str]:
    """Use one date format for the column, although calamine returns midnight as a bare date."""
    times = [cell for cell in cells if isinstance(cell, datetime | time)]
    precision = "milliseconds" if any(cell.microsecond for cell in times) else "seconds"
    # A time of day that passes 24:00 is returned as a date just after the workbook's epoch.
    last_day = max((cell.toordinal() for cell in cells if isinstance(cell, date)), default=0)
    epoch = next((day for day in _EPOCH_DAYS if 0 < last_day - day < 60), None)

    def format_cell(cell: Any) -> str:
        if isinstance(cell, timedelta):
            cell = cell.total_seconds()
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        if isinstance(cell, time):
            return ("0 days " if epoch else "") + cell.isoformat(precision)
        if isinstance(cell, date) and times:
            clock = (cell.time() if isinstance(cell, datetime) else time()).isoformat(precision)
            day = f"{cell.toordinal() - epoch} days" if epoch else cell.isoformat()[:10]
            return f"{day} {clock}"
        return str(cell)

    return list(map(format_cell, cells))
