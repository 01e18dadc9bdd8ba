"""Atomic writes, temporary directories and locks."""

import glob
import logging
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from fsspec import AbstractFileSystem

from tsclf.core.errors import InputError
from tsclf.core.files.paths import Location, ResolvedPath

TEMPORARY_PREFIX = ".tsclf-draft-"
_LOCK = ".lock"

log = logging.getLogger(__name__)


@contextmanager
def open_atomic(
    location: Location, temporary_directory: ResolvedPath | None = None
) -> Iterator[IO[bytes]]:
    """Open a temporary file, which replaces `location` only if the block succeeds.

    This is for internal files. Use `open_output` for a path that the user chose.
    """
    path = ResolvedPath.from_location(location)
    filesystem = path.filesystem
    path.parent.create_directory()
    temporary = (temporary_directory or path.parent) / _generate_temporary_name()
    try:
        with temporary.open("wb") as file:
            yield file
        if path.is_local:
            Path(temporary).replace(path)
        elif type(filesystem).mv is AbstractFileSystem.mv:  # it would expand brackets as a glob
            filesystem.cp_file(temporary.path, path.path)
        else:
            filesystem.mv(temporary.path, path.path)
    except OSError as error:
        if error.filename == temporary.url and not error.filename2:
            error.filename = path.url
        raise
    finally:
        if temporary.exists():
            filesystem.rm_file(temporary.path)


def write_text(location: Location, text: str) -> None:
    with open_atomic(location) as file:
        file.write(text.encode())


@contextmanager
def create_scratch_directory(parent_location: Location) -> Iterator[ResolvedPath]:
    """Create a hidden temporary directory in `parent_location`, and remove those of killed
    processes.

    A directory is in use while its lock is held, and a lock is released when its process ends.
    """
    parent = ResolvedPath.from_location(parent_location)
    validate_not_file(parent)
    directory = parent / _generate_temporary_name()
    if not directory.is_local:
        try:
            yield directory
        finally:
            # `rm` expands glob characters, so escape them.
            with suppress(FileNotFoundError):
                directory.filesystem.rm(glob.escape(directory.path), recursive=True)
        return
    remove_stale_temporary_files(Path(parent))
    with acquire_lock(f"{directory}{_LOCK}"):
        try:
            Path(directory).mkdir()
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def remove_stale_temporary_files(directory: Path) -> None:
    """Remove the temporary files and directories that no process has locked."""
    for name in {path.name.removesuffix(_LOCK) for path in directory.glob(f"{TEMPORARY_PREFIX}*")}:
        with suppress(OSError), _acquire_lock(directory / f"{name}{_LOCK}", wait=False):
            shutil.rmtree(directory / name, ignore_errors=True)
            (directory / name).unlink(missing_ok=True)


@contextmanager
def acquire_lock(lock: Location) -> Iterator[None]:
    """Acquire the file `lock`, waiting if necessary. On a remote file system, do nothing.

    Afterwards remove the file, and any empty directories that were created for it.
    """
    if not (path := ResolvedPath.from_location(lock)).is_local:
        yield
        return
    created = [parent for parent in Path(path).parents if not parent.exists()]
    try:
        with _acquire_lock(Path(path), wait=True):
            yield
    finally:
        with suppress(OSError):
            for parent in created:
                parent.rmdir()


def validate_not_file(directory: ResolvedPath) -> None:
    ancestors = [Path(directory), *Path(directory).parents] if directory.is_local else [directory]
    if file := next((path for path in ancestors if path.is_file()), None):
        raise InputError(f"{file} is a file, but a directory is required. Choose another name.")


@contextmanager
def _acquire_lock(path: Path, *, wait: bool) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    for attempt in count():
        path.parent.mkdir(parents=True, exist_ok=True)  # a failed run removes its directory
        with suppress(Timeout, FileNotFoundError):
            lock.acquire(blocking=False)
            break
        if not wait:
            raise Timeout(str(path))
        if not attempt:
            log.info("Waiting for another run that is using %s", path.parent)
        time.sleep(0.1)
    try:
        yield
    finally:
        # Delete before releasing, because another process may acquire it immediately. On Windows
        # this fails, and filelock deletes the file on release.
        with suppress(OSError):
            path.unlink()
        lock.release()


def _generate_temporary_name() -> str:
    return f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
