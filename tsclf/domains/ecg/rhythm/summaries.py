"""Statistics over a few beats, which may all be NaN."""

import numpy as np

from tsclf.core.signals import Floats

Statistics = dict[str, float]
"""Values by name. NaN means that there are too few beats."""


def drop_nan(values: Floats) -> Floats:
    """Return `values` without NaN, or a single NaN if none remain."""
    values = values[~np.isnan(values)]
    return values if len(values) else np.full(1, np.nan)


def compute_quantile(values: Floats, fraction: float = 0.5) -> float:
    """Return a quantile, ignoring NaN. On short arrays this is much faster than NumPy's."""
    return _interpolate_quantile(_sort_valid_values(values), fraction)


def compute_named_quantiles(name: str, values: Floats, *percents: int) -> Statistics:
    ordered = _sort_valid_values(values)
    return {f"{name}_q{p}": _interpolate_quantile(ordered, p / 100) for p in percents}


def _sort_valid_values(values: Floats) -> Floats:
    ordered = values.astype(np.float64)
    ordered.sort()
    return ordered[: ordered.searchsorted(np.nan)]


def _interpolate_quantile(ordered: Floats, fraction: float) -> float:
    if not len(ordered):
        return np.nan
    index, remainder = divmod(fraction * (len(ordered) - 1), 1)
    low = ordered.item(int(index))
    return (ordered.item(int(index) + 1) - low) * remainder + low if remainder else low


def shift_forward(values: Floats, lag: int = 1) -> Floats:
    """Return the value `lag` beats earlier."""
    return np.concatenate([np.full(lag, np.nan), values])[: len(values)]


def add_prefix(prefix: str, statistics: Statistics) -> Statistics:
    return {f"{prefix}_{name}": value for name, value in statistics.items()}
