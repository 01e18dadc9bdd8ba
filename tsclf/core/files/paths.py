"""A path or URL that is resolved once, and is valid in any working directory or worker."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tarfile import TarError
from typing import IO, Any
from zipfile import BadZipFile

import fsspec
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from tsclf.core.errors import InputError

Location = str | os.PathLike[str]
"""A local path, an fsspec URL or a `ResolvedPath`."""


@dataclass(frozen=True)
class ResolvedPath:
    """A path together with its file system, which keeps the host, port and archive of a URL.

    `url` identifies it in messages and fingerprints. Files are opened through `filesystem` and
    `path`, because converting between them and a URL loses information.
    """

    filesystem: fsspec.AbstractFileSystem = field(compare=False, repr=False)
    path: str
    url: str

    @classmethod
    def from_location(cls, location: Location) -> ResolvedPath:
        """Resolve `location`. A local path becomes absolute, with `~` expanded."""
        if isinstance(location, ResolvedPath):
            return location
        text = os.fspath(location)
        if "://" not in text:
            # Unlike pathlib, this leaves a name such as `~draft.csv` alone.
            path = Path(os.path.expanduser(text)).absolute().as_posix()  # noqa: PTH111
            return cls(LocalFileSystem(), path, path)
        chain, chained, last = text.rpartition("::")
        if chained and "://" not in last and chain.count("[") == chain.count("]"):  # not IPv6
            text = f"{chain}::{make_path_posix(last)}"
        try:
            filesystem, path = fsspec.url_to_fs(text)
        except (ImportError, ValueError, OSError, BadZipFile, TarError) as error:
            raise InputError(f"Cannot open {text}: {str(error).rstrip('.')}.") from None
        filesystem.invalidate_cache()  # fsspec reuses instances and their directory listings
        is_local = isinstance(filesystem, LocalFileSystem)
        return cls.from_location(path) if is_local else cls(filesystem, path.rstrip("/"), text)

    def __str__(self) -> str:
        return self.url

    def __fspath__(self) -> str:
        if not self.is_local:
            raise InputError(f"{self} is a URL. Give a local path.")
        return self.path

    def __truediv__(self, name: str) -> ResolvedPath:
        path, query = self._split()
        return self.with_path(f"{path.rstrip('/')}/{name}{query}" if path else name)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def is_http(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    @property
    def bucket(self) -> str | None:
        """The bucket, on an object store. Only their paths have no root marker."""
        is_store = self.filesystem.async_impl and not (self.filesystem.root_marker or self.is_http)
        return self.path.partition("/")[0] if is_store else None

    @property
    def name(self) -> str:
        """The last part of the path, without a query."""
        return self._split()[0].rpartition("/")[2]

    @property
    def parent(self) -> ResolvedPath:
        path, query = self._split()
        directory, slash, _ = path.rpartition("/")
        return self.with_path((directory or slash) + query)

    def with_path(self, path: str) -> ResolvedPath:
        """Resolve another path on the same file system, such as a result of `filesystem.find`."""
        if self.is_local:
            return ResolvedPath(self.filesystem, path, path)
        protocol, _, rest = self.url.partition("://")
        link, chained, chain = rest.partition("::")
        current, other = (p.split("://")[-1].lstrip("/") for p in (self.path, path))
        if current and (match := re.fullmatch(rf"([^?]*){re.escape(current)}/?(\?.*)?", link)):
            head, tail = match[1], match[2] or ""
        else:
            head, tail = f"{link.rstrip('/')}/" if link else "", ""
        return ResolvedPath(
            self.filesystem, path, f"{protocol}://{head}{other}{tail}{chained}{chain}"
        )

    @contextmanager
    def open(self, mode: str = "rb", **options: Any) -> Iterator[IO[bytes]]:
        # This frame keeps the file system alive, because an archive's closes when collected.
        try:
            with self.filesystem.open(self.path, mode, **options) as file:
                yield file
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT) and "w" in mode:
                error.filename = error.filename or self.url  # write() does not name the file
            raise

    def create_directory(self) -> None:
        if not self.bucket:  # an object store needs none, and makedirs would create the bucket
            self.filesystem.makedirs(self.path, exist_ok=True)

    def exists(self) -> bool:
        return self.filesystem.exists(self.path)

    def is_file(self) -> bool:
        return self.filesystem.isfile(self.path)

    def is_dir(self) -> bool:
        return self.filesystem.isdir(self.path)

    def list_children(self) -> list[ResolvedPath]:
        """List the directory without caching. A missing directory is empty."""
        self.filesystem.invalidate_cache(self.path)
        try:
            paths = self.filesystem.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        return [self.with_path(path.rstrip("/")) for path in sorted(paths)]

    def _split(self) -> tuple[str, str]:
        """Split off the query, which only the paths of HTTP contain."""
        path, delimiter, query = self.path.partition("?")
        return (path, delimiter + query) if "://" in path else (self.path, "")
