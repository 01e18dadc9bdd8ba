"""Options for reading input. An unset option is taken from the model, or else inferred."""

import codecs
import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from tsclf.core.config.durations import parse_duration_seconds
from tsclf.core.config.section import ConfigSection
from tsclf.core.task_registry import TASKS


def _split_list(value: Any) -> Any:
    """Convert `a,b` from a command line, or a scalar, to a tuple."""
    items = value if isinstance(value, list | tuple) else [value]
    parts = [item.split(",") if isinstance(item, str) else [item] for item in items]
    return tuple(piece for part in parts for piece in part)


def _parse_column_name(value: Any) -> Any:
    """Columns without a header are named by their index."""
    return str(value) if isinstance(value, int) else value


def _parse_span(value: Any) -> Any:
    if isinstance(value, timedelta):
        return f"{parse_duration_seconds(value):f}s"
    if isinstance(value, str) and not value.strip().isdecimal():
        parse_duration_seconds(value)
        return value
    if value is not None and (int(value) < 1 or int(value) != float(value)):
        raise ValueError("give 1 row or more, or a duration such as 2.5s")
    return value and int(value)


def _parse_sentinel(value: Any) -> Any:
    try:
        return float(value)
    except TypeError, ValueError:
        return value


def _join_column_names(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(str(_parse_column_name(name)) for name in value)
    return _parse_column_name(value)


TaskName: Any = Literal[*TASKS]
Sentinel = Annotated[float | str, BeforeValidator(_parse_sentinel)]
Span = Annotated[int | str | None, BeforeValidator(_parse_span)]
Name = Annotated[str, BeforeValidator(_parse_column_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_split_list)]
JoinedNames = Annotated[str, BeforeValidator(_join_column_names)]
Axes = Annotated[tuple[Literal["series", "time", "channel"], ...], BeforeValidator(_split_list)]


class DataConfig(ConfigSection):
    layout: Literal["packed", "wide", "long", "ecg", "rhythm"] | None = Field(
        None,
        description="Each cell is a series (packed), each row is a series (wide), each row is a "
        "sample (long), or each file is an ECG, read beat by beat (ecg) or as a whole (rhythm).",
    )
    id: Name | None = Field(None, description="The column that names each series, or 'none'.")
    time: Name | None = Field(None, description="The column that orders samples, or 'none'.")
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = Field(
        None, description="The unit of a numeric time column."
    )
    label: JoinedNames | None = Field(
        None,
        description="The column of labels: its name, 'first', 'last' or 'none'. For multilabel, "
        "also several 0/1 columns, as in a,b,c.",
    )
    group: Name | None = Field(
        None,
        description="A column such as the patient, or 'none'. All series of one group stay in the "
        "same fold.",
    )
    kind: Name | None = Field(None, description="The column that names each row's channel.")
    channels: Names = Field((), description="The channels to read. By default, all of them.")
    ignore: Names = Field((), description="Columns to leave out.")
    side: Names = Field(
        (), description="Columns for the model beside the features: numbers, categories or dates."
    )
    labels: Any = Field(
        None, description="A file of labels, keyed by id, by time, or by start and end."
    )
    label_time_unit: Literal["s", "ms", "us", "ns", "days", "rows"] | None = Field(
        None, description="The unit of the numeric times in the label file."
    )
    label_pattern: str | None = Field(
        None,
        description="Pairs each label file with its recording, as in '{id}E{}-Hypnogram.edf'.",
    )
    label_map: str | dict[str, str] | None = Field(
        None,
        description="A table of from,to that renames or merges labels. An empty 'to' drops the "
        "label.",
    )
    task: TaskName | None = Field(
        None,
        description="Whether each series has a class, which is the default, a number, or a set of "
        "labels.",
    )
    path_pattern: str | None = Field(
        None,
        description="Takes id, label, group and kind from each file's path, as in "
        "'{label}/{group}_{id}.csv'.",
    )
    columns: Names = Field(
        (), description="Names for the columns of a file without a header. _ leaves one out."
    )
    label_columns: Names = Field((), description="The same for the file of labels.")
    axes: Axes = Field((), description="The axis order of an array, as in series,time,channel.")
    skip_rows: int | None = Field(
        None, ge=0, description="The number of lines to skip at the start of each file."
    )
    skip_bad_rows: bool = Field(False, description="Skip malformed rows, and count them.")
    skip_bad_files: bool = Field(
        False, description="Go on past files that cannot be read, and list them."
    )
    window: Span = Field(
        None, description="Cut each recording into windows: a count of rows, or a duration (2.5s)."
    )
    step: Span = Field(
        None, description="From one window to the next, likewise. By default, the window."
    )
    outage: float = Field(
        3.0, gt=1, description="No window spans a pause of more than this many usual time steps."
    )
    gaps: Literal["interpolate", "drop", "refuse"] = Field(
        "interpolate", description="What to do with missing samples inside a series."
    )
    sentinels: Annotated[tuple[Sentinel, ...], BeforeValidator(_split_list)] = Field(
        (), description="Numbers or words that mark a missing sample, such as -999."
    )
    separator: str | None = Field(
        None, min_length=1, max_length=1, description="The character between a text file's cells."
    )
    decimal: Literal[".", ","] | None = Field(None, description="A text file's decimal mark.")
    header: bool | None = Field(None, description="Whether a text file names its columns.")
    encoding: str = Field("utf-8", description="A text file's encoding, such as cp1252 or utf-16.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    lead: Names = Field((), description="The ECG lead to read, by name, or several as MLII,V1.")
    rate: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="The sampling rate in Hz, where the data has none. Data with another rate is "
        "resampled to it.",
    )
    annotator: str = Field("atr", description="The extension of an ECG record's annotation file.")
    detect: bool = Field(False, description="Find ECG beats even where they are annotated.")

    @property
    def numeric_sentinels(self) -> tuple[float, ...]:
        return tuple(value for value in self.sentinels if not isinstance(value, str))

    @property
    def text_sentinels(self) -> tuple[str, ...]:
        return tuple(value for value in self.sentinels if isinstance(value, str))

    @field_validator("axes")
    @classmethod
    def _validate_axes(cls, axes: tuple[str, ...]) -> tuple[str, ...]:
        if axes and (len(set(axes)) < len(axes) or "time" not in axes):
            raise ValueError("name each axis once and include time, as in series,time,channel")
        return axes

    @field_validator("label_map", mode="before")
    @classmethod
    def _normalize_label_map(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(old): "" if new is None else str(new) for old, new in value.items()}
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("labels")
    @classmethod
    def _convert_path(cls, labels: Any) -> Any:
        return os.fspath(labels) if isinstance(labels, os.PathLike) else labels

    @field_validator("separator", mode="before")
    @classmethod
    def _parse_separator(cls, separator: Any) -> Any:
        return "\t" if separator in ("tab", "\\t") else separator

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name.removesuffix("-sig")
        except LookupError:
            raise ValueError("no such encoding. Try utf-8, utf-16 or cp1252") from None
