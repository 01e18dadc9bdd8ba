"""The `evaluate` command, and the reports of `train`."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tsclf.core.config import ConfigLike
from tsclf.core.files import Location
from tsclf.core.records import FitRecord, Predictions
from tsclf.core.signals.training_range import warn_about_drift
from tsclf.io import Source
from tsclf.pipeline.model import Model
from tsclf.pipeline.prediction import predict_table
from tsclf.report.build import Report, build_report
from tsclf.report.inputs import EvaluationContext, ReportInputs
from tsclf.store import Dataset
from tsclf.tasks.reporting import load_reporter
from tsclf.validation.fingerprint import TrainingFingerprint
from tsclf.validation.units import annotate_dependence, encode_groups
from tsclf.workflow.episodes import sort_by_time, validate_min_duration
from tsclf.workflow.job import Job, describe_input, open_job, open_model, validate_no_model_settings
from tsclf.workflow.runs import Run, lock_output_directory, write_report

if TYPE_CHECKING:
    from tsclf.estimators import SignalEstimator


def evaluate(
    model: "SignalEstimator | Location",
    data: Any,
    *,
    out: Location,
    interval: float | None = None,
    min_duration: int | str | None = None,
    config: ConfigLike = None,
    **options: Any,
) -> Run:
    """Score a model on labelled series, and write `report.html` and `metrics.json`.

    The report says first if the data shares series or groups with the model's training data.

    Parameters
    ----------
    model : path or fitted estimator
        A model file, or the estimator itself.
    data : path, URL, list of these, frame or Signals
        Labelled series. They are read as the training data was, unless `options` say otherwise.
    out : path
        The output directory.
    interval : float, optional
        For regression, the level of the bounds that the report checks. It is 0.9 unless given.
    min_duration : int or str, optional
        For windows, the shortest episode, as in `tsclf.predict`.
    config : path or dict, optional
        A TOML config, or its tables.
    **options
        Any key of the config's `[data]` and `[run]` tables, such as `labels`.

    Returns
    -------
    Run
        It has the path `report`, and `metrics`, `figures` and `summary()`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).normal(5 * y[:, None], 1, (60, 20))
    >>> model = tsclf.SignalClassifier(features="minimal").fit(X[:40], y[:40])
    >>> new = pd.DataFrame(X[40:]).assign(label=y[40:])
    >>> tsclf.evaluate(model, new, out="scores").metrics["accuracy"]
    1.0
    """
    validate_no_model_settings(options, "evaluation")
    data, min_duration = sort_by_time(data), validate_min_duration(min_duration)
    model_path = model if isinstance(model, str | os.PathLike) else None
    with (
        open_job(config, options) as job,
        lock_output_directory(out, "report", job.list_inputs(data, model_path)) as directory,
    ):
        fitted = open_model(model)
        fitted.validate_output_options(interval=interval)
        source = job.open_source(data, schema=fitted.schema, need_labels=True)
        if min_duration:  # Fail before the extraction if the model or the data has no episodes.
            fitted.decision.get_episode_converter(source.schema, min_duration)
        evaluation = Evaluation(job, data, source, directory, interval, min_duration)
        run = write_report(directory, evaluation.build_report(fitted, model_path), model_path)
        job.drop_stale_features(directory)
    return run


class TrainingData(NamedTuple):
    name: str
    source: Source
    dataset: Dataset
    record: FitRecord
    job: Job


@dataclass(frozen=True)
class Evaluation:
    """Scores a model on the labelled `data` that `source` reads."""

    job: Job
    data: Any
    source: Source
    output_directory: Location
    interval: float | None = None
    min_duration: int | str | None = None

    def build_report(
        self,
        model: Model,
        run_path: Location | None,
        training: TrainingData | None = None,
    ) -> Report:
        """`train` passes the `training` data that it has just fitted `model` to."""
        table = self.job.extract_table(self.source, model.plan, self.output_directory)
        series, fingerprint = table.series, model.fingerprint
        if training and fingerprint and not fingerprint.is_exact:
            training_series = training.dataset.series
            fingerprint = TrainingFingerprint.from_series(training_series, len(training_series))
        predictions = predict_table(model, table)
        if encode_groups(series) is None:  # Groups are the units, and need no pass over the data.
            predictions = replace(
                predictions, series=annotate_dependence(series, table.map_batches)
            )
        context = EvaluationContext(
            overlap=fingerprint.find_overlap(series) if fingerprint else None,
            interval_level=self.interval,
            min_duration=self.min_duration,
            predict_all_series=partial(self._predict_all_series, model, predictions),
        )
        inputs = ReportInputs(
            predictions=predictions,
            data_name=describe_input(self.data),
            split=_describe_split(context, training),
            model=model,
            fit_record=training.record if training else None,
            lightgbm_parameters=self.job.config.model.lightgbm,
            n_jobs=self.job.config.run.jobs,
            source=self.source,
            load_signals=table.read_signals,
            evaluation=context,
            run_path=run_path,
            notes=warn_about_drift([model.training_range.detect_drift(series)]),
        )
        return _build_model_report(inputs)

    def _predict_all_series(self, model: Model, labelled: Predictions) -> Predictions:
        dataset = self.job.open_unlabelled_dataset(self.data, model.schema, self.output_directory)
        is_all_labelled = len(dataset.series) == len(labelled.series)
        return (
            labelled if is_all_labelled else predict_table(model, dataset.extract_table(model.plan))
        )


def build_held_out_report(model: Model, run_path: Location, training: TrainingData) -> Report:
    """Report on the series that were held out while `model` was fitted to `training`."""
    record = training.record
    inputs = ReportInputs(
        predictions=record.held_out,
        data_name=training.name,
        split=record.split,
        model=model,
        fit_record=record,
        lightgbm_parameters=training.job.config.model.lightgbm,
        n_jobs=training.job.config.run.jobs,
        source=training.source,
        load_signals=lambda rows: training.dataset.read_signals(record.held_out_rows[rows]),
        run_path=run_path,
    )
    return _build_model_report(inputs)


def _build_model_report(inputs: ReportInputs) -> Report:
    return build_report(inputs, load_reporter(inputs.predictions.task).build_results(inputs))


def _describe_split(context: EvaluationContext, training: TrainingData | None) -> str:
    if context.overlap is None:
        return "a data set that may overlap the training data"
    if context.has_overlap:
        return f"a {'test' if training else 'data'} set that overlaps the training data"
    return f"a test set, after training on {training.name}" if training else "a separate data set"
