"""`infer_schema`: the order of the inference steps, from an input and options to a read plan."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from hashlib import sha256
from typing import Any, NamedTuple

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import schema as parts
from tsclf.core.signals.schema import Schema
from tsclf.io import names
from tsclf.io.formats import File
from tsclf.io.formats.cells import count_samples
from tsclf.io.infer import labels as label_inference
from tsclf.io.infer.bad_files import drop_unreadable_files
from tsclf.io.infer.channels import SAMPLE_FORMS, infer_channels
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Input
from tsclf.io.infer.label_file import LabelFile
from tsclf.io.infer.paths import validate_unique_ids
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.infer.reused_ids import validate_ids_across_files
from tsclf.io.infer.roles import Roles, infer_roles, make_key_field
from tsclf.io.infer.summary import log_roles


class Inference(NamedTuple):
    input: Input
    plan: ReadPlan
    tables: list[pa.Table] | None
    """All rows, if they were preloaded."""


def infer_schema(
    origins: list[Any], options: DataConfig, model: Schema, need_labels: bool, preload: bool = False
) -> Inference:
    """Infer how to read `origins`. An option overrides `model`, which overrides inference.

    `preload` loads all rows once, for both inference and reading.
    """
    input, plan = infer_columns(origins, options, model, need_labels)
    tables = input.load(plan.fields) if preload else None
    key_fields = {name: f for name, f in plan.fields.items() if name in ("id", "kind", "time")}
    rows = filter(len, tables) if tables else input.iter_rows(key_fields)
    return Inference(input, plan.infer_time_axis(input, rows), tables)


def infer_columns(
    origins: list[Any], options: DataConfig, model: Schema, need_labels: bool
) -> tuple[Input, ReadPlan]:
    """Infer the layout and columns. With a `model`, labels are read only if `need_labels`."""
    reads_labels = need_labels or not model.channels
    origins, label_origins = label_inference.split_label_files(origins, options, model)
    options = _merge_model_options(options, model)
    if label_origins and not options.label_pattern:
        options = options.model_copy(update={"label_pattern": model.labels.pattern})
    input = Input.open(origins, options, model)
    if declared := input.first_table.channels:  # the format has applied the option
        is_renamed = options.channels and model.channels
        options = options.model_copy(update={"channels": declared if is_renamed else ()})
    label_input = None
    if reads_labels and (label_origins or options.labels is not None):
        label_input = label_inference.open_labels(options, _iter_possible_ids(input), label_origins)

    columns = ColumnPool(input, options, model)
    task = columns.task
    label_columns = label_input.head if label_input else ()
    roles = infer_roles(columns, need_labels and not label_input, label_columns)
    is_training_file = options.labels is not None and model.labels.source == _hash_location(options)
    if is_training_file and roles.label and not model.roles.label:
        label_input = None  # test data with a label column, next to the labels of the training data
    if roles.layout == "long" or model.layout != "long":  # cut series need no windows
        spans = {"window": model.windowing.size, "step": model.windowing.step}
        options = options.model_copy(update={k: getattr(options, k) or v for k, v in spans.items()})
    if options.step and not options.window:
        raise InputError(f"{format_option('step', options.step)} needs {format_option('window')}.")
    labels = None
    if label_input:
        labels = label_inference.infer_labels(
            label_input, options, task, columns, roles, bool(options.window)
        )
        columns.take(*labels.shared_columns)
    channels = infer_channels(columns, roles)
    if reads_labels and not (labels or roles.label or "label" in input.path_fields):
        if options.window and options.label != "none":
            labels = label_inference.infer_annotation_labels(input, options, task)
        if need_labels and not labels:
            roles.label = _take_only_label_column(columns, roles)

    fields = roles.get_recording_fields(columns)
    are_files = isinstance(origins[0], File)
    if are_files and "id" in fields and not roles.id:
        validate_unique_ids({member.origin: member.path for member in input.members})
    if reads_labels and not labels and (roles.label or "label" in input.path_fields):
        # In a long table, one row of a series may give the label for all.
        label = label_inference.make_label_field(roles.label, task, options, input.head)
        fields["label"] = replace(label, is_required=roles.layout != "long")
    if reads_labels and (roles.group or "group" in input.path_fields):
        fields["group"] = make_key_field(roles.group, "group")
    fields |= _make_join_fields(labels, roles, input.name) | _make_side_fields(columns, roles)
    for name, run in channels.columns.items():
        fields[f"samples:{name}"] = Field(tuple(run), SAMPLE_FORMS[roles.layout])

    if are_files and options.skip_bad_files:
        input = drop_unreadable_files(input, fields, options)
    has_time = roles.time or "time" in columns.explicit_roles
    if roles.layout == "long" and roles.id and not has_time:
        validate_ids_across_files(input, roles.get_recording_fields(columns))
    if labels and model.channels and not options.window and "id" in fields:
        # The join would otherwise fail only when the series are read, which can be after training.
        key_fields = {name: f for name, f in fields.items() if name.startswith(("id", "key:"))}
        keys = input.read_preview(key_fields)
        if labels.join(keys, None)["label"].null_count == len(keys):
            raise InputError(
                f"{labels.input.name} has no label for id {keys['id'][0]} of {input.name}. Add its "
                "labels to that file, or give the data a label column."
            )
    schema = replace(_build_schema(columns, roles, fields, channels.columns), task=task)
    log_roles(columns, roles, channels, labels)
    return input, ReadPlan(input.name, options, schema, model, fields, labels, columns.evidence)


def _merge_model_options(options: DataConfig, model: Schema) -> DataConfig:
    """Fill unset options from the model, and load `label_map` from its file."""
    stored = {
        "outage": model.windowing.outage,
        "gaps": model.missing.gaps,
        "sentinels": model.missing.sentinels,
        "skip_rows": model.format.skip_rows,
        "axes": model.format.axes,
        "label_map": dict(model.labels.mapping),
        "label_time_unit": model.labels.time_unit,
    }
    explicit = {name for name, value in options.get_explicit_values().items() if value is not None}
    defaults = {name: value for name, value in stored.items() if value and name not in explicit}
    options = options.model_copy(update=defaults)
    return options.model_copy(update={"label_map": label_inference.load_label_map(options)})


def _hash_location(options: DataConfig) -> str:
    location = options.labels if isinstance(options.labels, str) else "memory"
    return sha256(os.fsencode(location)).hexdigest()[:16]


def _iter_possible_ids(input: Input) -> Iterator[str]:
    yield from (member.recording for member in input.members if member.path)
    for cells in list(input.head.values())[:8]:
        yield from (cell for cell in cells if isinstance(cell, str))


def _take_only_label_column(columns: ColumnPool, roles: Roles) -> str:
    """Labels are required, so a single column that could hold them is the label."""
    candidates = [
        column
        for column in columns.unassigned
        if not names.find_id_columns([column])
        and columns.is_discrete(column)
        and (roles.layout != "long" or columns.get_content(column) == "text")
    ]
    if len(candidates) != 1 or "label" in columns.explicit_roles or columns.is_unique(*candidates):
        raise InputError(
            f"{columns.input.name} has no labels among its columns {format_values(columns.head)}. "
            f"Name their column with {format_option('label')} (a name, 'first' or 'last'), or "
            f"their file with {format_option('labels')}."
        )
    columns.assign("label", candidates[0], "it is the only remaining discrete column")
    return candidates[0]


def _make_join_fields(labels: LabelFile | None, roles: Roles, owner: str) -> dict[str, Field]:
    if labels is None:
        return {}
    fields = {f"key:{name}": Field((name,), "category", True) for name in labels.shared_columns}
    start = labels.fields.get("start")
    if start and roles.time and start.form == roles.time.form == "datetime":
        if start.format.zone and not roles.time.format.zone:
            raise InputError(
                f"The times of {labels.input.name} have a time zone, and those of {owner} do not. "
                "Write the zone in both or in neither."
            )
        if roles.time.format.zone and not start.format.zone:
            fields["local"] = replace(roles.time, form="local")
    return fields


def _make_side_fields(columns: ColumnPool, roles: Roles) -> dict[str, Field]:
    fields = {}
    for name, (column, side_type) in roles.side.items():
        if side_type == "number" or side_type == "category":
            fields[f"side:{name}"] = Field((column,), side_type)
        else:  # "date" is read in UTC
            time = columns.infer_time_field((column,), is_required=False)
            is_local = side_type == "local date"
            fields[f"side:{name}"] = replace(time, form="local" if is_local else "datetime")
    return fields


def _get_declared_time_unit(columns: ColumnPool, roles: Roles) -> float | None:
    """Return the seconds per time unit, or per row without times, if the format defines it."""
    if not roles.time:
        rate = columns.input.get_declared_rate(has_times=False)
        return rate and 1 / rate
    column = roles.time.columns[0]
    is_generated = column == "time" and columns.input.first_table.channels
    if is_generated or isinstance(columns.head[column][0], timedelta):
        return 1.0
    table, model = columns.input.first_table, columns.model
    is_ignored = model.channels and not model.sampling.jitter_tolerance  # as in format 2
    cells = dict(zip(table.head, table.units_row, strict=False))
    is_numeric = roles.time.form != "datetime"
    return names.parse_unit_suffix(cells.get(column, "")) if is_numeric and not is_ignored else None


def _build_schema(
    columns: ColumnPool, roles: Roles, fields: Mapping[str, Field], runs: Mapping[str, list[str]]
) -> Schema:
    input, options, model, time = columns.input, columns.options, columns.model, roles.time
    named: dict[str, Any] = {"time": time and time.columns[0]}
    named |= {role: getattr(roles, role) for role in ("id", "label", "group", "kind")}
    for role in named:
        if (getattr(options, role) or getattr(model.roles, role)) == "none":
            named[role] = "none"
    if not named["id"] and "id" in fields and input.path_fields:
        named["id"] = "{id}"
    named["label"] = roles.label_end or named["label"]
    lengths = {len(run) for run in runs.values()}
    if roles.layout == "packed":
        lengths = {count_samples(c) for run in runs.values() for c in columns.head[run[0]][:32]}
    has_names = roles.layout == "wide" and input.first_table.has_header
    return Schema(
        layout=roles.layout,
        length=lengths.pop() if roles.layout != "long" and len(lengths) == 1 else None,
        roles=parts.ColumnRoles(
            **named,
            side={name: side_type for name, (_, side_type) in roles.side.items()},
            value_columns=tuple(runs) if "kind" in fields else (),
            wide_columns={name: tuple(run) for name, run in runs.items() if has_names},
        ),
        format=parts.FormatOptions(
            options.path_pattern or model.format.path_pattern,
            options.columns or model.format.column_names,
            input.first_table.channels,
            options.skip_rows,
            options.axes or input.first_table.axes,
        ),
        sampling=parts.Sampling(
            time_unit=_get_declared_time_unit(columns, roles),
            time_format=time.format.pattern if time and time.form == "datetime" else None,
        ),
        missing=parts.MissingValues(options.gaps, options.sentinels),
        labels=parts.LabelOptions(
            label_inference.load_label_map(options),
            options.label_pattern or model.labels.pattern,
            options.label_time_unit,
            None if options.labels is None else _hash_location(options),
        ),
    )
