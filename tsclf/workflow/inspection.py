"""`tsclf inspect`: how data is read, or what a model file contains."""

import json
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tomli_w

from tsclf.core.config import ConfigLike, DataConfig, resolve_config
from tsclf.core.errors import InputError, format_values
from tsclf.core.files import Location, ResolvedPath
from tsclf.core.label_sets import split_label_set
from tsclf.core.signals import Schema, Signals
from tsclf.core.task_registry import has_label_sets, has_numeric_labels
from tsclf.io import map_serially, open_source
from tsclf.io.time_axis import SECONDS_PER_UNIT

_MODEL_NAME = "model.tsclf"
_MAX_SERIES, _MAX_SAMPLES, _MAX_ITEMS = 3, 5, 20


@dataclass(frozen=True)
class Inspection:
    content: dict[str, Any]
    lines: list[str]

    def to_json(self) -> str:
        return json.dumps(self.content, indent=2, default=str)

    def __str__(self) -> str:
        # A label could hold an escape sequence, which a terminal would execute.
        text = "\n".join(self.lines)
        return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def inspect(paths: Sequence[Location], config: ConfigLike = None, **options: Any) -> Inspection:
    """Describe a `.tsclf` file or a run directory, or else read `paths` as data."""
    path = ResolvedPath.from_location(paths[0])
    if len(paths) == 1 and (path.name.endswith(".tsclf") or (path / _MODEL_NAME).exists()):
        if given := [name for name, value in options.items() if value is not None]:
            raise InputError(f"{format_values(given)} applies to data, and {path.name} is a model.")
        return _inspect_model(path / _MODEL_NAME if path.is_dir() else path)
    return _inspect_data(paths, resolve_config(config, options).data)


def _inspect_model(path: ResolvedPath) -> Inspection:
    from tsclf.pipeline.model_file import read_model_state

    # The stored fields need no custom calculators, which loading the estimator would.
    state = read_model_state(path)
    schema = Schema.from_dict(state["schema"])
    content = {
        "task": state["task"],
        "classes": state.get("classes"),
        "feature_count": len(state["plan"]["features"]),
        "held_out": state["held_out"],
        "versions": {"format": state["format"], **(state["versions"] or {})},
    }
    lines = _format_rows(content | {"held_out": content["held_out"] or "not stored"})
    lines += ["", "Input", *_format_rows(_describe_schema(schema))]
    return Inspection(content | {"schema": schema.to_dict()}, lines)


def _inspect_data(paths: Sequence[Location], options: DataConfig) -> Inspection:
    source = open_source(paths, options)
    count, labels, notes = 0, Counter[str](), Counter[str]()
    first_series: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for signals in (part.load() for part in source.get_parts(map_serially, scratch)):
            count, notes = count + len(signals), notes + signals.notes
            if signals.labels is not None and not has_numeric_labels(source.schema.task):
                split = split_label_set if has_label_sets(source.schema.task) else lambda x: [x]
                labels.update(label for value in signals.labels for label in split(str(value)))
            rows = range(min(len(signals), _MAX_SERIES - len(first_series)))
            first_series += [_describe_series(signals, row) for row in rows]
    schema, evidence = source.schema, getattr(source, "evidence", {})
    totals = {"series": count, "classes": dict(labels.most_common()), "notes": dict(notes)}
    totals["skipped_files"] = dict(source.skipped)
    table = _build_data_table(schema, options, evidence)
    lines = [*_format_rows(_describe_schema(schema), evidence), "", *_format_rows(totals)]
    for series in first_series:
        lines += ["", *_format_rows(series | {"samples": None}), *_format_rows(series["samples"])]
    lines += ["", "# This table in a config reads the data in the same way."]
    lines.append(tomli_w.dumps({"data": table}).rstrip())
    content = {"schema": schema.to_dict(), "evidence": evidence, **totals}
    return Inspection(content | {"first_series": first_series, "data": table}, lines)


def _describe_schema(schema: Schema) -> dict[str, Any]:
    sampling = schema.sampling
    return {
        "layout": schema.layout,
        **{role: getattr(schema.roles, role) for role in ("id", "time", "kind", "label", "group")},
        "channels": schema.channels or schema.domain.leads,
        "side": schema.roles.side,
        "time_unit": sampling.time_format or (sampling.time_unit and f"{sampling.time_unit:g} s"),
        "rate": sampling.rate and f"{sampling.rate:g} Hz",
        "length": schema.length,
        "window": schema.windowing.size,
        "step": schema.windowing.step,
    }


def _describe_series(signals: Signals, row: int) -> dict[str, Any]:
    described: dict[str, Any] = {"id": str(signals.ids[row])}
    for name, values in (("label", signals.labels), ("group", signals.groups)):
        described[name] = None if values is None else str(values[row])
    if signals.keys is not None:
        described |= {str(name): str(column.iloc[row]) for name, column in signals.keys.items()}
    samples = {
        name: [float(x) if np.isfinite(x) else None for x in channel[row][:_MAX_SAMPLES]]
        for name, channel in signals.channels.items()
    }
    return described | {"samples": samples}


def _build_data_table(
    schema: Schema, options: DataConfig, evidence: Mapping[str, str]
) -> dict[str, Any]:
    """Return the options that state what was inferred, with those that were given."""
    table: dict[str, Any] = {"layout": schema.layout}
    for role in ("id", "time", "kind", "label", "group"):
        if role in evidence:
            table[role] = getattr(schema.roles, role)
    if schema.layout == "long":
        table["time"] = schema.roles.time or "none"
    units = [
        name for name, seconds in SECONDS_PER_UNIT.items() if seconds == schema.sampling.time_unit
    ]
    table["time_unit"] = units[0] if units and "time" in evidence else None
    table["channels"] = schema.channels if "channels" in evidence else None
    table["axes"] = schema.format.axes or None
    return {
        name: value
        for name, value in (table | options.get_explicit_values()).items()
        if value is not None
    }


def _format_rows(values: Mapping[str, Any], evidence: Mapping[str, str] = {}) -> list[str]:
    rows = {name: _format_value(value) for name, value in values.items() if value}
    rows |= {name: text for name, text in evidence.items() if name not in values}
    width = max(map(len, rows), default=0)
    return [
        f"{name:{width}}  {text}"
        + (f"  ({evidence[name]})" if name in evidence and name in values else "")
        for name, text in rows.items()
    ]


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{name}: {_format_value(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        rest = f" and {len(value) - _MAX_ITEMS} more" * (len(value) > _MAX_ITEMS)
        return ", ".join(map(_format_value, value[:_MAX_ITEMS])) + rest
    return f"{value:.6g}" if isinstance(value, float) else str(value)
