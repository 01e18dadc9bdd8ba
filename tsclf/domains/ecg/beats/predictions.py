"""Postprocessing of predicted beats: signal quality warnings and annotation files."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.core.files import Location, ResolvedPath, check_output, open_output
from tsclf.domains.ecg import grades
from tsclf.domains.ecg.aami import UNCLASSIFIED
from tsclf.domains.ecg.records import Record, WfdbRecord
from tsclf.domains.ecg.source import get_records
from tsclf.io import Source

ANNOTATOR = "tsclf"
_MAX_INTERVAL_SECONDS = 4
_PROBLEMS = {grade: f"lie in {grade} signal" for grade in grades.LOST} | {
    grades.WIDE: "belong to a record whose dominant beat is too wide to be normal, as if paced or "
    "ventricular throughout",
    grades.NOT_ECG: "lie in a signal that is too smooth to be an ECG, such as an optical pulse",
}


def postprocess_beats(
    frames: Iterable[pd.DataFrame],
    source: Source,
    output_directory: Location | None,
    unusable_grades: Sequence[str],
) -> Iterator[pd.DataFrame]:
    """Yield `frames` unchanged, write each record's annotation file, and warn of poor signal."""
    pending_records = dict(get_records(source))
    outputs = (
        {}
        if output_directory is None
        else _resolve_annotation_paths(output_directory, pending_records)
    )
    problems = SignalProblems(unusable_grades)

    def finalize_record(name: str, beats: pd.DataFrame) -> None:
        record = pending_records.pop(name, None)
        problems.add(name, beats, record.seconds if record else None)
        if record and outputs:
            _write_annotations(outputs[name], record, beats)

    columns = ["sample", "time", "prediction", "quality"]
    frames_by_record: dict[str, list[pd.DataFrame]] = {}
    for frame in frames:
        for name, beats in frame.groupby("record", sort=False):
            if frames_by_record and name not in frames_by_record:
                finished_name, record_frames = frames_by_record.popitem()
                finalize_record(finished_name, pd.concat(record_frames))
            frames_by_record.setdefault(str(name), []).append(beats[columns])
        yield frame
    empty_frame = pd.DataFrame(columns=columns).astype({"sample": np.int64, "time": np.float64})
    for name in dict.fromkeys([*frames_by_record, *pending_records]):
        finalize_record(name, pd.concat(frames_by_record.get(name, [empty_frame])))
    problems.warn()


class SignalProblems:
    """Collects the occurrences of each signal problem, to emit one warning per problem."""

    def __init__(self, unusable_grades: Sequence[str]) -> None:
        labeled, invalid = f"are labelled {UNCLASSIFIED}", "their classes are not reliable"
        self._messages = {
            grade: f"beats {problem}, and {labeled if grade in unusable_grades else invalid}"
            for grade, problem in _PROBLEMS.items()
        }
        self._messages[grades.PARTIAL] = (
            "beats are classified without a lead that is flat, missing or noisy there"
        )
        self._occurrences: dict[str, list[tuple[int, str]]] = {}

    def add(self, record: str, beats: pd.DataFrame, seconds: float | None) -> None:
        """`seconds` is the duration of the record, or None if `beats` is a subset of its beats."""
        times, quality = beats["time"].to_numpy(), beats["quality"]
        times_by_problem = {
            message: times[quality == grade] for grade, message in self._messages.items()
        }
        if seconds is not None:
            boundaries = np.concatenate([[0], times, [seconds]])
            no_beat_message = (
                f"intervals of over {_MAX_INTERVAL_SECONDS} s have no beat (pause or signal loss)"
            )
            times_by_problem[no_beat_message] = boundaries[:-1][
                np.diff(boundaries) > _MAX_INTERVAL_SECONDS
            ]
        for message, problem_times in times_by_problem.items():
            if len(problem_times):
                location = f"{record} from {problem_times[0]:.1f} s"
                self._occurrences.setdefault(message, []).append((len(problem_times), location))

    def warn(self) -> list[str]:
        messages = []
        for message, occurrences in self._occurrences.items():
            counts, locations = zip(*occurrences, strict=True)
            messages.append(f"{sum(counts):,} {message}: record {format_values(locations, 3)}.")
            warn(messages[-1])
        return messages


def warn_of_excluded_beats(beats: pd.DataFrame) -> None:
    for grade, problem in _PROBLEMS.items():
        if len(records := beats["record"][beats["quality"] == grade]):
            warn(
                f"{len(records):,} beats {problem}, and are excluded from training and its scores: "
                f"record {format_values(records.unique(), 3)}."
            )


def _resolve_annotation_paths(
    output_directory: Location, records: Mapping[str, Record]
) -> dict[str, ResolvedPath]:
    if not records:
        raise InputError(f"{format_option('annotations')} needs the record files as the input.")
    return {
        name: check_output(
            ResolvedPath.from_location(output_directory) / f"{name}.{ANNOTATOR}",
            "annotations",
            [record.annotation_file] if isinstance(record, WfdbRecord) else [],
        )
        for name, record in records.items()
    }


def _write_annotations(path: ResolvedPath, record: Record, beats: pd.DataFrame) -> None:
    import wfdb

    # Each AAMI class's letter is also a WFDB symbol of that class.
    symbols = beats["prediction"].tolist()
    annotations = wfdb.Annotation(
        "beats", ANNOTATOR, beats["sample"].to_numpy(), symbols, fs=record.rate
    )
    with tempfile.TemporaryDirectory() as scratch:
        temporary_path = Path(scratch, f"beats.{ANNOTATOR}")
        wfdb.write_annotations(temporary_path, annotations)
        with open_output(path, "annotations") as file:
            file.write(temporary_path.read_bytes())
