"""The `train` command."""

from typing import Any

from tsclf.core.config import ConfigLike, RunConfig
from tsclf.core.files import Location
from tsclf.estimators.base import fit_dataset
from tsclf.learners.sklearn_persistence import import_skops
from tsclf.workflow.episodes import sort_by_time
from tsclf.workflow.evaluate import Evaluation, TrainingData, build_held_out_report
from tsclf.workflow.job import describe_input, open_job
from tsclf.workflow.runs import Run, lock_output_directory, write_run


def train(
    data: Any,
    *,
    out: Location,
    test: Any = None,
    config: ConfigLike = None,
    **options: Any,
) -> Run:
    """Train a model, and write it to a directory with its report.

    The model is the one that the estimator's `fit` gives on `tsclf.read(data)`. The features go to
    disk as they are computed, so the data may be larger than memory.

    Parameters
    ----------
    data : path, URL, list of these, frame or Signals
        Labelled series, in any layout.
    out : path
        The directory for the model, its report and its held-out predictions.
    test : like `data`, optional
        Labelled series for the report to score. Without them it scores series that were held out
        of `data`.
    config : path or dict, optional
        A TOML config, or its tables.
    **options
        Any key of the config, such as `label`, `window`, `task` or `features`. They override
        `config`.

    Returns
    -------
    Run
        It has the paths `folder`, `model` and `report`, and `metrics`, `figures` and `summary()`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(40) % 2
    >>> frame = pd.DataFrame(np.random.default_rng(0).normal(5 * y[:, None], 1, (40, 20)))
    >>> run = tsclf.train(frame.assign(label=y), out="run", features="minimal")
    >>> run.metrics["accuracy"]
    1.0
    """
    data_name, test = describe_input(data), sort_by_time(test)
    # A run may be repeated in place from its own config, unless options would rewrite that file.
    is_changed = any(
        options.get(key) is not None for key in options.keys() - RunConfig.model_fields.keys()
    )
    with (
        open_job(config, options) as job,
        lock_output_directory(
            out, "run", job.list_inputs(data, test, config if is_changed else None)
        ) as path,
    ):
        source = job.open_source(data, need_labels=True)
        evaluation = None
        if test is not None:  # Open it before training, so that an invalid input fails early.
            test_source = job.open_source(test, schema=source.schema, need_labels=True)
            evaluation = Evaluation(job, test, test_source, path)
        estimator, settings = job.create_estimator(source), job.get_effective_config(source)
        if not all(isinstance(member, str) for member in settings.model.members or ()):
            import_skops()  # Fail now if the model could not be saved.
        dataset = job.open_dataset(source, path)
        fit_dataset(estimator, dataset, job.get_training_schema(source), job.executor)
        training = TrainingData(data_name, source, dataset, estimator.record_, job)
        build_report = evaluation.build_report if evaluation else build_held_out_report
        report = build_report(estimator.model_, out, training)
        run = write_run(path, estimator, settings, report, data_name)
        job.drop_stale_features(path)
    return run
