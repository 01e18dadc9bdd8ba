"""The beats that a report counts: the scored ones, and the false, missed and unusable ones."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from tsclf.core.records import Predictions
from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.domains.ecg.aami import NO_BEAT, UNCLASSIFIED, BeatAnnotations
from tsclf.domains.ecg.beats.predictions import SignalProblems
from tsclf.domains.ecg.beats.reading import BeatSource
from tsclf.domains.ecg.beats.report import build_ecg_section
from tsclf.domains.ecg.records import Record
from tsclf.domains.ecg.source import get_records
from tsclf.domains.ecg.strips import build_strip
from tsclf.domains.ecg.waves import MILLISECONDS
from tsclf.io import Source
from tsclf.report.assessment import Assessment, Strip
from tsclf.tasks.categorical.rule import DecisionRule

_STRIP_SECONDS = 5
_SIGNAL_NOTE = (
    "The model sees each beat filtered, scaled, and inverted if the record's beats point down."
)


def build_beat_assessment(
    source: Source, scored: Predictions, rule: DecisionRule, unusable_grades: Sequence[str]
) -> Assessment:
    keys, records = cast(pd.DataFrame, scored.series.keys), get_records(source)
    unusable = keys["quality"].isin(unusable_grades).to_numpy()
    decided = scored.classes.astype(object)[rule.predict_classes(scored.values)]
    beats = keys.assign(
        row=np.arange(len(keys)),
        label=scored.series.labels,
        prediction=np.where(unusable, UNCLASSIFIED, decided),
        unusable=unusable,
    )
    # Training scores only the held-out beats, so missed beats cannot be determined.
    has_all_beats = isinstance(source, BeatSource) and not source.is_new
    detected = has_all_beats and cast(BeatSource, source).options.detect
    by_record = {
        str(name): record_beats for name, record_beats in beats.groupby("record", sort=False)
    }
    problems, frames = SignalProblems(unusable_grades), []
    for name in records or by_record:
        record_beats = by_record.get(name, beats[:0]).sort_values("sample")
        problems.add(name, record_beats, records[name].seconds if has_all_beats else None)
        if detected:
            record_beats = _add_missed_beats(
                records[name], cast(BeatSource, source).references[name], record_beats
            )
        frames.append(record_beats)
    beats = pd.concat(frames, ignore_index=True)

    rows = beats["row"].to_numpy()
    fixed = beats["prediction"].to_numpy(object, copy=True)
    fixed[~beats["unusable"].to_numpy(bool) & (rows >= 0)] = None
    return Assessment(
        series=_build_metadata(scored.series, beats),
        rows=rows,
        fixed_predictions=fixed,
        null_label=NO_BEAT,
        load_strips=partial(_build_strips, records, beats) if records else None,
        signal_note=_SIGNAL_NOTE,
        sections=[build_ecg_section(beats, records, detected)],
        notes=problems.warn(),
    )


def _add_missed_beats(
    record: Record, reference: BeatAnnotations, detections: pd.DataFrame
) -> pd.DataFrame:
    reference = reference.slice_samples(0, record.length)
    matches = reference.match(detections["sample"].to_numpy(), record.rate)
    missed = np.setdiff1d(np.arange(len(reference.samples)), matches)
    samples = reference.samples[missed]
    missed_beats = pd.DataFrame(
        {"record": record.name, "sample": samples, "time": samples / record.rate}
    )
    missed_beats = missed_beats.assign(
        quality="", row=-1, label=reference.labels[missed], prediction=NO_BEAT, unusable=False
    )
    # Beats are not annotated in ventricular flutter, so detections there are not scored.
    is_scored = (matches >= 0) | ~reference.is_in_flutter(detections["sample"].to_numpy())
    detections = detections.assign(label=reference.get_matched_labels(matches))[is_scored]
    return pd.concat([detections, missed_beats]).sort_values("sample")


def _build_metadata(scored: SeriesMetadata, beats: pd.DataFrame) -> SeriesMetadata:
    """Return metadata for `beats`. A missed beat copies the other columns from the first series."""
    frame = scored.take(beats["row"].clip(0).to_numpy()).frame
    ids = beats["record"] + ":" + beats["sample"].astype(str)
    keys = {f"key:{name}": beats[name] for name in cast(pd.DataFrame, scored.keys)}
    frame = frame.assign(id=ids, label=beats["label"], group=beats["record"], **keys)
    return SeriesMetadata(frame)


def _build_strips(
    records: Mapping[str, Record], beats: pd.DataFrame, cases: Indices
) -> list[Strip | None]:
    def build_case_strip(case: int) -> Strip | None:
        name, time = beats["record"].iloc[case], beats["time"].iloc[case]
        nearby = beats.iloc[max(0, case - 25) : case + 25]
        nearby = nearby[(nearby["record"] == name) & (nearby["label"] != NO_BEAT)]
        focus = (time + MILLISECONDS[0] / 1000, time + MILLISECONDS[-1] / 1000)
        marks = list(zip(nearby["time"], nearby["label"], strict=True))
        return build_strip(records[name], time, _STRIP_SECONDS, marks, focus)

    return [build_case_strip(case) for case in cases]
