"""An input file on any file system, optionally compressed or inside an archive."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from lzma import LZMAError
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

import fsspec
import pyarrow as pa
from fsspec.compression import compr
from fsspec.spec import AbstractBufferedFile
from fsspec.utils import infer_compression

from tsclf.core.errors import InputError
from tsclf.core.files import ResolvedPath
from tsclf.io.formats.suffixes import PARQUET

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_PART = re.compile(r"part-\d{5}|\d+\.part$")
_PARQUET_PART = re.compile(r"part[.-]\d+[.-]|[0-9a-f]{32}-\d+\.")
_READ_AHEAD = 2**20  # s3fs would fetch 50 MB for each chunk
_IO_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    LZMAError,
    BadZipFile,
    tarfile.TarError,
    pa.ArrowInvalid,
)


@dataclass(frozen=True)
class File:
    """`name` is for messages, and `location` is independent of the working directory."""

    name: str
    location: ResolvedPath
    size: int
    stamp: str
    """Changes when the file does."""
    relative_path: str
    """Its path relative to the input directory, archive or glob prefix, or else its name."""
    member: str | None = None
    """Its name inside the archive at `location`."""
    keys: tuple[tuple[str, str | None], ...] = ()
    """The keys and values of partition directories such as `patient=7`."""
    is_one_of_several: bool = False

    @property
    def url(self) -> str:
        return self.location.url if self.member is None else f"{self.location.url}/{self.member}"

    @property
    def compression(self) -> str | None:
        name = self.member or self.location.name
        return None if ARCHIVE.search(name) else infer_compression(name)

    @property
    def path(self) -> PurePosixPath:
        """The decoded path, without a compression suffix."""
        path = PurePosixPath(self.location.parent.path.partition("?")[0], self.location.name)
        path = PurePosixPath(unquote(str(path))) if self.location.is_http else path
        path = path / self.member if self.member else path
        return path.with_suffix("") if self.compression else path

    @property
    def suffix(self) -> str:
        stem, dot, suffix = (self.member or self.location.name).rpartition("/")[2].rpartition(".")
        if self.compression:
            _, dot, suffix = stem.rpartition(".")
        return f".{suffix.lower()}" if dot else ""

    @property
    def can_seek(self) -> bool:
        """Whether random access is cheap in any process."""
        is_plain = self.member is None and not self.compression and not self.location.is_http
        return is_plain and "::" not in self.location.url

    @property
    def is_part(self) -> bool:
        """Whether it is a Dask or Spark part file, which may be empty."""
        pattern = _PARQUET_PART if self.suffix in PARQUET else _PART
        return self.is_one_of_several and pattern.match(self.path.name) is not None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        path = self.location
        filesystem = _get_download_cache(path, self.stamp) if path.is_http else path.filesystem
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(filesystem.open(path.path, block_size=_READ_AHEAD))
                if isinstance(stream, AbstractBufferedFile):  # its readline() accepts no size
                    stream = io.BufferedReader(stream)
                if self.member is not None:
                    stream = stack.enter_context(_open_member(stream, path.name, self.member))
                if self.compression:
                    stream = stack.enter_context(compr[self.compression](stream, mode="rb"))
                yield stream
        except _IO_ERRORS as error:
            raise create_read_error(self.name, error) from None


def create_read_error(name: str, error: object) -> InputError:
    reason = str(error).rstrip(".")
    return InputError(f"Cannot read {name}: {reason}. Check that it is complete and readable.")


@lru_cache(maxsize=1024)
def _get_download_cache(path: ResolvedPath, stamp: str) -> Any:
    """Many HTTP servers do not support ranges, so each version is downloaded once."""
    return fsspec.filesystem("simplecache", fs=path.filesystem, skip_instance_cache=True)


@contextmanager
def _open_member(stream: IO[bytes], archive_name: str, name: str) -> Iterator[IO[bytes]]:
    if archive_name.lower().endswith(".zip"):
        with ZipFile(stream) as archive:
            try:
                member = archive.open(name)
            except (RuntimeError, NotImplementedError) as error:  # such as a password
                raise BadZipFile(error) from None
            with member:
                yield member
    else:
        with tarfile.open(fileobj=stream) as tar:
            extracted = tar.extractfile(next(entry for entry in tar if entry.name == name))
            assert extracted is not None
            yield extracted


def list_members(archive: File) -> dict[str, int]:
    """Map the name of each file in `archive` to its size."""
    with archive.open() as stream:
        if archive.suffix == ".zip":
            return {m.filename: m.file_size for m in ZipFile(stream).infolist() if not m.is_dir()}
        with tarfile.open(fileobj=stream) as tar:
            return {entry.name: entry.size for entry in tar if entry.isfile()}
