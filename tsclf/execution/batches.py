"""Splits series in memory into batches of about equal cost."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tsclf.core.signals import Floats, Signals
from tsclf.execution.executor import Executor
from tsclf.features import Plan

# Rough costs. They only size the batches, and no feature depends on its batch.
_SECONDS_PER_CELL = 0.5e-9  # one feature of one sample, on kernels
_TSFRESH_SLOWDOWN = 300
_QUADRATIC_LENGTH = 5_000  # above this, the entropies dominate the cost
_OVERHEAD_SAMPLES = 20  # the fixed cost of a series
_MIN_COLUMNS = 10
_INLINE_SECONDS = 0.004  # about the cost of starting threads
_PROCESS_SECONDS = 3.0  # about the cost of starting processes
_BATCH_SECONDS = 0.2
MAX_BLOCK_CELLS = 8_000_000  # per block of features


def compute_features(
    plan: Plan,
    signals: Signals,
    executor: Executor,
    *,
    dtype: DTypeLike = np.float64,
    batch_size: int | None = None,
    stage: str = "Extracting features",
) -> Floats:
    """Return one row per series and one column per feature. `batch_size` counts series."""
    seconds = _estimate_seconds(plan, signals)
    if batch_size is None and seconds.sum() < _INLINE_SECONDS:
        return _compute_batch(plan, dtype, _BatchTask(signals, None))
    if batch_size is None:
        bounds = _split_by_cost(seconds, executor.jobs)
    else:
        bounds = [*range(0, len(signals), batch_size), len(signals)]
    spans = [slice(start, stop) for start, stop in pairwise(bounds)]
    samples = Signals(signals.ids, signals.channels)  # Workers need no labels or side columns.
    values = np.empty((len(signals), len(plan.features)), dtype)
    blocks = executor.map(
        partial(_compute_batch, plan, dtype),
        [_BatchTask(samples[span], values[span]) for span in spans],
        stage=stage,
        weights=[seconds[span].sum() for span in spans],
        count=len,
        holds_gil=plan.holds_gil and float(seconds.sum()) > _PROCESS_SECONDS,
    )
    for span, block in zip(spans, blocks, strict=True):
        if block.base is not values:
            values[span] = block
    return values


def iter_chunks(signals: Signals, plan: Plan, cells: int = MAX_BLOCK_CELLS) -> Iterator[Signals]:
    """Yield consecutive batches whose features have at most `cells` values, or one series.

    Empty `signals` give one empty batch.
    """
    size = max(1, cells // max(len(plan.features), _MIN_COLUMNS))
    return (signals[start : start + size] for start in range(0, max(len(signals), 1), size))


class _BatchTask:
    """On threads it shares the input and output buffers. Pickling copies only its own samples."""

    def __init__(self, signals: Signals, out: Floats | None) -> None:
        self.signals, self.out = signals, out

    def __reduce__(self) -> tuple[Any, ...]:
        return _BatchTask, (self.signals.pack(), None)


def _compute_batch(plan: Plan, dtype: DTypeLike, batch: _BatchTask) -> Floats:
    out = batch.out
    if out is None:
        out = np.empty((len(batch.signals), len(plan.features)), dtype)
    if out.dtype == np.float64:
        return plan.compute(batch.signals, out)
    with np.errstate(over="ignore"):  # a value beyond float32's range becomes infinite
        out[:] = plan.compute(batch.signals)
    return out


def _estimate_seconds(plan: Plan, signals: Signals) -> Floats:
    lengths = signals.sizes / max(len(signals.channels), 1) + _OVERHEAD_SAMPLES
    columns = max(len(plan.features), _MIN_COLUMNS)
    if plan.holds_gil:
        python_count = sum(
            plan.engine == "tsfresh" or f.calculator in plan.custom for f in plan.features
        )
        columns += _TSFRESH_SLOWDOWN * max(python_count, 1)
    return _SECONDS_PER_CELL * columns * lengths * (1 + lengths / _QUADRATIC_LENGTH)


def _split_by_cost(seconds: Floats, jobs: int) -> list[int]:
    """Return the start of each batch, and the end of the last."""
    ends = np.cumsum(seconds)
    count = ends[-1] / _BATCH_SECONDS
    if jobs > 1:
        count = max(count, min(4 * jobs, ends[-1] / _INLINE_SECONDS))
    count = int(np.ceil(count / jobs)) * jobs
    batch_indices = np.floor((ends - seconds / 2) * (count / ends[-1]))
    return [0, *(np.flatnonzero(np.diff(batch_indices)) + 1).tolist(), len(seconds)]
