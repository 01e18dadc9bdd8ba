"""Parquet files, read by row group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import IO

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.io.formats.base import HEAD_CELLS, HEAD_ROWS, Chunk, InputTable
from tsclf.io.formats.file import File
from tsclf.io.formats.typed import (
    RangeIndex,
    create_chunk,
    create_table,
    iter_chunks,
    normalize_table,
)


def open_parquet(file: File, options: DataConfig) -> InputTable | None:
    with file.open() as stream:
        parquet = _open(stream)
        groups = [parquet.metadata.row_group(i) for i in range(parquet.num_row_groups)]
        sizes = [group.num_rows for group in groups]
        if not any(sizes) and file.is_one_of_several:
            return None
        index = _find_index(file, parquet.schema_arrow, sum(sizes), options)
        values = sum(g.column(i).num_values for g in groups[:1] for i in range(g.num_columns))
        count = min(max(HEAD_CELLS * sum(sizes[:1]) // max(values, 1), 60), HEAD_ROWS)
        top = pa.table(next(parquet.iter_batches(count, use_threads=False), {}))
    reader = _ParquetReader(file, options, index)
    top, dropped = reader.normalize(top, 0)
    chunks = partial(reader.iter_chunks, sizes)
    return create_table(file.name, top, chunks, unread=tuple(dropped))


def _open(stream: IO[bytes]) -> ParquetFile:
    return ParquetFile(stream, buffer_size=2**16, pre_buffer=False)


def _find_index(
    file: File, schema: pa.Schema, count: int, options: DataConfig
) -> RangeIndex | None:
    index = RangeIndex.from_schema(schema)
    if index is None or len(index.values) == count:
        return index
    if index.name.startswith("__") or index.name in (*options.ignore, *dict(file.keys)):
        return None
    raise InputError(
        f"{file.name} has some rows of a frame, without their index {index.name!r}. Save the "
        f"frame again after reset_index(), or set {format_option('ignore', index.name)}."
    )


@dataclass(frozen=True)
class _ParquetReader:
    file: File
    options: DataConfig
    index: RangeIndex | None

    def normalize(self, rows: pa.Table, first_row: int) -> tuple[pa.Table, list[str]]:
        rows = self.index.prepend_to(rows, first_row) if self.index else rows
        return normalize_table(rows, self.file.name, self.options)

    def iter_chunks(self, sizes: list[int], row_count: int) -> Iterator[Chunk]:
        name = self.file.name
        if max(sizes) > 4 * row_count or not (self.file.can_seek or len(sizes) == 1):
            yield from iter_chunks(name, self._iter_batches(row_count), row_count)
            return
        for number, (size, start) in enumerate(zip(sizes, accumulate([0, *sizes]), strict=False)):
            if size:
                yield create_chunk(name, start, size, partial(self._read_group, number, start))

    def _read_group(self, number: int, first_row: int, columns: list[str]) -> pa.Table:
        tensors = {name.rpartition(" channel_")[0] for name in columns} - {"", *columns}
        with self.file.open() as stream:
            rows = _open(stream).read_row_group(number, [*columns, *tensors], use_threads=False)
        return self.normalize(rows, first_row)[0]

    def _iter_batches(self, row_count: int) -> Iterator[pa.Table]:
        first_row = 0
        with self.file.open() as stream:
            for batch in _open(stream).iter_batches(row_count, use_threads=False):
                yield self.normalize(pa.table(batch), first_row)[0]
                first_row += len(batch)
