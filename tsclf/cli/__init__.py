"""The `tsclf` command. Results go to standard output, and messages to standard error."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tsclf.cli.commands import app
from tsclf.cli.options import add_flags
from tsclf.core.errors import COMMAND_LINE_VARIABLE, InputError, SkippedFilesWarning

_INPUT_ERROR_STATUS, _SKIPPED_STATUS = 2, 3


def _print_message(message: str) -> None:
    """A label could hold an escape sequence, which a terminal would execute."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in message), file=sys.stderr)


class _CurrentStderr(logging.Handler):
    """Looks the stream up each time, as a progress bar replaces it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        _print_message(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    warned: set[type[Warning]] = set()

    def print_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        warned.add(category)
        _print_message(f"warning: {message}")

    log, handler = logging.getLogger("tsclf"), _CurrentStderr()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    os.environ[COMMAND_LINE_VARIABLE] = "1"
    try:
        with warnings.catch_warnings(action="always", category=SkippedFilesWarning):
            warnings.showwarning = print_warning
            add_flags(sys.argv[1:] if arguments is None else arguments)
            app(arguments, prog_name="tsclf")
    except (InputError, OSError) as error:
        _print_message(f"error: {error}")
        sys.exit(_INPUT_ERROR_STATUS)
    except SystemExit as exit_request:
        sys.exit(exit_request.code or (_SKIPPED_STATUS if SkippedFilesWarning in warned else 0))
    finally:
        del os.environ[COMMAND_LINE_VARIABLE]
        log.removeHandler(handler)
        log.setLevel(level)
