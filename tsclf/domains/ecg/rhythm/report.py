"""Signal quality warnings for predicted rhythms, and the strips of the report."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from tsclf.core.errors import format_values, warn
from tsclf.core.signals import Indices, Schema, SeriesMetadata
from tsclf.domains.ecg import grades
from tsclf.domains.ecg.records import Record
from tsclf.domains.ecg.rhythm.reading import read_strip
from tsclf.domains.ecg.source import get_records
from tsclf.domains.ecg.trace import RATE
from tsclf.io import Source

if TYPE_CHECKING:
    from tsclf.core.records import Predictions
    from tsclf.report.assessment import Assessment, Strip

_STRIP_SECONDS, _PAPER_SECONDS = 30, 10
_PROBLEMS = {grade: f"are mostly {grade}" for grade in grades.LOST} | {
    grades.FEW_BEATS: "have too few beats to show a rhythm",
    grades.NOT_ECG: "are too smooth to be an ECG",
    grades.LOST_LEAD: "have a flat or missing lead",
    grades.WRONG_UNIT: "have an amplitude that is implausible in their unit",
}
_SIGNAL_NOTE = (
    "The model sees series that are made from the beats: their intervals, their similarity, the "
    "noise around them, the spectrum between them, and the typical beat."
)


def postprocess_rhythms(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield `frames` unchanged, and then warn of poor signal."""
    poor_strips = []
    for frame in frames:
        poor_strips.append(frame.loc[frame["quality"].isin(_PROBLEMS), ["id", "quality"]])
        yield frame
    for message in _describe_poor_signal(pd.concat(poor_strips)):
        warn(message)


def _describe_poor_signal(strips: pd.DataFrame) -> list[str]:
    return [
        f"{len(ids):,} ECG strip(s) {problem}, see the column 'quality': record "
        f"{format_values(ids.unique(), 3)}."
        for grade, problem in _PROBLEMS.items()
        if len(ids := strips["id"][strips["quality"] == grade])
    ]


def build_rhythm_assessment(source: Source, scored: "Predictions") -> "Assessment":
    from tsclf.report.assessment import Assessment

    records, series = get_records(source), scored.series
    return Assessment(
        load_strips=partial(_build_strips, records, source.schema, series) if records else None,
        signal_note=_SIGNAL_NOTE,
        notes=_describe_poor_signal(cast(pd.DataFrame, series.keys).assign(id=series.ids)),
    )


def _build_strips(
    records: Mapping[str, Record], schema: Schema, series: SeriesMetadata, cases: Indices
) -> list["Strip | None"]:
    from tsclf.domains.ecg.strips import add_lead_panels, build_strip

    def build_case_strip(case: pd.Series) -> "Strip | None":
        record = records[case["id"]]
        start = case.get("key:start", 0.0)
        stop = case["key:end"] + 1 / RATE if "key:end" in case else record.seconds
        times = start + read_strip(record, schema, start, stop)[1] / RATE
        intervals = np.diff(times)
        marks = list(zip(times, ["", *(f"{1000 * i:.0f}" for i in intervals)], strict=False))
        # A long strip is centered on its largest change of interval.
        center_time = times[2 + abs(np.diff(intervals)).argmax()] if len(times) > 2 else start
        seconds = min(_PAPER_SECONDS if schema.units else _STRIP_SECONDS, stop - start)
        center_time = np.clip(center_time, start + seconds / 2, stop - seconds / 2)
        strip = build_strip(record, center_time, seconds, marks)
        return add_lead_panels(strip, record) if strip and schema.units else strip

    return [build_case_strip(case) for _, case in series.frame.iloc[cases].iterrows()]
