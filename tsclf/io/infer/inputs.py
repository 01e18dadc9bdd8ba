"""All files or frames of an input as one table, whose columns are matched by name."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Schema
from tsclf.io import names, source
from tsclf.io.formats import File, InputTable, is_in_memory, open_table
from tsclf.io.formats.cells import classify_column, count_samples
from tsclf.io.formats.naming import rename_columns
from tsclf.io.infer.fields import ChunkPiece, Field
from tsclf.io.infer.paths import PathRoles, parse_path_roles

type Fields = Mapping[str, Field]

_LENGTH_SAMPLE_ROWS, _MAX_HEAD_ROWS = 32, 200
_PREVIEW_CELLS, _PREVIEW_ROWS = 100_000, (30, 20_000)
_IN_MEMORY_SCALE = 4
"""Interleaved ids recur in every piece, so larger pieces reduce the work on them."""


@dataclass(frozen=True)
class InputSource:
    """One file, frame or partition. It is cheap to pickle, unless its rows are in memory."""

    origin: Any
    table: InputTable | None
    """None for a partition, which is computed on the worker that needs its rows."""
    path: PathRoles = field(default_factory=dict)
    last_column: str | None = None
    """The input's name for its last column, if tables without a header differ in width."""
    options: DataConfig = field(default_factory=DataConfig)

    def iter_pieces(
        self, fields: Fields, rows: int | None = None, is_ragged: bool = False, scale: int = 1
    ) -> Iterator[tuple[ChunkPiece, float]]:
        """Yield pieces of about `rows` rows, or `scale` times the default, with sample counts."""
        table = self.table or open_table(self.origin, self.options)
        if table is None:
            return
        fields = self._bind_fields(table, fields)
        samples = [f for name, f in fields.items() if name.startswith("samples:")]
        per_row = sum(_estimate_samples_per_row(table, f) for f in samples)
        if rows is None:
            series_per_row = sum(f.form != "number" for f in samples)
            weight = max(per_row, source.MIN_SERIES_WEIGHT * series_per_row, 1)
            # Each column of a chunk has a fixed cost, so many columns need more rows.
            width = sum(len(f.columns) for f in samples)
            min_rows = min(width, 256, 4 * source.PART_SAMPLES / weight)
            rows = int(max(scale * source.PART_SAMPLES / 4 / weight, min_rows, 1))
        is_ragged = is_ragged or any(f.form == "row" for f in fields.values())
        settings = table.decimal, next(iter(table.head)), is_ragged, self.options.skip_bad_rows
        for chunk in table.chunks(rows):
            yield ChunkPiece(chunk, fields, *settings), chunk.size * per_row

    @property
    def recording(self) -> str:
        """The id of its rows, unless a column gives one."""
        return self.path.get("id", self.path.get("name", "0"))

    def has_column(self, column: str) -> bool:
        return self.table is None or names.find_column(column, self.table.head) is not None

    def _bind_fields(self, table: InputTable, fields: Fields) -> dict[str, Field]:
        """Return the fields with this table's column names and the values from its path."""
        aliases = {column: column for column in table.head}
        if self.last_column:
            aliases[self.last_column] = aliases.pop(next(reversed(aliases)))
        needed = {column for spec in fields.values() for column in spec.columns}
        if missing := needed - aliases.keys():
            others = {
                names.normalize_name(c): name for c, name in aliases.items() if c not in needed
            }
            aliases |= {
                c: others[key] for c in missing if (key := names.normalize_name(c)) in others
            }
        bound = {}
        for name, spec in fields.items():
            indices = [index for index, column in enumerate(spec.columns) if column in aliases]
            if not self._is_sufficient(name, spec, indices):
                absent = (column for column in spec.columns if column not in aliases)
                raise InputError(
                    f"{table.name} has no column {format_values(absent, 3)}, unlike other files. "
                    f"It has {format_values(table.head)}. Give them the same columns, or select "
                    f"columns with {format_option('ignore')} or {format_option('channels')}."
                )
            columns = tuple(aliases[spec.columns[index]] for index in indices)
            constant = (self.path | {"id": self.recording}).get(spec.constant or "")
            bound[name] = replace(spec, columns=columns, constant=constant)
        return bound

    def _is_sufficient(self, name: str, spec: Field, indices: list[int]) -> bool:
        """Return whether the field can be read from only the columns at `indices`."""
        if len(indices) == len(spec.columns) or name.startswith("any:"):
            return True
        if spec.form == "row":  # a shorter series is valid, but not one with missing columns
            return bool(indices and (self.last_column or indices[-1] - indices[0] < len(indices)))
        return name.startswith("samples:") and "kind" in self.path  # another sensor's column


def _estimate_samples_per_row(table: InputTable, samples: Field) -> float:
    if samples.form != "list" or not samples.columns:
        return max(len(samples.columns), 1)
    cells = table.head[samples.columns[0]][:_LENGTH_SAMPLE_ROWS]
    return sum(count_samples(cell, table.decimal) for cell in cells) / len(cells)


@dataclass(frozen=True)
class Input:
    name: str
    members: list[InputSource]
    head: dict[str, list[Any]]
    """Every column of any member, with its first cells."""
    first_table: InputTable
    skipped: dict[str, str]
    """The error message for each file that could not be read."""

    @classmethod
    def open(
        cls,
        origins: Sequence[Any],
        options: DataConfig,
        model: Schema | None = None,
        paths: Mapping[File, PathRoles] | None = None,
    ) -> Self:
        """`paths` replaces the result of matching `path_pattern`."""
        stored = (model or Schema()).format
        skipped: dict[str, str] = {}
        if isinstance(origins[0], File):
            pattern = options.path_pattern or stored.path_pattern
            paths = paths or parse_path_roles(origins, pattern, not options.path_pattern)
            channels = options.channels or stored.declared_channels
            file_options = options.model_copy(update={"channels": channels})
            opener = partial(_open_or_skip, file_options, stored.column_names, skipped)
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                tables = list(map(opener, paths) if len(paths) < 2 else pool.map(opener, paths))
            members = [InputSource(f, t, paths[f]) for f, t in zip(paths, tables, strict=True) if t]
            members = _drop_incomplete(members, skipped) if options.skip_bad_files else members
        elif options.path_pattern:
            raise InputError(
                f"{format_option('path_pattern')} needs files, and the input has none."
            )
        elif is_in_memory(origins[0]):
            tables = [open_with_stored_names(o, options, stored.column_names) for o in origins]
            members = [InputSource(o, t) for o, t in zip(origins, tables, strict=True) if t]
        else:
            members = [InputSource(origin, None) for origin in origins]
        row_options = DataConfig(sentinels=options.sentinels, skip_bad_rows=options.skip_bad_rows)
        members = [replace(member, options=row_options) for member in members]
        return cls.from_members(members, skipped, options)

    @classmethod
    def from_members(
        cls, members: list[InputSource], skipped: dict[str, str], options: DataConfig
    ) -> Self:
        opened = (member.table or open_table(member.origin, options) for member in members)
        first = next(filter(None, opened), None)
        if first is None:
            errors = " ".join(list(skipped.values())[:3])
            raise InputError(errors or "The input has no rows. Give data that holds series.")
        tables = [member.table for member in members if member.table] or [first]
        if others := [table for table in tables if table.has_header != first.has_header]:
            raise InputError(
                f"Only one of {first.name} and {others[0].name} has a header. Give files with the "
                f"same columns, or name them with {format_option('columns')}."
            )
        widest = max(tables, key=lambda table: len(table.head))
        if not first.has_header and len({len(table.head) for table in tables}) > 1:
            if not any("kind" in member.path for member in members):
                members = [replace(m, last_column=next(reversed(widest.head))) for m in members]
            tables = [widest]
        name = first.name if len(members) == 1 else "The input"
        return cls(name, members, _merge_heads(tables), first, skipped)

    @cached_property
    def path_fields(self) -> set[str]:
        return set(self.members[0].path)

    @property
    def is_directory(self) -> bool:
        """Whether each file may be a separate recording."""
        return bool(self.path_fields) and (len(self.members) > 1 or self.path_fields != {"name"})

    def get_declared(self, attribute: str) -> Any:
        """Return the layout or task that the files declare, if they agree."""
        values = {getattr(m.table or self.first_table, attribute) for m in self.members} - {None}
        return values.pop() if len(values) == 1 else None

    def get_declared_rate(self, has_times: bool) -> float | None:
        """Files may declare different rates only if their rows have times."""
        rates = {m.table.rate: m.table.name for m in self.members if m.table and m.table.rate}
        if len(rates) > 1 and not has_times:
            (rate, name), (other_rate, other_name) = list(rates.items())[:2]
            raise InputError(
                f"{name} states a rate of {rate:g} Hz, and {other_name} one of {other_rate:g} Hz. "
                "Give files of one rate, or add a time column to each."
            )
        return next(iter(rates)) if len(rates) == 1 else None

    def get_declared_units(
        self, channels: Collection[str], model_units: Mapping[str, str]
    ) -> dict[str, str]:
        """Return each channel's unit, on which the files and `model_units` must agree."""
        units = {name: (unit, "the model") for name, unit in model_units.items()}
        for table in filter(None, (member.table for member in self.members)):
            for name in {*channels} & {name for name, unit in table.units.items() if unit}:
                unit, owner = units.setdefault(name, (table.units[name], table.name))
                spellings = map(names.normalize_name, (unit, table.units[name]))
                if len({spelling.replace("\u03bc", "u") for spelling in spellings}) > 1:
                    raise InputError(
                        f"{table.name} gives {name!r} in {table.units[name]}, and {owner} in "
                        f"{unit}. Convert them to one unit."
                    )
        return {name: units[name][0] for name in sorted(units)}

    def load(self, fields: Fields) -> list[pa.Table]:
        """Read `fields` of all rows into memory, in parallel."""
        pieces = (p for m in self.members for p, _ in m.iter_pieces(fields, scale=_IN_MEMORY_SCALE))
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return list(pool.map(ChunkPiece.load, pieces))

    def iter_rows(self, fields: Fields, last_first: bool = False) -> Iterator[pa.Table]:
        """Yield `fields` of all rows in chunks. `last_first` reverses them where that is cheap."""
        for member in self.members[:: -1 if last_first else 1]:
            sized = member.iter_pieces(fields, self.preview_row_count, is_ragged=True)
            pieces: Iterator[ChunkPiece] = (piece for piece, _ in sized)
            if last_first and (first := next(pieces, None)):
                pieces = chain([first], pieces if first.chunk.holds_data else list(pieces)[::-1])
            yield from filter(len, (piece.load() for piece in pieces))

    def read_preview(self, fields: Fields) -> pa.Table:
        """Return the same first rows, however the input is compressed or divided into files."""
        return take_first_rows(self.iter_rows(fields), self.preview_row_count)

    @cached_property
    def preview_row_count(self) -> int:
        heads = self.head.values() if len(self.head) < 100 else ()
        lengths = [count_samples(c[0]) for c in heads if classify_column(c[:2]) == "list"]
        width = len(self.head) - len(lengths) + sum(lengths)
        return min(max(_PREVIEW_CELLS // max(width, 1), _PREVIEW_ROWS[0]), _PREVIEW_ROWS[1])


def take_first_rows(tables: Iterator[pa.Table], count: int) -> pa.Table:
    taken = []
    for rows in tables:
        taken.append(rows[:count])
        if (count := count - len(rows)) <= 0:
            break
    if not taken:
        raise InputError("The input has no valid rows. Give data that holds series.")
    return pa.concat_tables(taken)


def open_with_stored_names(
    origin: Any, options: DataConfig, stored_names: Sequence[str] | None
) -> InputTable | None:
    """Open a table. If its columns are only numbered, give them a model's `stored_names`."""
    if not stored_names or options.columns:
        return open_table(origin, options)
    if isinstance(origin, File) and origin.suffix in (".mat", ".npy"):
        return open_table(origin, options.model_copy(update={"columns": tuple(stored_names)}))
    table = open_table(origin, options)
    if table and all(column.isdigit() for column in table.head):
        # New data need not have the label column of the training files.
        labels = names.match_column_names(stored_names, names.LABEL[0])
        for columns in (stored_names, [name for name in stored_names if name not in labels]):
            if len(columns) == len(table.head):
                return rename_columns(table, columns, replaces_header=False)
    return table


def _open_or_skip(
    options: DataConfig, remembered: Sequence[str], skipped: dict[str, str], file: File
) -> InputTable | None:
    try:
        table = open_with_stored_names(file, options, remembered)
    except InputError as error:
        if not options.skip_bad_files:
            raise
        skipped[file.name] = str(error)
        return None
    return table and replace(table, head={c: v[:_MAX_HEAD_ROWS] for c, v in table.head.items()})


def _drop_incomplete(members: list[InputSource], skipped: dict[str, str]) -> list[InputSource]:
    """Drop the files that lack some of the most common columns of their sensor."""
    tables = [(m, m.table) for m in members if m.table]
    shapes = [(m.path.get("kind"), frozenset(map(names.normalize_name, t.head))) for m, t in tables]
    common = {kind: columns for (kind, columns), _ in reversed(Counter(shapes).most_common())}
    for (_, table), (kind, columns) in zip(tables, shapes, strict=True):
        if not columns >= common[kind]:
            skipped[table.name] = f"{table.name} lacks columns that the other files have."
    return [member for member, table in tables if table.name not in skipped]


def _merge_heads(tables: list[InputTable]) -> dict[str, list[Any]]:
    head = {column: list(cells) for column, cells in tables[0].head.items()}
    for table in tables[1:]:
        unmatched = {}
        if not table.head.keys() <= head.keys():
            unmatched = {names.normalize_name(c): c for c in head if c not in table.head}
        for column, cells in table.head.items():
            name = column if column in head else unmatched.get(names.normalize_name(column), column)
            if len(merged := head.setdefault(name, [])) < _MAX_HEAD_ROWS:
                merged += cells
    return head
