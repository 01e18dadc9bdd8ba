"""Reads records as one series per record, or per window of a record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.config.durations import parse_duration_seconds
from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.core.signals import Channel, Indices, Schema, Signals
from tsclf.core.signals.schema import FormatOptions, LabelOptions, Sampling, Windowing
from tsclf.core.task_registry import has_label_sets
from tsclf.domains.ecg.calibration import (
    convert_to_millivolts,
    derive_limb_leads,
)
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.records import Record
from tsclf.domains.ecg.rhythm.calibrated import compute_calibrated_features, list_measurement_names
from tsclf.domains.ecg.rhythm.descriptions import STATISTICS
from tsclf.domains.ecg.rhythm.features import (
    RHYTHM_CHANNELS,
    compute_strip_features,
    list_beat_channels,
)
from tsclf.domains.ecg.rhythm.lead_sets import (
    find_calibrated_leads,
    find_common_leads,
    log_calibration,
    validate_lead_count,
    validate_standard_leads,
)
from tsclf.domains.ecg.source import RecordSource
from tsclf.domains.ecg.trace import RATE, Trace
from tsclf.io.formats import File, compute_stamp
from tsclf.io.formats.cells import CellError
from tsclf.io.infer.keys import DROPPED_LABEL
from tsclf.io.infer.labels import load_label_map, load_labels_by_id, make_label_field, open_labels
from tsclf.io.infer.paths import parse_path_roles
from tsclf.io.source import PART_SAMPLES, Part

_DURATION_RANGE = (2, 3600)
"""The minimum and maximum strip duration. A shorter record is padded with missing samples."""
_MAX_DURATION_RATIO = 3
_MAX_LEADS = 12
_MIN_STRIPS_FOR_PROCESSES = 600
"""Above this strip count, worker processes are faster than threads."""


class RhythmSource(RecordSource):
    def __init__(
        self, inputs: Sequence[Any], options: DataConfig, schema: Schema, need_labels: bool
    ) -> None:
        """`schema` is a model's, or else has only the feature version."""
        is_new = schema.domain.leads is None
        pattern = options.path_pattern or schema.format.path_pattern
        paths: dict[File, dict[str, str]] = {}
        if pattern and isinstance(inputs[0], File):
            paths = parse_path_roles(inputs, pattern, not options.path_pattern)
        names = {file: roles.get("id", roles["name"]) for file, roles in paths.items()}
        may_calibrate = is_new or bool(schema.units)
        trained_leads = () if may_calibrate else schema.domain.leads or ()
        lead_selector = LeadSelector(
            options.lead, trained_leads, _MAX_LEADS, prefers_standard_leads=may_calibrate
        )
        super().__init__(list(paths) or inputs, options, lead_selector, names)
        self._paths = {names[file]: roles for file, roles in paths.items()}
        task = options.task or schema.task
        has_labels = options.labels is not None or any("label" in p for p in paths.values())
        self._uses_diagnoses = (
            not has_labels
            and (need_labels or has_label_sets(task))
            and any(record.diagnoses is not None for record in self.records.values())
        )
        has_labels |= self._uses_diagnoses
        self._is_labelled = need_labels or (is_new and has_labels)
        if need_labels and not has_labels:
            raise InputError(
                f"Rhythms need a label for each record. Give {format_option('labels')}, or WFDB "
                "headers with a '#Dx:' comment."
            )

        records = self.records.values()
        calibrated_leads = find_calibrated_leads(records) if is_new else []
        is_calibrated = bool(calibrated_leads or schema.units)
        leads = tuple(schema.domain.leads or calibrated_leads or find_common_leads(records))
        validate = validate_standard_leads if is_calibrated else validate_lead_count
        self._transform_records(lambda record: validate(record, leads))
        beat_channels = list_beat_channels(leads, is_calibrated)
        if is_calibrated:
            log_calibration(self.records.values(), leads)
        window = self._convert_to_samples(options.window) or schema.windowing.size
        step = self._convert_to_samples(options.step) or (
            None if options.window else schema.windowing.step
        )
        if step and not window:
            raise InputError(
                f"{format_option('step', options.step)} requires {format_option('window')}."
            )
        if window and not _DURATION_RANGE[0] <= window / RATE <= _DURATION_RANGE[1]:
            raise InputError(
                f"{format_option('window')} is {window / RATE:g} s, and for a rhythm must be from "
                f"{_DURATION_RANGE[0]}s to {_DURATION_RANGE[1]}s, such as 30s."
            )
        self.schema = Schema(
            layout="rhythm",
            channels=(*RHYTHM_CHANNELS, *beat_channels),
            units=dict.fromkeys(beat_channels, "mV") if is_calibrated else {},
            task=task,
            format=FormatOptions(path_pattern=pattern),
            sampling=Sampling(rate=float(RATE), time_unit=1.0),
            windowing=Windowing(window, step or window, options.outage),
            labels=LabelOptions(load_label_map(options) or schema.labels.mapping),
            domain=replace(schema.domain, leads=leads),
        )

    def _convert_to_samples(self, span: int | str | None) -> int | None:
        """Convert a duration, or a count of record samples, to a count of samples at `RATE`."""
        if not isinstance(span, int):
            return None if span is None else max(1, round(parse_duration_seconds(span) * RATE))
        rates = {round(record.rate) for record in self.records.values()}
        if len(rates) > 1:
            raise InputError(
                "The records differ in rate. Give a duration, as in "
                f"{format_option('window', '30s')}."
            )
        return max(1, round(span / rates.pop() * RATE))

    def _get_fingerprint_values(self) -> Any:
        fingerprints = []
        if self._is_labelled and self.options.labels is not None:
            fingerprints = [
                compute_stamp(m.origin) for m in open_labels(self.options, self.records).members
            ]
        settings = self.schema.to_dict() | {"longest": None}
        return settings, self._is_labelled, fingerprints, self._paths

    def _build_spans(self) -> pd.DataFrame:
        """Return one row per series: its record, and its start and stop in seconds."""
        window, step = self.schema.windowing.size, self.schema.windowing.step
        record_spans = []
        for name, record in self.records.items():
            length = round(record.seconds * RATE)
            starts, stops = np.zeros(1, np.int64), np.full(1, length)
            if window and length > window:
                starts = np.arange(0, length - window + 1, step)
                if starts[-1] + window < length - RATE:  # cover the end of the record
                    starts = np.append(starts, length - window)
                stops = starts + window
            record_spans.append((np.full(len(starts), name, object), starts / RATE, stops / RATE))
        columns = map(np.concatenate, zip(*record_spans, strict=True))
        return pd.DataFrame(dict(zip(("id", "start", "stop"), columns, strict=True)))

    def _attach_labels(self, spans: pd.DataFrame) -> pd.DataFrame:
        """Add `label` and, if available, `group`. Drop the series without a label."""
        for role in ("label", "group"):
            if any(role in roles for roles in self._paths.values()):
                spans[role] = [self._paths[name][role] for name in spans["id"]]
        if self._uses_diagnoses:
            spans["label"] = [self.records[name].diagnoses for name in spans["id"]]
        label_map = dict(self.schema.labels.mapping)
        options = self.options.model_copy(update={"task": self.schema.task, "label_map": label_map})
        if options.labels is None:
            spans["label"] = _convert_labels(
                spans, options, "header" if self._uses_diagnoses else "path"
            )
        else:
            # A window takes the label at its center.
            centers = (spans["start"] + spans["stop"]).to_numpy() / 2
            times = centers if self.schema.windowing.size else None
            spans["label"], groups = load_labels_by_id(options, list(spans["id"]), times)
            spans = spans if groups is None else spans.assign(group=groups)
        labeled = spans[spans["label"].notna()].infer_objects()
        if not len(labeled):
            raise InputError(
                "No label matches a record. The records are named "
                f"{format_values(self.records, 3)}. "
                "Give each record's name in the first column of the label file."
            )
        if names := list(spans["id"][~spans["id"].isin(labeled["id"])].unique()):
            warn(f"Skipped {len(names):,} record(s) without a label: {format_values(names)}.")
        if self.schema.windowing.size and "group" not in labeled:
            labeled["group"] = labeled["id"]
        return labeled

    def _create_parts(self) -> list[Part]:
        if not self.schema.windowing.size:
            self._transform_records(_validate_duration)
        spans = (
            self._attach_labels(self._build_spans()) if self._is_labelled else self._build_spans()
        )
        seconds = (spans["stop"] - spans["start"]).clip(_DURATION_RANGE[0])
        # The length of a table is known only here. A model stores its longest training strip.
        max_duration = self.schema.domain.max_duration or float(seconds.max())
        domain = replace(self.schema.domain, max_duration=max_duration)
        self.schema = replace(self.schema, domain=domain)
        _warn_of_long_strips(spans["id"], seconds, max_duration)
        samples = seconds * RATE
        return [
            StripBatch(
                {name: self.records[name] for name in batch["id"]},
                batch,
                self.schema,
                len(spans) > _MIN_STRIPS_FOR_PROCESSES,
            )
            for _, batch in spans.groupby((samples.cumsum() - samples) // PART_SAMPLES)
        ]


@dataclass(frozen=True, eq=False)
class StripBatch:
    """A batch of records or windows. Each is processed independently."""

    records: dict[str, Record]
    spans: pd.DataFrame
    schema: Schema
    holds_gil: bool

    @property
    def weight(self) -> int:
        """The sample count of the resulting series, which is far below that of the strips."""
        seconds = (self.spans["stop"] - self.spans["start"]).sum()
        return round(4 * seconds) + 100 * len(self.schema.channels) * len(self.spans)

    def load(self) -> Signals:
        spans, leads = self.spans, self.schema.domain.leads or ()
        features, counts = [], []
        for name, start, stop in zip(spans["id"], spans["start"], spans["stop"], strict=True):
            trace, beats = read_strip(self.records[name], self.schema, start, stop)
            features.append(
                compute_calibrated_features(trace, beats, leads)
                if self.schema.units
                else compute_strip_features(trace, beats)
            )
            counts.append(len(beats))
        series, statistics, quality, heart_rates = zip(*features, strict=True)
        keys: dict[str, Any] = {}
        if self.schema.windowing.size:
            last = (spans["stop"] - 1 / RATE).clip(0).round(3)
            keys = {"start": spans["start"].to_numpy(), "end": last.to_numpy()}
        keys |= {"quality": quality, "beats": counts, "heart_rate": np.round(heart_rates, 1)}
        columns = [*STATISTICS, *(list_measurement_names(leads) if self.schema.units else ())]
        # Training holds several copies of the side columns, and calibrated leads have many.
        dtype = np.float32 if self.schema.units else np.float64
        return Signals(
            ids=spans["id"].to_numpy(object),
            channels={
                name: Channel.from_series(arrays)
                for name, arrays in zip(
                    self.schema.channels, zip(*series, strict=True), strict=True
                )
            },
            labels=spans["label"].to_numpy() if "label" in spans else None,
            groups=spans["group"].to_numpy() if "group" in spans else None,
            side=pd.DataFrame(list(statistics), columns=columns, dtype=dtype),
            keys=pd.DataFrame(keys).astype({"quality": "str"}),
        )


def read_strip(record: Record, schema: Schema, start: float, stop: float) -> tuple[Trace, Indices]:
    """Return the trace from `start` to `stop` seconds, and its detected beats."""
    from tsclf.domains.ecg.detection import find_beats, find_beats_by_lead

    leads = schema.domain.leads or ()
    first, last = (min(round(second * record.rate), record.length) for second in (start, stop))
    samples = np.full(
        (len(leads), max(last - first, round(_DURATION_RANGE[0] * record.rate))), np.nan
    )
    if last > first and schema.units:
        by_lead = convert_to_millivolts(record.read(first, last), record.leads, record.units)
        by_lead = by_lead if {*leads} <= by_lead.keys() else derive_limb_leads(by_lead)
        samples[:, : last - first] = [by_lead[lead] for lead in leads]
    elif last > first:
        indices = [record.leads.index(lead) for lead in leads if lead in record.leads]
        rows = indices if len(indices) == len(leads) else range(len(leads))
        samples[:, : last - first] = record.read(first, last)[rows]
    trace = Trace.from_samples(samples, record.rate)
    detects_by_lead = len(leads) == 1 or schema.domain.feature_version == 1
    return trace, find_beats_by_lead(trace) if detects_by_lead else find_beats(trace)


def _convert_labels(spans: pd.DataFrame, options: DataConfig, origin: str) -> Any:
    """Convert the labels from file paths or headers as the task and `label_map` require."""
    field = make_label_field("label", options.task, options)
    try:
        labels = field.convert(pa.table({"label": spans["label"]}), ".")
    except CellError as error:
        name = spans["id"].iloc[error.row]
        raise InputError(f"The {origin} of record {name!r}, {error.problem}.") from None
    dropped = None if has_label_sets(options.task) else DROPPED_LABEL
    return [None if label == dropped else label for label in labels.to_pylist()]


def _warn_of_long_strips(ids: pd.Series, seconds: pd.Series, max_duration: float) -> None:
    if len(longer := ids[seconds > _MAX_DURATION_RATIO * max_duration].unique()):
        warn(
            f"The model learned from strips of up to {max_duration:.0f} s, and those of "
            f"{format_values(longer, 3)} are far longer. Split them with "
            f"{format_option('window', f'{max_duration:.0f}s')}."
        )


def _validate_duration(record: Record) -> Record:
    if record.seconds > _DURATION_RANGE[1]:
        raise InputError(
            f"{record.title} lasts {record.seconds / 3600:.1f} hours, and the maximum for one "
            f"rhythm is 1 hour. Split it with {format_option('window', '30s')}."
        )
    return record
