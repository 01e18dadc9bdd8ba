"""Validating and opening outputs, which never replace an input or a file of another kind."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from glob import has_magic
from pathlib import Path
from typing import IO, Any

from fsspec.archive import AbstractArchiveFileSystem

from tsclf.core.errors import InputError, format_option
from tsclf.core.files.kinds import Kind, is_of_kind
from tsclf.core.files.paths import Location, ResolvedPath
from tsclf.core.files.writing import create_scratch_directory, open_atomic, validate_not_file

RUN_MANIFEST = "tsclf-manifest.json"
TABLE_MANIFEST = "_tsclf/manifest.json"

_KIND_DESCRIPTIONS = {"predictions": "table of predictions", "annotations": "annotation file"}


def check_output(out: Location, kind: Kind, inputs: Iterable[Any] = ()) -> ResolvedPath:
    """Raise before any work is done if `out` must not or cannot be written.

    `inputs` has the paths, patterns and URLs that the command reads. Other values are ignored.
    """
    resolved = ResolvedPath.from_location(out)
    # Only a table in an input directory would itself be read as input.
    validate_not_inputs([resolved], inputs, recursive=kind == "predictions")
    target = _resolve_target(resolved, kind)
    if target.exists() and _find_run_files(target, [target.path]):
        raise InputError(f"{resolved} belongs to the results in its directory. {_get_advice()}")
    check_writable(target.parent)
    return resolved


@contextmanager
def open_output(out: Location, kind: Kind) -> Iterator[IO[bytes]]:
    """Open a temporary file, which replaces `out` only if the block succeeds."""
    resolved = _resolve_target(ResolvedPath.from_location(out), kind)
    check_writable(resolved.parent)
    with (
        create_scratch_directory(resolved.parent) as temporary_directory,
        open_atomic(resolved, temporary_directory) as file,
    ):
        yield file


def validate_not_inputs(
    outputs: Iterable[ResolvedPath], inputs: Iterable[Any], *, recursive: bool
) -> None:
    """Raise if an output is an input under any name, or with `recursive` is inside item."""
    if existing := {_get_identity(resolved): resolved for resolved in outputs if resolved.exists()}:
        for file in _iter_input_files(inputs, recursive):
            if resolved := existing.get(_get_identity(file)):
                raise InputError(f"{resolved} is among the inputs. {_get_advice()}")


def check_writable(directory: ResolvedPath) -> None:
    validate_not_file(directory)
    if isinstance(directory.filesystem, AbstractArchiveFileSystem) or "://" in directory.path:
        raise InputError(f"{directory} can only be read. {_get_advice()}")
    if directory.bucket:
        try:
            with suppress(PermissionError):  # a policy may allow access to one prefix only
                directory.filesystem.info(directory.bucket)
        except FileNotFoundError:
            raise InputError(
                f"The bucket {directory.bucket!r} does not exist. {_get_advice()}"
            ) from None
    if directory.is_local:
        nearest = next(
            path for path in (Path(directory), *Path(directory).parents) if path.exists()
        )
        if not os.access(nearest, os.W_OK):
            raise InputError(f"There is no permission to write in {nearest}. {_get_advice()}")


def _get_advice() -> str:
    return f"Choose another path for {format_option('out')}."


def find_outputs(root: ResolvedPath, paths: Sequence[str]) -> set[str]:
    """Return the `paths` that tsclf wrote, on the file system of `root`.

    Predictions are recognized by their header, and only in local files, which are cheap to open.
    """
    matches = _find_run_files(root, paths)
    for path in paths if root.is_local else ():
        if path.lower().endswith((".csv", ".txt", ".parquet", ".pq")):
            with suppress(OSError):
                if is_of_kind(root.with_path(path), "predictions", head_bytes=4096):
                    matches.add(path)
    return matches


def _find_run_files(root: ResolvedPath, paths: Iterable[str]) -> set[str]:
    """Return the `paths` that belong to a run, a report or a store."""

    @cache
    def read_manifest(directory: str) -> set[str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            files = json.loads(root.filesystem.cat_file(f"{directory}/{RUN_MANIFEST}"))["files"]
            return {f"{directory}/{name}" for name in (RUN_MANIFEST, *files)}
        return set()

    @cache
    def is_table(directory: str) -> bool:
        return root.filesystem.exists(f"{directory}/{TABLE_MANIFEST}")

    def is_output(path: str) -> bool:
        directory, _, name = path.rpartition("/")
        in_run = path in read_manifest(directory) or path in read_manifest(
            directory.rpartition("/")[0]
        )
        return in_run or (name.startswith("part-") and is_table(directory))

    return set(filter(is_output, paths))


def _resolve_target(resolved: ResolvedPath, kind: Kind) -> ResolvedPath:
    """Return the file that writing to `resolved` replaces, following symbolic links."""
    target = ResolvedPath.from_location(Path(resolved).resolve()) if resolved.is_local else resolved
    if not target.exists():
        return target
    if not target.is_file():
        description = "a directory" if target.is_dir() else "not a regular file"
        raise InputError(f"{resolved} is {description}. Give the name of a file.")
    if target.filesystem.size(target.path) and not is_of_kind(target, kind):
        raise InputError(
            f"{resolved} exists and is not a tsclf {_KIND_DESCRIPTIONS.get(kind, kind)}, so it is "
            "not replaced. Choose another name, or delete it first."
        )
    return target


def _iter_input_files(inputs: Iterable[Any], recursive: bool) -> Iterator[ResolvedPath]:
    for item in inputs:
        if isinstance(item, list | tuple):
            yield from _iter_input_files(item, recursive)
        elif isinstance(item, str | os.PathLike):
            resolved = ResolvedPath.from_location(item)
            yield resolved
            matches = [resolved.path]
            if not resolved.exists() and has_magic(resolved.path):
                matches = resolved.filesystem.glob(resolved.path)
            for directory in list(filter(resolved.filesystem.isdir, matches)):
                matches.remove(directory)
                matches += resolved.filesystem.find(directory) if recursive else []
            # Like the reader, exclude outputs unless nothing else matches.
            yield from map(
                resolved.with_path, set(matches) - find_outputs(resolved, matches) or matches
            )


def _get_identity(resolved: ResolvedPath) -> object:
    """Return a key that is equal for all aliases of a file, such as links."""
    if resolved.is_local and resolved.exists():
        status = Path(resolved).stat()
        return (status.st_dev, status.st_ino) if status.st_ino else Path(resolved).resolve()
    return type(resolved.filesystem), resolved.path
