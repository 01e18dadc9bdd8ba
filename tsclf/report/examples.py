"""Selects the series that a page embeds, and loads their signals and explanations."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices, SeriesMetadata, Signals
from tsclf.execution import Executor
from tsclf.explain import FittedModel, Occlusion, explain
from tsclf.report.assessment import Assessment, Strip
from tsclf.report.inputs import ReportInputs
from tsclf.report.strips import count_strip_points
from tsclf.report.traces import MAX_CHANNELS, MAX_TRACE_POINTS

EXPLAINED_FEATURE_COUNT = 3
_MAX_ERRORS, _MAX_CORRECT, _MIN_EXAMPLES = 1_000, 40, 12
_MAX_PAGE_POINTS = 500_000
_MAX_STRIPS = 400
_MAX_LOADED_SAMPLES = 8_000_000
"""For larger data, only some of `_BLOCK_COUNT` contiguous blocks of the input are reread."""
_BLOCK_COUNT = 256
_MAX_EXPLAINED_ERRORS = 100
_DEFAULT_SECONDS, _MAX_SECONDS = 0.9, 3.0
"""The CPU budget for saliency. It exceeds the default only to reach `_MAX_EXPLAINED_ERRORS`."""
_MAX_SEGMENTED_CHANNELS = 2


class ExampleSelection(NamedTuple):
    """Candidate row indices, in descending order of priority."""

    error_rows: Indices
    correct_rows: Indices
    reference_rows: Indices
    """The series that are drawn next to others for comparison."""
    explanation_targets: Indices | None = None
    """The reference class to explain for every row, if not the one that the saved model predicts.

    A held-out series was predicted by a fold model, which the saved model may disagree with.
    """


@dataclass(frozen=True, eq=False)
class Examples:
    """The series that the page embeds. All keys are row indices of `TaskResults.series`."""

    error_rows: Indices
    correct_rows: Indices
    signals: dict[int, dict[str, Floats]] = field(default_factory=dict)
    saliency: dict[int, Floats] = field(default_factory=dict)
    """Arrays (channel, segment)."""
    explanations: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The output of `explain` for `error_rows`."""
    strips: dict[int, Strip] = field(default_factory=dict)
    is_truncated: bool = False
    """Whether the time budget left some of `error_rows` without saliency or explanations."""


def interleave_rows(rows: Indices, categories: Indices) -> Indices:
    """Reorder `rows` round-robin by category, so that any prefix covers the categories evenly."""
    ranks = pd.Series(rows).groupby(categories[rows]).cumcount().to_numpy()
    return rows[np.argsort(ranks, kind="stable")]


def collect_examples(
    series: SeriesMetadata,
    selection: ExampleSelection,
    inputs: ReportInputs,
    assessment: Assessment,
) -> Examples:
    """Take as many rows of `selection` as the page's size and time budgets allow."""
    error_rows, correct_rows, reference_rows, targets = selection
    if inputs.load_signals is None:
        return Examples(error_rows[:_MAX_ERRORS], correct_rows[:_MAX_CORRECT])
    lengths = series.lengths.mean().to_numpy()
    error_rows, correct_rows = _limit_to_blocks(
        error_rows, correct_rows, len(series), lengths.sum()
    )
    examples = _limit_to_page_size(error_rows, correct_rows, lengths, assessment)
    prediction_rows = np.arange(len(series)) if assessment.rows is None else assessment.rows
    rows = np.unique(np.concatenate([examples.error_rows, examples.correct_rows, reference_rows]))
    if not len(rows := rows[prediction_rows[rows] >= 0]):
        return examples
    loaded = inputs.load_signals(prediction_rows[rows])
    signals = {
        row: {name: channel[index] for name, channel in loaded.channels.items()}
        for index, row in enumerate(rows.tolist())
    }
    examples = replace(examples, signals=signals)
    if (model := inputs.model) is None:
        return examples

    explainable = (
        rows
        if assessment.fixed_predictions is None
        else rows[pd.isna(assessment.fixed_predictions[rows])]
    )
    error_rows = examples.error_rows[np.isin(examples.error_rows, explainable)]
    correct_rows = examples.correct_rows[np.isin(examples.correct_rows, explainable)]
    occlusion = Occlusion(
        model, max_segmented_channels=_MAX_SEGMENTED_CHANNELS, n_jobs=inputs.n_jobs
    )
    seconds = occlusion.estimate_seconds(lengths)
    desired_count = min(len(error_rows), _MAX_EXPLAINED_ERRORS) * 5 // 4 + _MIN_EXAMPLES
    count = int(max(_DEFAULT_SECONDS / seconds, min(_MAX_SECONDS / seconds, desired_count)))
    explained_rows, correct_rows = _truncate_rows(error_rows, correct_rows, count)
    occluded_rows = np.append(explained_rows, correct_rows)
    batch = loaded[rows.searchsorted(occluded_rows)]
    targets = None if targets is None else targets[occluded_rows]
    saliency = {}
    if model.plan.names:  # A model without features reads only side columns.
        effects = occlusion.compute_effects(batch, targets)
        saliency = dict(zip(occluded_rows.tolist(), effects, strict=True))
    explained_rows = explained_rows[:_MAX_EXPLAINED_ERRORS]
    explanations = _explain_in_parallel(model, batch[: len(explained_rows)], targets, inputs.n_jobs)
    return replace(
        examples,
        saliency=saliency,
        explanations=explanations.set_axis(explained_rows),
        is_truncated=len(explained_rows) < len(error_rows),
    )


def _limit_to_page_size(
    error_rows: Indices, correct_rows: Indices, lengths: Floats, assessment: Assessment
) -> Examples:
    """Truncate the rows to `_MAX_PAGE_POINTS`, and load their strips."""
    load_strips = assessment.load_strips
    point_count = np.minimum(lengths, MAX_TRACE_POINTS)[:MAX_CHANNELS].sum() + 1
    count = _MAX_PAGE_POINTS / point_count
    if load_strips and (first_strip := load_strips(np.append(error_rows, correct_rows)[:1])[0]):
        point_count += count_strip_points(first_strip)
        count = min(2 * _MAX_PAGE_POINTS / point_count, _MAX_STRIPS)
    count = max(int(min(count, _MAX_LOADED_SAMPLES / (lengths.sum() + 1))), _MIN_EXAMPLES)
    error_rows, correct_rows = _truncate_rows(error_rows, correct_rows, count)
    rows = np.append(error_rows, correct_rows)
    pairs = zip(rows.tolist(), load_strips(rows), strict=True) if load_strips else ()
    return Examples(error_rows, correct_rows, strips={row: strip for row, strip in pairs if strip})


def _explain_in_parallel(
    model: FittedModel, signals: Signals, targets: Indices | None, n_jobs: int | None
) -> pd.DataFrame:
    """SHAP values of trees are the slowest part of a report, so all cores compute them."""

    def explain_rows(rows: Indices) -> pd.DataFrame:
        batch, batch_targets = signals[rows], None if targets is None else targets[rows]
        values = model.plan.compute(batch)
        return explain(model, values, batch.side, EXPLAINED_FEATURE_COUNT, batch_targets)

    if not len(signals):
        return pd.DataFrame()
    with Executor(n_jobs) as executor:
        batches = np.array_split(np.arange(len(signals)), min(executor.jobs, len(signals)))
        return pd.concat(executor.map(explain_rows, batches))


def _truncate_rows(
    error_rows: Indices, correct_rows: Indices, max_count: int
) -> tuple[Indices, Indices]:
    """Keep up to `max_count` rows in total, with a fifth reserved for `correct_rows`."""
    error_rows = error_rows[: min(_MAX_ERRORS, max_count - min(len(correct_rows), max_count // 5))]
    return error_rows, correct_rows[: min(_MAX_CORRECT, max_count - len(error_rows))]


def _limit_to_blocks(
    error_rows: Indices, correct_rows: Indices, series_count: int, series_size: float
) -> tuple[Indices, Indices]:
    """Keep the rows in the blocks that hold the highest-priority rows, to bound rereading."""
    affordable = int(_BLOCK_COUNT * _MAX_LOADED_SAMPLES / max(series_count * series_size, 1))
    candidates = np.append(error_rows[:_MAX_ERRORS], correct_rows)
    blocks = pd.unique(candidates * _BLOCK_COUNT // series_count)
    blocks = blocks[: max(2 * _MIN_EXAMPLES, affordable)]
    error_rows, correct_rows = (
        rows[np.isin(rows * _BLOCK_COUNT // series_count, blocks)]
        for rows in (error_rows, correct_rows)
    )
    return error_rows, correct_rows
