"""What tsclf raises and warns of when the cause is in the user's hands."""

import os
import shlex
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any

COMMAND_LINE_VARIABLE = "TSCLF_COMMAND_LINE"
"""Set by the command. Worker processes inherit it, so their messages name flags too."""


class InputError(ValueError):
    """A mistake that the user can fix. The message names the place and the fix."""


class TsclfWarning(UserWarning):
    """Something that can change how far a result is to be trusted."""


class SkippedFilesWarning(TsclfWarning):
    """Some files or rows were unreadable, and `skip_bad_files` or `skip_bad_rows` skipped them."""


def warn(message: str) -> None:
    warnings.warn(message, TsclfWarning, stacklevel=3)


def format_values(values: Iterable[object], max_count: int = 8) -> str:
    """The first few values, quoted, for a message."""
    items: Any = values if hasattr(values, "dtype") else list(values)  # an array is not copied
    rest = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(repr(str(value)) for value in islice(items, max_count)) + rest


def format_suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that points from an unknown name to the known ones."""
    names = [str(value) for value in known]
    close = get_close_matches(str(name), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {format_values(names, 20)}."


def format_option(name: str, value: object = None) -> str:
    """Spell an option as the caller would: `--time-unit ms`, or `time_unit='ms'` in Python."""
    if not os.environ.get(COMMAND_LINE_VARIABLE):
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{flag} {shlex.quote(text)}"
