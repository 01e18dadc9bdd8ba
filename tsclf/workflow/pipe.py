"""Predictions on standard input, as its rows arrive."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, cast

import pandas as pd

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError
from tsclf.core.signals import Schema
from tsclf.io.formats.pipe import NAME, PipeRows, read_pipe
from tsclf.pipeline.model import Model
from tsclf.pipeline.stream import Stream


def predict_stdin(
    model: Model,
    options: DataConfig,
    output_options: Mapping[str, Any],
    errors: list[InputError],
) -> Iterator[pd.DataFrame]:
    """Yield predictions up to the end of the input, or up to a bad row.

    A pipe cannot be read again, so an error after the first prediction is appended to `errors`.
    The caller raises it once the output is written.
    """
    count = 0
    try:
        for frame in _predict_rows(model, options, output_options):
            count += len(frame)
            yield frame
    except InputError as error:
        if not count:
            raise
        errors.append(InputError(f"{error} The output has the {count:,} earlier prediction(s)."))
    if not count:
        raise InputError(f"{NAME} ended before one series or window was complete.")


def _list_used_columns(schema: Schema, options: DataConfig) -> list[str]:
    """Return the columns that a header must have, or none if they are not matched by name."""
    roles = schema.roles
    if schema.layout == "wide" or schema.format.column_names:
        return []
    keys = (options.id or roles.id, options.time or roles.time, options.kind or roles.kind)
    names = [*keys, *roles.side, *(roles.value_columns or schema.channels)]
    return [name for name in names if name and name != "none"]


def _predict_rows(
    model: Model, options: DataConfig, output_options: Mapping[str, Any]
) -> Iterator[pd.DataFrame]:
    stream = Stream(model, options, output_options)
    schema = model.schema
    skip_rows = schema.format.skip_rows if options.skip_rows is None else options.skip_rows
    sentinels = options.sentinels or schema.missing.sentinels
    options = options.model_copy(update={"skip_rows": skip_rows, "sentinels": sentinels})
    used_columns = _list_used_columns(schema, options)
    for item in read_pipe(cast(Any, sys.stdin.buffer), options, used_columns):
        if isinstance(item, PipeRows):
            yield from stream.push_valid_rows(item.table, f"{NAME}, line", item.line_numbers)
        else:
            stream.reject_row(f"{NAME}, line {item.line_number}: {item.problem}.")
    if len(frame := stream.close()):
        yield frame
