"""The `profile` command."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from tsclf.core.config import ConfigLike
from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location, ResolvedPath, check_output, open_output
from tsclf.core.signals import Signals
from tsclf.features.defaults import build_candidate_plan
from tsclf.io import Part, Source
from tsclf.report.page import Page
from tsclf.report.profile import DataSummary, build_profile, find_dependence, rank_features
from tsclf.tasks.reporting import load_reporter
from tsclf.workflow.job import Job, describe_input, open_job
from tsclf.workflow.overview import log_series


def profile(
    data: Any, *, out: Location, test: Any = None, config: ConfigLike = None, **options: Any
) -> Page:
    """Write a page that describes data, labelled or not, before modelling.

    Parameters
    ----------
    data : path, URL, list of these, frame or Signals
        The series.
    out : path
        The output file, whose name ends in .html.
    test : like `data`, optional
        Other series. The page shows how they differ, and whether any are duplicates.
    config : path or dict, optional
        A TOML config, or its tables.
    **options
        Any key of the config, such as `label`, or `task="regression"` for a numeric target.

    Returns
    -------
    Page
        It has `html`, `figures` and `summary()`, and a notebook shows it.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(60) % 2
    >>> data = pd.DataFrame(np.random.default_rng(0).normal(5 * y[:, None], 1, (60, 20)))
    >>> page = tsclf.profile(data.assign(label=y), out="profile.html", features="minimal")
    >>> page.figures["balance"].frame()["series"].tolist()
    [30, 30]
    """
    if not ResolvedPath.from_location(out).name.lower().endswith((".html", ".htm")):
        raise InputError(f"{format_option('out', str(out))} must end in .html.")
    with open_job(config, options) as job:
        output_path = check_output(out, "page", job.list_inputs(data, test, config))
        source = job.open_source(data)
        scratch = job.executor.get_scratch_directory(job.config.run.store or output_path.parent)
        summary, parts = _summarize_source(job, source, scratch, describe_input(data))
        test_summary, test_parts = None, list[Part]()
        if test is not None and summary.has_labels:
            # The test data may have no labels. Any other error is raised again below.
            with suppress(InputError):
                test_source = job.open_source(test, schema=source.schema, need_labels=True)
                test_summary, test_parts = _summarize_source(
                    job, test_source, scratch, describe_input(test)
                )
        if test is not None and test_summary is None:
            test_source = job.open_source(test, schema=source.schema)
            test_summary, test_parts = _summarize_source(
                job, test_source, scratch, describe_input(test)
            )
        dependence = find_dependence(
            summary.series,
            test_summary.series if test_summary else None,
            lambda function: list(
                job.executor.map(partial(_apply_to_part, function), parts + test_parts)
            ),
        )
        ranking = None
        if len(summary.class_counts) > 1:
            plan = build_candidate_plan(
                job.get_effective_config(source).model, summary.sample, len(summary.series)
            )
            ranking = rank_features(plan, summary, source.schema, job.executor)
    properties = {"Data": describe_input(data), "Layout": source.layout}
    properties |= {"Test": describe_input(test)} if test_summary else {}
    notes = [get_domain(source.schema).disclaimer]
    page = build_profile(summary, test_summary, dependence, ranking, properties, notes)
    with open_output(out, "page") as file:
        file.write(page.html.encode())
    return page


def _summarize_source(
    job: Job, source: Source, scratch: str, data_name: str
) -> tuple[DataSummary, list[Part]]:
    parts, task = source.get_parts(job.executor.map, scratch), job.get_task_name(source)
    profiler = load_reporter(task).create_profiler()
    summarize = partial(_apply_to_part, partial(DataSummary.from_signals, profiler=profiler))
    weights = [part.weight for part in parts]
    summary = DataSummary.merge(
        job.executor.map(summarize, parts, stage="Reading", weights=weights)
    )
    if summary is None:
        raise InputError(f"{data_name} holds no series. Check {format_option('window')}.")
    log_series(summary.series, summary.notes, task)
    return summary, parts


def _apply_to_part[Result](function: Callable[[Signals], Result], part: Part) -> Result:
    return function(part.load())
