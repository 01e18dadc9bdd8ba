"""The report's section on ECG records: AAMI scores, beat counts and a strip of each recording."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsclf.domains.ecg.aami import MATCH_SECONDS, NO_BEAT, SYMBOLS
from tsclf.domains.ecg.records import Record
from tsclf.domains.ecg.strips import find_sample_range
from tsclf.report.blocks import Section, Table
from tsclf.report.figure import (
    BLUE,
    INK,
    RED,
    Figure,
    build_layer,
    encode_nominal,
    encode_quantitative,
)
from tsclf.report.text import format_value

_MAIN_CLASSES = ("N", "S", "V")
_RATES = ("sensitivity", "positive_predictivity", "f1")
_STRIP_SECONDS, _STRIP_RATE, _MAX_STRIPS = 8, 180, 24


def build_ecg_section(
    beats: pd.DataFrame, records: Mapping[str, Record], detected: bool
) -> Section:
    """`beats` has the keys, `label` and `prediction` of each annotated or detected beat."""
    by_record = dict(list(beats.groupby("record", sort=False)))
    overall = _score_classes(beats)
    scores_by_record = {
        name: _score_classes(record_beats) for name, record_beats in by_record.items()
    }
    mean_f1 = overall.loc[list(_MAIN_CLASSES), "f1"].mean()
    metrics: dict[str, Any] = {
        "mean_f1_nsv": mean_f1,
        "classes": overall.to_dict("index"),
        "records": {name: scores.to_dict("index") for name, scores in scores_by_record.items()},
    }
    summary = [
        f"AAMI {name}: sensitivity {format_value(row['sensitivity'], '.1%')}, positive "
        "predictivity "
        f"{format_value(row['positive_predictivity'], '.1%')}, F1 {format_value(row['f1'], '.3f')}"
        for name, row in overall[overall["beats"] > 0].iterrows()
    ]
    summary.append(f"Mean F1 over N, S and V: {format_value(mean_f1, '.3f')}")
    if detected:
        detection = metrics["detection"] = _score_detection(beats)
        summary.append(
            f"Beat detection within {MATCH_SECONDS * 1000:.0f} ms: sensitivity "
            f"{format_value(detection['sensitivity'], '.2%')} ({detection['missed']:,} missed), "
            "positive "
            f"predictivity {format_value(detection['positive_predictivity'], '.2%')} "
            f"({detection['false']:,} false)"
        )
    caption = (
        "N is normal or bundle branch block, S supraventricular, V ventricular, F a fusion of N "
        "and V, and Q paced or unclassified. Missed, false and unusable beats count as errors."
    )
    formats = dict.fromkeys(_RATES, ".1%") | {"f1": ".3f"}
    items: list[Figure | Table] = [
        Table("aami", "AAMI classes", overall.reset_index(names="class"), caption, formats),
        *([_build_strip_figure(by_record, records)] if records else []),
        _build_score_table(scores_by_record),
        _build_count_table(by_record, scores_by_record, detected),
    ]
    intro = ". ".join(summary[-1 - detected :]) + "."
    return Section("ecg", "ECG records", items, intro, metrics, summary)


def _compute_rates(correct: Any, true: Any, predicted: Any) -> dict[str, Any]:
    """A rate is NaN if its denominator is 0, such as V sensitivity without V beats."""
    with np.errstate(invalid="ignore"):
        return dict(
            zip(
                _RATES,
                (correct / true, correct / predicted, 2 * correct / (true + predicted)),
                strict=True,
            )
        )


def _score_classes(beats: pd.DataFrame) -> pd.DataFrame:
    labels, predictions = beats["label"], beats["prediction"]
    true, predicted, correct = (
        column.value_counts().reindex(list(SYMBOLS), fill_value=0)
        for column in (labels, predictions, labels[labels == predictions])
    )
    return pd.DataFrame(
        {"beats": true, "predicted": predicted} | _compute_rates(correct, true, predicted)
    )


def _score_detection(beats: pd.DataFrame) -> dict[str, Any]:
    missed, false = ((beats[name] == NO_BEAT).sum() for name in ("prediction", "label"))
    matched = len(beats) - missed - false
    counts = {"matched": matched, "missed": missed, "false": false}
    return counts | _compute_rates(matched, matched + missed, matched + false)


def _build_score_table(scores_by_record: Mapping[str, pd.DataFrame]) -> Table:
    columns = {
        f"{name} {abbreviation}": [scores.loc[name, rate] for scores in scores_by_record.values()]
        for name in (*_MAIN_CLASSES, "F")
        for abbreviation, rate in (("Se", "sensitivity"), ("+P", "positive_predictivity"))
    }
    frame = pd.DataFrame({"record": list(scores_by_record)} | columns)
    caption = "Se is sensitivity, and +P positive predictivity."
    formats = dict.fromkeys(columns, ".1%")
    return Table("aami_by_record", "Scores of each record", frame, caption, formats)


def _build_count_table(
    by_record: Mapping[str, pd.DataFrame],
    scores_by_record: Mapping[str, pd.DataFrame],
    detected: bool,
) -> Table:
    rows = []
    for record, beats in by_record.items():
        row: dict[str, Any] = {"record": record}
        for name, (true, predicted) in scores_by_record[record][["beats", "predicted"]].iterrows():
            row |= {f"{name} true": true, f"{name} predicted": predicted}
        row["unusable"] = beats["unusable"].sum()
        if detected:
            detection = _score_detection(beats)
            row |= {"missed": detection["missed"], "false": detection["false"]}
        rows.append(row)
    return Table("beat_counts", "Beats of each record", pd.DataFrame(rows))


def _build_strip_figure(
    by_record: Mapping[str, pd.DataFrame], records: Mapping[str, Record]
) -> Figure:
    def count_errors(name: str) -> int:
        return (by_record[name]["label"] != by_record[name]["prediction"]).sum()

    names = sorted(by_record, key=count_errors, reverse=True)[:_MAX_STRIPS]
    data = pd.concat(
        [_build_strip_data(records[name], by_record[name]) for name in names], ignore_index=True
    )
    time = encode_quantitative(
        "time", "Seconds", scale={"zero": False, "nice": False}, axis={"tickCount": 8}
    )
    signal = encode_quantitative(
        "value", scale={"zero": False, "padding": 46}, axis={"tickCount": 3}
    )
    line = build_layer({"type": "line", "strokeWidth": 1.2, "color": INK}, x=time, y=signal)
    line["transform"] = [{"filter": "!datum.label"}, {"flatten": ["time", "value"]}]
    error_condition = {"test": "datum.label !== datum.prediction", "value": RED}
    marks = [
        build_layer(
            {"type": "text", "fontSize": 13, "fontWeight": "bold"},
            "datum.label",
            x=time,
            y={"value": height},
            text=encode_nominal(column),
            color=color,
        )
        for column, height, color in (
            ("label", 10, {"value": INK}),
            ("prediction", 28, {"condition": error_condition, "value": BLUE}),
        )
    ]
    caption = (
        "The true label stands above the predicted one, which is red where it is wrong. The "
        "records with the most errors come first, each around a typical error or ectopic beat."
    )
    spec = {"height": 240, "layer": [line, *marks]}
    return Figure(
        "ecg_strip", "The recording", data, spec, caption, selector_column="record", wide=True
    )


def _build_strip_data(record: Record, beats: pd.DataFrame) -> pd.DataFrame:
    """Return one row with the signal, and one row per beat."""
    choices = (beats[beats["label"] != beats["prediction"]], beats[beats["label"] != "N"], beats)
    candidate_beats = next(subset for subset in choices if len(subset))
    start, stop = find_sample_range(
        record, candidate_beats["time"].iloc[len(candidate_beats) // 2], _STRIP_SECONDS
    )
    step = max(1, int(record.rate // _STRIP_RATE))
    line = {
        "time": (np.arange(start, stop, step) / record.rate).round(3),
        "value": record.read(start, stop)[0, ::step],
    }
    marks = beats.loc[beats["sample"].between(start, stop - 1), ["time", "label", "prediction"]]
    return pd.concat([pd.DataFrame([line]), marks]).assign(record=record.name)
