"""Writes the features of an input to a Parquet data set."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tsclf.core.config import ConfigLike, ModelConfig
from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.core.files import Location, ResolvedPath
from tsclf.core.files.outputs import check_writable, validate_not_inputs
from tsclf.features import PRESETS, Plan
from tsclf.features.defaults import FITTED_CONVOLUTIONS, build_candidate_plan
from tsclf.features.families.fitted_convolutions import CALCULATOR
from tsclf.store import StoredDataset, extract_to_directory
from tsclf.store.directory import validate_table_directory
from tsclf.workflow.job import open_job
from tsclf.workflow.writers import validate_not_stdout

log = logging.getLogger(__name__)

_TRAINING_ONLY = ModelConfig.model_fields.keys() - {"features", "preprocess", "engine"}


def extract(data: Any, *, out: Location, config: ConfigLike = None, **options: Any) -> str:
    """Write the features of each series to a Parquet data set, for input of any size.

    A call that was interrupted resumes when it is repeated.

    Parameters
    ----------
    data : path, list of paths, frame or Signals
        The input, as `read` takes it.
    out : path or URL
        A new or empty directory, or one that an earlier call wrote.
    config : path or dict, optional
        A TOML file, or its tables.
    **options
        Any key of the config, such as `window=128`. The features are tsfresh's 785 unless
        `features` says otherwise.

    Returns
    -------
    str
        The directory. `pandas.read_parquet` opens it, and gives `id` and a column for each feature,
        in alphabetical order.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> np.save("walks.npy", np.random.default_rng(0).normal(size=(5, 30)).cumsum(axis=1))
    >>> pd.read_parquet(tsclf.extract("walks.npy", out="features", features="minimal")).shape
    (5, 11)
    """
    if unused := [name for name in _TRAINING_ONLY if options.get(name) is not None]:
        names = ", ".join(map(format_option, sorted(unused)))
        raise InputError(f"{names} has no effect on extraction. Remove it.")
    validate_not_stdout(out)
    directory = ResolvedPath.from_location(out)
    validate_table_directory(directory)
    check_writable(directory)
    with open_job(config, options) as job:
        inputs = [data, config, job.config.data.labels]
        validate_not_inputs([directory, *directory.list_children()], inputs, recursive=False)
        dataset = StoredDataset(job.open_source(data), directory, job.executor)
        settings = ModelConfig.from_values(
            {"features": "comprehensive"} | job.config.model.get_explicit_values()
        )
        plan = _build_plan(settings, dataset).sort_columns()
        table = extract_to_directory(dataset, plan, directory, job.executor, job.config.run.store)
    summary = [
        f"{len(table):,} series",
        f"{len(plan.names):,} features of {format_values(plan.channels, 6)}",
    ]
    log.info("; ".join([*summary, *(f"{note}: {count:,}" for note, count in table.notes.items())]))
    return os.fspath(out)


def _build_plan(settings: ModelConfig, dataset: StoredDataset) -> Plan:
    if isinstance(settings.features, Mapping) or settings.features in PRESETS:
        # tsfresh's columns do not depend on the series, which saves a pass over the input.
        return build_candidate_plan(settings, dataset.read_first_series())
    from tsclf.pipeline.candidates import select_planning_rows

    rows = select_planning_rows(dataset.series, np.arange(len(dataset.series)))
    plan = build_candidate_plan(settings, dataset.read_signals(rows), len(dataset.series))
    if FITTED_CONVOLUTIONS not in str(settings.features).lower():
        # A training file and a test file must get the same columns from the same command.
        return plan.select_columns(f.name for f in plan.features if f.calculator != CALCULATOR)
    warn(
        "The fitted convolutions take their thresholds from this input, so another input gets "
        "other columns. To fit them on training series alone, use tsclf.FeatureExtractor."
    )
    return plan
