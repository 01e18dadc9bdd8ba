"""Rolling statistics over the beats of a record. NaN values are ignored."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.jit import kernel
from tsclf.core.signals import Floats

Mask = NDArray[np.bool_]


def compute_rolling_quantile(values: Floats, width: int, quantile: float = 0.5) -> Floats:
    """Return the centered rolling `quantile` along axis 0."""
    columns = np.ascontiguousarray(np.atleast_2d(values.T), np.float64)
    quantiles = np.empty_like(columns)
    _roll_quantiles(columns, width, float(quantile), np.empty(width + 1), quantiles)
    return quantiles.T.reshape(values.shape)


def compute_row_medians(values: Floats) -> Floats:
    """Equal to `np.nanmedian` along axis 1, and much faster on short rows."""
    ordered, counts = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2


@kernel
def _roll_quantiles(rows: Floats, width: int, quantile: float, window: Floats, out: Floats) -> None:
    """Equal to pandas' rolling quantile, whose overhead dominates on a short strip."""
    length, lookahead = rows.shape[1], (width - 1) // 2
    for row in range(len(rows)):
        values, count = rows[row], 0
        for last in range(length + lookahead):
            if last >= width and np.isfinite(values[last - width]):
                count -= 1
                for i in range(count):
                    if window[i] >= values[last - width]:
                        window[i] = window[i + 1]
            if last < length and np.isfinite(values[last]):
                i = count
                while i and window[i - 1] > values[last]:
                    window[i] = window[i - 1]
                    i -= 1
                window[i] = values[last]
                count += 1
            if last >= lookahead:
                rank = quantile * (count - 1)
                low = window[int(rank)] if count else np.nan
                step = window[int(rank) + 1] - low if rank > int(rank) else 0.0
                out[row, last - lookahead] = low + step * (rank - int(rank))


def compute_rolling_mean(values: Floats, width: int) -> Floats:
    return pd.Series(values).rolling(width, center=True, min_periods=1).mean().to_numpy()


def compute_local_quantile(values: Floats, mask: Mask, width: int, quantile: float = 0.5) -> Floats:
    """Return, for every beat, `quantile` over the nearest `width` beats where `mask` is true."""
    rows = np.flatnonzero(mask & ~np.isnan(values))
    if not len(rows):
        return np.full(len(values), np.nan)
    return np.interp(
        np.arange(len(values)), rows, compute_rolling_quantile(values[rows], width, quantile)
    )


def shift_values(values: Floats, lag: int = 1) -> Floats:
    """Return the value `lag` beats earlier, or later if `lag` is negative."""
    return pd.Series(values).shift(lag).to_numpy()
