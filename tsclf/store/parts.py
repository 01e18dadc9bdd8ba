"""The two file formats of a partition: Parquet for other tools, and NumPy arrays for training.

Parquet costs time and memory for each column of each part, which adds up for thousands of features.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib import format as npy
from numpy.typing import NDArray

from tsclf.core.files import ResolvedPath

BUFFER_BYTES = 4 << 20

Block = NDArray[Any]


def write_parquet(
    file: IO[bytes], id_columns: pa.Table, names: Sequence[str], dtype: str, blocks: Iterable[Block]
) -> None:
    """Features barely compress, and dictionaries and statistics would triple the time to write."""
    arrow_type = pa.type_for_alias(dtype)
    schema = pa.schema(
        chain(id_columns.schema, (pa.field(n, arrow_type, nullable=False) for n in names))
    )
    writer_options = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    # Without a buffer each of thousands of small writes would wait for the GIL.
    with (
        pa.BufferedOutputStream(pa.PythonFile(file, mode="w"), BUFFER_BYTES) as stream,
        pq.ParquetWriter(stream, schema, compression="none", **writer_options) as writer,
    ):
        start = 0
        for block in blocks:
            features = map(pa.array, np.ascontiguousarray(block.T))
            columns = [*id_columns.slice(start, len(block)).columns, *features]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            start += len(block)


def read_parquet(part: ResolvedPath, names: Sequence[str]) -> Block:
    # Arrow reads a local file itself, without the GIL.
    with pq.ParquetFile(part.path, filesystem=None if part.is_local else part.filesystem) as file:
        table = file.read(list(dict.fromkeys(names)), use_threads=False)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return np.array([columns[name].to_numpy() for name in names]).T


def write_arrays(file: IO[bytes], blocks: Iterable[Block]) -> None:
    """Write each block as consecutive `.npy` data, with one row per feature."""
    for block in blocks:
        columns = np.ascontiguousarray(block.T)
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(columns))
        file.write(columns.reshape(-1).view(np.uint8).data)


def read_arrays(part: ResolvedPath, positions: Sequence[int]) -> Block:
    bounds = [0, *(np.flatnonzero(np.diff(positions) != 1) + 1).tolist(), len(positions)]
    blocks = []
    with part.open() as file:
        start, size = 0, file.seek(0, os.SEEK_END)
        while start < size:
            file.seek(start)
            npy.read_magic(file)
            (width, rows), _, dtype = npy.read_array_header_1_0(file)
            start, column_bytes = file.tell(), rows * dtype.itemsize
            blocks.append(np.empty((len(positions), rows), dtype))
            for first, last in pairwise(bounds):  # adjacent features are read at once
                file.seek(start + positions[first] * column_bytes)
                file.readinto(blocks[-1][first:last].reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
            start += width * column_bytes
    return (blocks[0] if len(blocks) == 1 else np.hstack(blocks)).T
