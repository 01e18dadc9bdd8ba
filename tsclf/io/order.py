"""Validation of the row order: no duplicate times, and no clock that resets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Indices
from tsclf.io.grouping import Grouping
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.infer.time_detection import count_falls_and_rises, has_reset


def validate_no_duplicates(
    rows: pa.Table, grouping: Grouping, times: NDArray[Any] | None, plan: ReadPlan
) -> None:
    """`times` are in the order of the grouping."""
    sampling = plan.schema.sampling
    if times is not None:
        # Interleaved ids look like packets too, so a stated rate must confirm them.
        if sampling.packet_size > 1 and (plan.options.rate or plan.model.sampling.rate):
            return
        ties = np.flatnonzero(times[1:] == times[:-1]) + 1
        repeats = ties[~np.isin(ties, grouping.starts)] if len(ties) else ties
        advice = (
            f"Remove one, check {format_option('id')} and {format_option('kind')}, or keep the row "
            f"order with {format_option('time', 'none')} and {format_option('rate')}."
        )
        if sampling.packet_size > 1 and sampling.rate:
            advice = (
                f"If each {sampling.packet_size} rows with one time are consecutive samples, set "
                f"{format_option('rate', sampling.rate)}. Otherwise name the column that "
                f"distinguishes them with {format_option('id')} or {format_option('kind')}."
            )
    elif plan.is_long:
        return
    else:
        repeats = grouping.starts[grouping.stops - grouping.starts > 1]
        advice = f"Remove one. If that column is no id, set {format_option('id', 'none')}."
    if len(repeats):
        location = _format_row(rows, grouping.get_rows(repeats[:1])[0])
        raise InputError(f"{plan.name} has two rows for {location}. {advice}")


def validate_no_clock_reset(
    rows: pa.Table, grouping: Grouping, times: NDArray[Any], plan: ReadPlan
) -> None:
    """Rows may be shuffled, but in rows that are mostly ordered, time must not jump back."""
    order: Any = grouping.order
    falls = rises = 0
    suspect = None
    for start, stop in _iter_reordered_spans(order, grouping):
        indices = np.sort(order[start:stop])
        counts = count_falls_and_rises(times[indices])
        falls, rises = falls + counts[0], rises + counts[1]
        if 2 * falls > rises > 50:
            return
        if suspect is None and has_reset(times[indices]):
            steps = np.sign(np.diff(times[indices]).astype(float))
            suspect = indices[1 + np.argmax(steps != np.sign(steps.sum()))]
    if suspect is not None and 2 * falls <= rises:
        raise InputError(
            f"In {plan.name}, time jumps back at {_format_row(rows, suspect)}, though the rows "
            "are otherwise in order, as at midnight, at the end of summer time or after a reset. "
            f"Keep the row order with {format_option('time', 'none')}, write full dates with "
            "their zone, or sort the rows by time if the times are right."
        )


def _iter_reordered_spans(order: Indices, grouping: Grouping) -> Iterator[tuple[int, int]]:
    """Yield the spans whose rows the sort by time has moved, scanning in blocks."""
    done = -1
    for first in range(0, len(order), 2**16):
        block = order[first : first + 2**16 + 1]
        indices = first + 1 + np.flatnonzero(block[1:] < block[:-1])
        spans = np.searchsorted(grouping.stops, indices, "right")
        for span in np.unique(spans[(indices > grouping.starts[spans]) & (spans > done)]):
            done = span
            yield grouping.starts[span], grouping.stops[span]


def _format_row(rows: pa.Table, row: int) -> str:
    [cells] = rows.slice(row, 1).to_pylist()
    keys = (f"{key} {cells[key]}" for key in ("id", "kind", "time") if key in cells)
    return ", ".join(key.removesuffix(".0").replace("1970-01-01 ", "") for key in keys)
