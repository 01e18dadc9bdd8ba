"""How an input was read. A model stores its schema and reads later input in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, Self

type GapPolicy = Literal["interpolate", "drop", "refuse"]
type SideType = Literal["number", "category", "date", "local date"]


@dataclass(frozen=True)
class ColumnRoles:
    """Column names by role. None means that no column was found, and "none" that none is used."""

    id: str | None = None
    time: str | None = None
    label: str | None = None
    group: str | None = None
    kind: str | None = None
    side: Mapping[str, SideType] = field(default_factory=dict)
    kinds: tuple[str, ...] = ()
    """The values of `kind` that are read."""
    value_columns: tuple[str, ...] = ()
    """The columns of samples in a table that has a `kind`."""
    wide_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a wide table with a header, the columns of each channel in time order."""
    array_columns: tuple[str, ...] = ()
    """The column order of a training frame, which a later array without names must have."""


@dataclass(frozen=True)
class FormatOptions:
    """The options that turned files into tables."""

    path_pattern: str | None = None
    column_names: tuple[str, ...] = ()
    declared_channels: tuple[str, ...] = ()
    """The channels that the file format itself declares, as EDF and WFDB do."""
    skip_rows: int | None = None
    axes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sampling:
    """The time axis of the series."""

    rate: float | None = None
    """In Hz. None if the series have no common rate, or if the time unit is unknown."""
    time_unit: float | None = None
    """Seconds per unit of a numeric time column, or per row without one. None for datetimes."""
    is_unit_explicit: bool = False
    """Whether `time_unit` came from the option, and so overrides inference on later input."""
    time_format: str | None = None
    period: float | None = None
    """The sampling period, in units of `period_unit` seconds if that is known."""
    period_unit: float | None = None
    is_regular: bool = False
    """Whether all series have one rate, to which later recordings are resampled."""
    is_timed: bool = False
    """Whether windows are interpolated on an even time grid, instead of counting rows."""
    period_ratios: Mapping[str, float] = field(default_factory=dict)
    """For each kind that is sampled more slowly, its period divided by `period`."""
    jitter_tolerance: float = 0.0
    """Rows within this many periods of a window's time grid are used without interpolation."""
    packet_size: int = 1
    """The number of rows that the device sends together, with almost equal timestamps."""


@dataclass(frozen=True)
class Windowing:
    """`size` and `step` count samples, and are None for whole series."""

    size: int | None = None
    step: int | None = None
    outage: float = 3.0
    has_last_window: bool = False
    """Whether prediction adds a window that ends on the last row of each recording."""


@dataclass(frozen=True)
class MissingValues:
    gaps: GapPolicy = "interpolate"
    sentinels: tuple[float | str, ...] = ()

    @property
    def numeric_sentinels(self) -> tuple[float, ...]:
        return tuple(value for value in self.sentinels if not isinstance(value, str))


@dataclass(frozen=True)
class LabelOptions:
    """The options `label_map`, `label_pattern` and `label_time_unit`."""

    mapping: Mapping[str, str] = field(default_factory=dict)
    pattern: str | None = None
    time_unit: str | None = None
    source: str | None = None
    """A digest of the location of the label file."""


@dataclass(frozen=True)
class IndicatorMatrix:
    """The 2-D `y` that an estimator was fitted to. Its predictions have the same form."""

    columns: tuple[str | int, ...] = ()
    dtype: str = "int64"


@dataclass(frozen=True)
class DomainSettings:
    """What a domain such as ECG stores about its input."""

    feature_version: int | None = None
    leads: tuple[str, ...] | None = None
    """None until the leads have been chosen from the training records."""
    max_duration: float | None = None
    """The seconds in the longest training record."""


@dataclass(frozen=True)
class Schema:
    """The layout, channels, column roles and time axis of an input."""

    layout: str = "signals"
    channels: tuple[str, ...] = ()
    length: int | None = None
    """The sample count of each series, if they all have the same."""
    units: Mapping[str, str] = field(default_factory=dict)
    task: str | None = None
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    format: FormatOptions = field(default_factory=FormatOptions)
    sampling: Sampling = field(default_factory=Sampling)
    windowing: Windowing = field(default_factory=Windowing)
    missing: MissingValues = field(default_factory=MissingValues)
    labels: LabelOptions = field(default_factory=LabelOptions)
    indicators: IndicatorMatrix = field(default_factory=IndicatorMatrix)
    domain: DomainSettings = field(default_factory=DomainSettings)

    def to_dict(self) -> dict[str, Any]:
        """Return the flat JSON object that a model file stores."""
        return _flatten(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read the object of any model format. A missing or null key takes its default."""
        return _build_part(cls, stored)


_STORED_KEYS: dict[type, dict[str, str]] = {
    ColumnRoles: {"value_columns": "values", "wide_columns": "columns"},
    FormatOptions: {"declared_channels": "stated_channels"},
    Sampling: {"is_regular": "regular", "is_timed": "timed", "period_ratios": "slowness"},
    Windowing: {"size": "window", "has_last_window": "last_window"},
    LabelOptions: {
        "mapping": "label_map",
        "pattern": "label_pattern",
        "time_unit": "label_time_unit",
        "source": "label_source",
    },
    IndicatorMatrix: {"columns": "indicator_columns", "dtype": "indicator_dtype"},
    DomainSettings: {"feature_version": "context", "max_duration": "longest"},
}
"""The stored key of each field, where it differs from the field's name."""


def _flatten(part: Any) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    keys = _STORED_KEYS.get(type(part), {})
    for name, value in vars(part).items():
        if is_dataclass(value):
            stored |= _flatten(value)
        else:
            stored[keys.get(name, name)] = _convert_sequences(value, list)
    return stored


def _build_part(part_type: Any, stored: Mapping[str, Any]) -> Any:
    values, keys = {}, _STORED_KEYS.get(part_type, {})
    for spec in fields(part_type):
        if is_dataclass(spec.default_factory):
            values[spec.name] = _build_part(spec.default_factory, stored)
        elif (value := stored.get(keys.get(spec.name, spec.name))) is not None:
            values[spec.name] = _convert_sequences(value, tuple)
    return part_type(**values)


def _convert_sequences(value: Any, sequence_type: type) -> Any:
    if isinstance(value, Mapping):
        return {key: _convert_sequences(item, sequence_type) for key, item in value.items()}
    return sequence_type(value) if isinstance(value, list | tuple) else value
