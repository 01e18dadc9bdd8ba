"""Reads records as one series per beat, one segment of a record at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Channel, Indices, Schema, Signals
from tsclf.core.signals.schema import DomainSettings
from tsclf.domains.ecg.aami import BeatAnnotations
from tsclf.domains.ecg.beats.features import compute_beat_features
from tsclf.domains.ecg.grades import GOOD
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.quality import compute_beat_grades, compute_lead_grades, flag_truncated_beats
from tsclf.domains.ecg.records import Record, WfdbRecord
from tsclf.domains.ecg.source import RecordSource
from tsclf.domains.ecg.trace import BLOCK_LENGTH, RATE, Trace, extract_windows
from tsclf.domains.ecg.waves import WINDOW, center_beats
from tsclf.io.source import Part

_MAX_SEGMENT_BLOCKS, _MARGIN_BLOCKS = 960, 60
"""In blocks of 2 s: the maximum length of a segment, and the margin on each side of it."""

_MIN_SECONDS = 2
_MAX_BEATS_PER_SECOND = 10
_MAX_OUTSIDE_FRACTION = 0.01
"""The maximum fraction of annotated beats outside their record."""


class BeatSource(RecordSource):
    def __init__(
        self, inputs: Sequence[Any], options: DataConfig, schema: Schema, need_labels: bool
    ) -> None:
        """`schema` is a model's, or else has only the feature version."""
        self.is_new = is_new = schema.domain.leads is None
        leads = options.lead if schema.domain.leads is None else schema.domain.leads
        self._feature_version = version = schema.domain.feature_version or 1
        lead_selector = LeadSelector(options.lead, leads, strips_prefixes=version > 1)
        super().__init__(inputs, options, lead_selector)
        self.schema = Schema("ecg", domain=DomainSettings(version, tuple(leads)))
        self.references: dict[str, BeatAnnotations] = {}
        if is_new or need_labels or not options.detect:
            self._read_references(need_labels)
        # Series that are read for prediction have no labels.
        self.labelled = need_labels or (is_new and len(self.references) == len(self.records))

    def _read_references(self, need_labels: bool) -> None:
        annotator = self.options.annotator

        def load_reference(record: Record) -> Record:
            if isinstance(record, WfdbRecord) and (reference := record.read_reference()):
                self.references[record.name] = reference
            elif isinstance(record, WfdbRecord) and record.annotation_file.is_file():
                if need_labels:
                    raise InputError(
                        f"The .{annotator} file of {record.title} marks no beat. Name another "
                        f"with {format_option('annotator')}, or give a label for each record "
                        f"with {format_option('labels')}."
                    )
            elif need_labels or annotator != DataConfig().annotator:
                raise InputError(
                    f"Found no .{annotator} annotation file for {format_values([record.title])}. "
                    "Add "
                    f"that file, name its extension with {format_option('annotator')}, or "
                    f"give a label for each record with {format_option('labels')}. For the "
                    f"'#Dx:' comments of headers, give {format_option('task', 'multilabel')}."
                )
            return record

        self._transform_records(load_reference)

    @staticmethod
    def _validate_record(record: Record) -> None:
        if record.seconds < _MIN_SECONDS:
            raise InputError(
                f"{record.title} lasts {record.seconds:.2g} s. Give a recording of "
                f"{_MIN_SECONDS} s or more, since beat features depend on nearby beats."
            )

    def _get_fingerprint_values(self) -> Any:
        return self.schema.to_dict(), self.labelled

    def _create_parts(self) -> list[Part]:
        self._transform_records(self._check_reference)
        return [part for record in self.records.values() for part in self._split_record(record)]

    def _check_reference(self, record: Record) -> Record:
        if reference := self.references.get(record.name):
            count = len(reference.samples)
            if reference.count_outside(record.length) > 1 + _MAX_OUTSIDE_FRACTION * count:
                problem = f"lie outside its {record.length:,} samples"
            elif count > _MAX_BEATS_PER_SECOND * record.seconds:
                problem = f"come over {_MAX_BEATS_PER_SECOND} times a second"
            else:
                return record
            raise InputError(
                f"The annotated beats of {record.title} {problem}. Check its rate and that the "
                f"files belong together, or detect the beats with {format_option('detect', True)}."
            )
        return record

    def _split_record(self, record: Record) -> list[BeatSegment]:
        """Split at block boundaries, so that adjacent segments detect the same beats."""
        block = _compute_block_length(record)
        count = int(np.ceil(record.length / block / _MAX_SEGMENT_BLOCKS))
        starts = [round(index * record.length // (count * block) * block) for index in range(count)]
        reference = self.references.get(record.name)
        return [
            BeatSegment(
                record,
                start,
                stop,
                reference and reference.slice_samples(*_add_margins(record, start, stop)),
                self.options.detect,
                self.labelled,
                self._feature_version,
                reference.count_outside(record.length)
                if reference and stop == record.length
                else 0,
            )
            for start, stop in zip(starts, [*starts[1:], record.length], strict=True)
        ]


@dataclass(frozen=True, eq=False)
class BeatSegment:
    """The beats from `start` to `stop`. With `detect`, `reference` provides only the labels."""

    record: Record
    start: int
    stop: int
    reference: BeatAnnotations | None
    detect: bool
    labelled: bool
    feature_version: int
    outside_count: int
    """The number of annotated beats outside the record."""

    @property
    def weight(self) -> int:
        return self.stop - self.start

    def load(self) -> Signals:
        record = self.record
        first, last = _add_margins(record, self.start, self.stop)
        trace = Trace.from_samples(record.read(first, last), record.rate)
        samples = self._find_beats(trace, first, last)
        positions = np.round((samples - first) / trace.stride).astype(np.int64)
        # Without beats, a placeholder is computed and dropped, so that the columns are the same.
        centers = center_beats(trace, positions if len(positions) else np.zeros(1, np.int64))
        lead_grades = compute_lead_grades(trace, centers)
        side, normal = compute_beat_features(
            trace, centers, lead_grades == GOOD, self.feature_version
        )

        labels = self._assign_labels(samples)
        rows = np.flatnonzero((self.start <= samples) & (samples < self.stop))
        beat_samples, names = samples[rows], np.full(len(rows), record.name, dtype=object)
        is_cut = flag_truncated_beats(trace, centers) & (self.feature_version > 1)
        quality = compute_beat_grades(trace, centers[normal], lead_grades, is_cut)[rows]
        if self.feature_version > 2:  # The side columns do not depend on the polarity.
            trace = trace.orient_leads(centers[normal])
        keys = {
            "record": names,
            "sample": beat_samples,
            "time": beat_samples / record.rate,
            "quality": quality,
        }
        return Signals(
            ids=np.array([f"{record.name}:{sample}" for sample in beat_samples], dtype=object),
            channels={
                "beat": Channel.from_matrix(
                    extract_windows(trace.values, centers[rows], WINDOW)[:, 0]
                )
            },
            labels=None if labels is None else labels[rows],
            groups=names,
            side=side.iloc[rows].reset_index(drop=True),
            keys=pd.DataFrame(keys).astype({"record": "str", "quality": "str"}),
            notes=self._count_notes(trace, first, len(rows)),
        )

    def _find_beats(self, trace: Trace, first: int, last: int) -> Indices:
        if self.reference is not None and not self.detect:
            return self.reference.samples
        from tsclf.domains.ecg.detection import find_beats_by_lead

        detections = find_beats_by_lead(trace, suppress_bursts=self.feature_version > 1)
        return (first + np.round(detections * trace.stride).astype(np.int64)).clip(0, last - 1)

    def _assign_labels(self, samples: Indices) -> NDArray[Any] | None:
        if self.reference is None or not self.labelled:
            return None
        if not self.detect:
            return self.reference.labels.astype(object)
        return self.reference.get_matched_labels(self.reference.match(samples, self.record.rate))

    def _count_notes(self, trace: Trace, first: int, beat_count: int) -> Counter[str]:
        segment = slice(*(round((end - first) / trace.stride) for end in (self.start, self.stop)))
        notes = {
            "seconds with a flat or missing lead": round(
                trace.lost[:, segment].any(0).sum() / RATE
            ),
            "beats of an inverted lead, turned upright": beat_count * int(trace.scales[0] < 0),
            "annotated beats outside their record, left out": self.outside_count,
        }
        return +Counter(notes)


def _compute_block_length(record: Record) -> float:
    """Return the block length in record samples."""
    return record.rate * BLOCK_LENGTH / RATE


def _add_margins(record: Record, start: int, stop: int) -> tuple[int, int]:
    margin = round(_MARGIN_BLOCKS * _compute_block_length(record))
    return max(0, start - margin), min(record.length, stop + margin)
