"""The feature store: tables in parts, each tied to one input and one plan.

    TABLE/part-000000-KEY.parquet         `id`, the keys of a window or beat, and the features
    TABLE/_SUCCESS                        written after all parts
    TABLE/_tsclf/manifest.json            format version, input fingerprint, plan
    TABLE/_tsclf/part-000000-KEY.receipt  the part's checksum and the metadata of its series

KEY is a hash of the manifest, so a part is never mistaken for another table's. A part is valid once
its `.receipt` file, written last, has its checksum. A store is a directory of tables named
`_features-KEY`, whose parts end in `.arrays`. It may be a table itself, as Parquet readers skip
names that start with `_` or `.`.
"""

import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tsclf.core.errors import InputError, format_values
from tsclf.core.files import Location, ResolvedPath, acquire_lock, open_atomic, write_text
from tsclf.core.files.outputs import TABLE_MANIFEST
from tsclf.core.files.writing import remove_stale_temporary_files
from tsclf.core.signals import Floats, SeriesMetadata
from tsclf.store.parts import BUFFER_BYTES, read_arrays, read_parquet, write_arrays, write_parquet

FORMAT = 3

_PART_NAME = re.compile(r"part-\d{6,}-(?P<key>[0-9a-f]{16})\.(parquet|arrays|receipt)")
_SUCCESS = "_SUCCESS"
_TABLE_PREFIX = "_features-"


class PartitionMetadata(NamedTuple):
    """The series count and the reading notes of a verified partition."""

    series_count: int
    notes: Counter[str]


class TableDirectory:
    """The files of one table. Its manifest lists everything that the features depend on."""

    def __init__(self, location: Location, manifest_text: str) -> None:
        self.location = _resolve_directory(location)
        self.filesystem, self.path = self.location.filesystem, self.location.path
        self._manifest_text = manifest_text
        self.manifest: dict[str, Any] = json.loads(manifest_text)
        self.key = _compute_key(manifest_text)
        self._file_format = self.manifest.get("form", "parquet")

    def __reduce__(self) -> tuple[Any, ...]:
        return TableDirectory, (self.location, self._manifest_text)

    @classmethod
    def from_output_manifest(cls, location: Location, manifest: Mapping[str, Any]) -> Self:
        """Return the Parquet table of `manifest`, directly in `location`."""
        return cls(location, json.dumps({"format": FORMAT, "form": "parquet", **manifest}))

    @classmethod
    def open(cls, location: Location) -> Self | None:
        """Return the table in `location`, or None if that has no readable manifest."""
        path = _resolve_directory(location)
        try:
            table = cls(path, path.filesystem.cat_file((path / TABLE_MANIFEST).path).decode())
            version = int(table.manifest["format"])
        except (
            FileNotFoundError,
            NotADirectoryError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
        ):
            return None
        if version > FORMAT:
            raise InputError(
                f"{location} holds features in format {version}, and this tsclf reads formats up "
                f"to {FORMAT}. Upgrade tsclf, or choose another directory."
            )
        return table

    @classmethod
    def from_store_manifest(cls, store: Location, manifest: Mapping[str, Any]) -> Self:
        """Return the table of `manifest` in a subdirectory of `store`."""
        manifest_text = json.dumps({"format": FORMAT, "form": "arrays", **manifest})
        name = f"{_TABLE_PREFIX}{_compute_key(manifest_text)}"
        return cls(_resolve_directory(store) / name, manifest_text)

    @property
    def is_complete(self) -> bool:
        return (self.location / _SUCCESS).exists()

    def lock(self) -> AbstractContextManager[None]:
        """Let one run at a time write the table. Object stores have no locks, and rely on keys."""
        return acquire_lock(self.location / "_tsclf/lock")

    def _open_atomically(self, file: ResolvedPath) -> AbstractContextManager[IO[bytes]]:
        """The temporary file is in `_tsclf`, which only the holder of the lock cleans up."""
        return open_atomic(file, temporary_directory=self.location / "_tsclf")

    def initialize(self) -> None:
        """Write the manifest, and remove the files of a previous table or a crashed run."""
        existing = self.open(self.location)
        if existing is None or existing.key != self.key:
            self._remove_files(keep_key=self.key)
            write_text(self.location / TABLE_MANIFEST, self._manifest_text)
        if self.location.is_local:
            remove_stale_temporary_files(Path(self.location))
            remove_stale_temporary_files(Path(self.location, "_tsclf"))

    def finalize(self) -> None:
        if not self.is_complete:
            with self._open_atomically(self.location / _SUCCESS):
                pass

    def remove(self) -> None:
        """Delete the table's files, and its directories if they are then empty."""
        with self.lock():
            self.initialize()
            self._remove_files()
            self._remove(TABLE_MANIFEST)
        for path in (self.location / "_tsclf", self.location):
            with suppress(OSError):
                self.filesystem.rmdir(path.path)

    def write(
        self,
        index: int,
        blocks: Iterable[Floats],
        metadata: SeriesMetadata,
        notes: Counter[str],
    ) -> PartitionMetadata:
        """Write one partition from one or more blocks of its rows."""
        if not (self.location / TABLE_MANIFEST).exists():
            raise InputError(
                f"A worker cannot access {self.path}. Use a path or URL that all workers share."
            )
        self._remove(_SUCCESS)
        with self._open_atomically(self._get_part_path(index)) as file:
            if self._file_format == "arrays":
                write_arrays(file, blocks)
            else:
                id_columns = to_arrow(build_id_columns(metadata.ids, metadata.keys))
                write_parquet(
                    file, id_columns, self.manifest["names"], self.manifest["dtype"], blocks
                )
        attributes = json.dumps({"checksum": self._compute_checksum(index), "notes": notes})
        table = to_arrow(metadata.frame).replace_schema_metadata({"tsclf": attributes})
        with open_atomic(self._get_metadata_path(index)) as file:
            pq.write_table(table, file, write_page_checksum=True)
        return PartitionMetadata(len(metadata), notes)

    def verify(self, index: int) -> PartitionMetadata | None:
        """Return the metadata of partition `index`, or None if a file is missing or corrupt."""
        try:
            table, attributes = self._read_metadata_file(index)
            if attributes["checksum"] == self._compute_checksum(index):
                return PartitionMetadata(len(table), Counter(attributes["notes"]))
        except OSError, ValueError, KeyError, TypeError:
            pass
        return None

    def read_metadata(self, index: int) -> tuple[SeriesMetadata, Counter[str]]:
        """Return the series metadata and the reading notes of partition `index`."""
        table, attributes = self._read_metadata_file(index)
        return SeriesMetadata(table.to_pandas()), Counter(attributes["notes"])

    def read(self, index: int, names: Sequence[str]) -> Floats:
        """Return the features `names` of partition `index`, with one row per series."""
        if self._file_format == "parquet":
            return read_parquet(self._get_part_path(index), names)
        return read_arrays(self._get_part_path(index), [self._positions[name] for name in names])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.manifest["names"])}

    def _read_metadata_file(self, index: int) -> tuple[pa.Table, dict[str, Any]]:
        with pq.ParquetFile(
            self._get_metadata_path(index).path,
            filesystem=self.filesystem,
            page_checksum_verification=True,
        ) as file:
            return file.read(use_threads=False), json.loads(file.metadata.metadata[b"tsclf"])

    def _compute_checksum(self, index: int) -> int:
        checksum = 0
        with self._get_part_path(index).open() as file:
            for block in iter(partial(file.read, BUFFER_BYTES), b""):
                checksum = zlib.crc32(block, checksum)
        return checksum

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.rm_file((self.location / name).path)

    def _remove_files(self, keep_key: str | None = None) -> None:
        self._remove(_SUCCESS)
        for file in (*self.location.list_children(), *(self.location / "_tsclf").list_children()):
            if (match := _PART_NAME.fullmatch(file.name)) and match["key"] != keep_key:
                self.filesystem.rm_file(file.path)

    def _get_part_path(self, index: int) -> ResolvedPath:
        return self.location / f"part-{index:06d}-{self.key}.{self._file_format}"

    def _get_metadata_path(self, index: int) -> ResolvedPath:
        return self.location / f"_tsclf/part-{index:06d}-{self.key}.receipt"


def find_all_tables(store: Location) -> list[TableDirectory]:
    """Return the table that `store` itself may be, and the tables inside it."""
    return list(filter(None, [TableDirectory.open(store), *list_tables(store)]))


def list_tables(store: Location) -> list[TableDirectory]:
    """Return the tables in subdirectories of `store`."""
    paths = [
        path
        for path in _resolve_directory(store).list_children()
        if path.name.startswith(_TABLE_PREFIX)
    ]
    return list(filter(None, map(TableDirectory.open, paths)))


def validate_table_directory(location: Location) -> None:
    """Reject a directory with unrelated files, which would corrupt the Parquet data set."""
    directory = _resolve_directory(location)
    if (directory / TABLE_MANIFEST).exists():
        return
    names = [path.name for path in directory.list_children()]
    if foreign := [name for name in names if name == _SUCCESS or name[0] not in "._"]:
        raise InputError(
            f"{location} holds files that tsclf did not write: {format_values(foreign, 3)}. "
            "Choose a new or empty directory."
        )


def build_id_columns(ids: np.ndarray, keys: pd.DataFrame | None) -> pd.DataFrame:
    """Return the leading columns of every table of features or predictions."""
    return pd.DataFrame({"id": ids} | ({} if keys is None else {k: keys[k].array for k in keys}))


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Strings get one Arrow type, whether they are `str` or `object`, and even with no rows."""
    arrays = [pa.array(column) for _, column in frame.items()]
    text_types = (pa.null(), pa.string())
    arrays = [
        array.cast(pa.large_string()) if array.type in text_types else array for array in arrays
    ]
    return pa.Table.from_arrays(arrays, names=list(frame))


def _compute_key(manifest: str) -> str:
    return hashlib.sha256(manifest.encode()).hexdigest()[:16]


def _resolve_directory(location: Location) -> ResolvedPath:
    if (path := ResolvedPath.from_location(location)).is_file():
        raise InputError(f"{location} is a file. Give a directory for the features.")
    return path
