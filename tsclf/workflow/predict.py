"""From a model and signals to a table of predictions, a batch at a time."""

import logging
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from tsclf.core.config import ConfigLike
from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location, ResolvedPath
from tsclf.core.signals import Schema
from tsclf.core.signals.training_range import DriftWarnings, warn_about_drift
from tsclf.execution import Executor
from tsclf.io import Part, Source, conform_signals
from tsclf.pipeline.model import Model
from tsclf.pipeline.prediction import iter_predictions
from tsclf.pipeline.stream import can_stream
from tsclf.store.extraction import is_gil_bound
from tsclf.workflow.episodes import sort_by_time, validate_min_duration
from tsclf.workflow.job import Job, describe_input, open_job, open_model, validate_no_model_settings
from tsclf.workflow.pipe import predict_stdin
from tsclf.workflow.writers import PIPE, check_table_output, write_table

if TYPE_CHECKING:
    from tsclf.estimators import SignalEstimator

log = logging.getLogger(__name__)

_BATCH_CELLS_PER_THREAD = 1_500_000
"""This many feature values are still in the CPU cache when the model reads them."""
_CONFLICTING_OPTIONS = (
    ("episodes", "explain"),
    ("episodes", "submission"),
    ("episodes", "hard"),
    ("explain", "submission"),
)


def predict(
    model: "SignalEstimator | Location",
    data: Any,
    *,
    out: Location | None = None,
    episodes: bool = False,
    min_duration: int | str | None = None,
    interval: float | None = None,
    explain: int = 0,
    submission: bool = False,
    hard: bool = False,
    annotations: Location | None = None,
    config: ConfigLike = None,
    **options: Any,
) -> pd.DataFrame | None:
    """Predict on data of any size, which is read as the training data was.

    The table has `id`, `prediction` and, for classes, `proba_<class>`. Windows also have their
    `start` and `end`.

    Parameters
    ----------
    model : path or fitted estimator
        A model file, or the estimator itself.
    data : path, URL, list of these, frame or Signals
        The series. "-" is standard input, whose rows are predicted as they arrive.
    out : path or URL, optional
        A CSV or Parquet file, or "-" for standard output.
    episodes : bool, default False
        Smooth the windows, and give a row for each run of one class: `id`, `start`, `end`,
        `prediction` and `confidence`.
    min_duration : int or str, optional
        The shortest episode, as a count of rows or as a duration such as "3s".
    interval : float, optional
        For regression, add `lower` and `upper`, between which this share of true numbers lie.
    explain : int, default 0
        Add this many of the features that contributed most.
    submission : bool, default False
        Give the heartbeat competition's columns instead: `id`, `label_<class>` and so on.
    hard : bool, default False
        Make each row of probabilities one-hot.
    annotations : path, optional
        A directory for the WFDB annotation files of ECG records.
    config : path or dict, optional
        A TOML config, or its tables.
    **options
        Any key of the config's `[data]` and `[run]` tables, such as `step` or `skip_bad_files`.

    Returns
    -------
    DataFrame or None
        The table, unless it was written to `out`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> state = np.arange(1200) // 100 % 2
    >>> log = pd.DataFrame({"light": np.random.default_rng(0).normal(5 * state), "label": state})
    >>> model = tsclf.SignalClassifier(features="minimal").fit(tsclf.read(log, window=10))
    >>> tsclf.predict(model, log[:200], episodes=True)[["start", "end", "prediction"]]
       start  end  prediction
    0      0   99           0
    1    100  199           1
    """
    validate_no_model_settings(options, "prediction", "store")
    if min_duration is not None and not episodes:
        option = format_option("min_duration", min_duration)
        raise InputError(f"{option} needs {format_option('episodes', True)}.")
    min_duration = validate_min_duration(min_duration)
    flags = {"episodes": episodes, "explain": explain, "submission": submission, "hard": hard}
    for pair in _CONFLICTING_OPTIONS:
        if all(flags[name] for name in pair):
            first, second = (format_option(name, flags[name]) for name in pair)
            raise InputError(f"{first} cannot be combined with {second}.")
    data = sort_by_time(data) if episodes else data
    inputs = list(data) if isinstance(data, list | tuple) else [data]
    is_piped = any(isinstance(item, str) and item == PIPE for item in inputs)
    if is_piped and len(inputs) > 1:
        raise InputError("Give either - for standard input or files, not both.")

    with open_job(config, options) as job:
        scratch_parent: Location = tempfile.gettempdir()
        if out not in (None, PIPE):
            scratch_parent = check_table_output(out, job.list_inputs(model, data, config)).parent
        fitted = open_model(model)
        formatter = fitted.decision.get_submission_formatter() if submission else None
        output_options = fitted.validate_output_options(
            explain=explain, hard=hard, interval=interval
        )
        pipe_errors: list[InputError] = []
        is_streamed = (
            is_piped and not (episodes or annotations) and can_stream(fitted, job.config.data)
        )
        if is_streamed:
            schema = fitted.schema
            frames = predict_stdin(fitted, job.config.data, output_options, pipe_errors)
        else:
            scratch = job.executor.get_scratch_directory(scratch_parent)
            source = job.open_source(
                _spool_stdin(scratch) if is_piped else data, schema=fitted.schema
            )
            schema, domain = source.schema, get_domain(source.schema)
            results = _predict_parts(job, fitted, source, scratch, output_options)
            frames = _iter_frames(
                results, f"{describe_input(data)} holds {domain.empty_input_message}."
            )
            frames = domain.process_predictions(frames, source, annotations)
        if episodes:
            frames = fitted.decision.get_episode_converter(schema, min_duration)(frames)
        if formatter:
            frames = map(formatter, frames)
        table = pd.concat(frames, ignore_index=True) if out is None else None
        if out is not None:
            write_table(frames, out, schema.sampling.rate, is_streamed)
    if pipe_errors:
        raise pipe_errors[0]
    return table


def _spool_stdin(scratch: Location) -> ResolvedPath:
    """Copy standard input to a file, for predictions that need complete recordings."""
    path = ResolvedPath.from_location(scratch) / "stdin"
    with path.open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    return path


class _PartResult(NamedTuple):
    frames: list[pd.DataFrame]
    drift: list[DriftWarnings]
    notes: Counter[str]


@dataclass(frozen=True)
class _PartPredictor:
    """Runs on a worker. It returns its warnings, because no user would see them there."""

    model: Model
    executor: Executor
    output_options: Mapping[str, Any]

    def __call__(self, part: Part) -> _PartResult:
        loaded, model = part.load(), self.model
        if not len(loaded):
            return _PartResult([], [], loaded.notes)
        # The reader has applied the rest of the schema.
        signals = conform_signals(loaded, Schema(channels=model.input_schema.channels))
        max_cells = _BATCH_CELLS_PER_THREAD * self.executor.jobs
        batches = iter_predictions(model, signals, self.executor, max_cells)
        frames = [batch.to_frame(self.output_options) for batch in batches]
        return _PartResult(frames, [model.training_range.detect_drift(signals)], loaded.notes)


def _predict_parts(
    job: Job, model: Model, source: Source, scratch: str, output_options: Mapping[str, Any]
) -> Iterator[_PartResult]:
    parts = source.get_parts(job.executor.map, scratch)
    nested_executor = job.executor.create_nested_executor(len(parts), model.plan.holds_gil)
    return job.executor.map(
        _PartPredictor(model, nested_executor, output_options),
        parts,
        stage="Predicting",
        weights=[part.weight for part in parts],
        count=lambda result: sum(map(len, result.frames)),
        holds_gil=is_gil_bound(parts),
    )


def _iter_frames(results: Iterable[_PartResult], empty_message: str) -> Iterator[pd.DataFrame]:
    """Yield the frames, and then log the notes and warn of drift, once for all parts."""
    count, drift, notes = 0, [], Counter[str]()
    for result in results:
        count += sum(map(len, result.frames))
        drift += result.drift
        notes += result.notes
        yield from result.frames
    if not count:
        raise InputError(empty_message)
    log.info("; ".join([f"{count:,} series", *(f"{note}: {n:,}" for note, n in notes.items())]))
    warn_about_drift(drift)
