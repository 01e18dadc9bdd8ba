"""Resolved paths, and atomic writes that never overwrite a user's file."""

from tsclf.core.files.outputs import check_output, find_outputs, open_output
from tsclf.core.files.paths import Location, ResolvedPath
from tsclf.core.files.writing import (
    TEMPORARY_PREFIX,
    acquire_lock,
    create_scratch_directory,
    open_atomic,
    write_text,
)

__all__ = [
    "TEMPORARY_PREFIX",
    "Location",
    "ResolvedPath",
    "acquire_lock",
    "check_output",
    "create_scratch_directory",
    "find_outputs",
    "open_atomic",
    "open_output",
    "write_text",
]
