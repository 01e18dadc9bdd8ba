"""Rows in scratch files, which every worker can read."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from tsclf.core.files import ResolvedPath
from tsclf.io.formats.cells import combine_chunks, decode_dictionary_types


@dataclass(frozen=True)
class Spill:
    """One batch of a scratch file."""

    path: ResolvedPath
    batch: int = 0

    def load(self, only: Collection[str] | None = None) -> pa.Table:
        with self.path.open() as stream:
            rows = pa.table(pa.ipc.open_file(stream).get_batch(self.batch))
        return rows.select([name for name in rows.column_names if only is None or name in only])


def write_spill(path: ResolvedPath, batches: list[pa.Table]) -> Spill:
    """Write an Arrow file. Dictionaries are decoded, so that a batch can be read by itself."""
    schema = decode_dictionary_types(batches[0].schema)
    path.parent.create_directory()
    with path.open("wb") as stream, pa.ipc.new_file(stream, schema) as writer:
        for rows in batches:
            columns = [combine_chunks(column) for column in rows.cast(schema).columns]
            writer.write_batch(pa.record_batch(columns, schema))
    return Spill(path)
