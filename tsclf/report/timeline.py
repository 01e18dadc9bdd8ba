"""Time axes for plots of entire recordings."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats
from tsclf.report.figure import Spec, encode_quantitative

_MAX_RECORDINGS = 24


def encode_times(times: pd.Series, field: str = "time") -> tuple[Floats, Spec]:
    """Return `times` as numbers, and their encoding. Dates ignore the browser's time zone."""
    if pd.api.types.is_datetime64_any_dtype(times):
        values = times.dt.tz_localize(None).to_numpy("datetime64[ms]").astype(np.float64)
        return values, {"field": field, "type": "temporal", "title": None, "scale": {"type": "utc"}}
    if pd.api.types.is_timedelta64_dtype(times):
        times = times.dt.total_seconds()
    elif not pd.api.types.is_numeric_dtype(times):
        times = times.rank(method="dense")
    return times.to_numpy(np.float64), encode_quantitative(
        field, "Time", scale={"zero": False, "nice": False}
    )


def sample_recordings(ranked_ids: pd.Index) -> tuple[pd.Index, str]:
    """Return evenly spaced `ranked_ids` to draw, and a caption suffix if some are omitted."""
    total = len(ranked_ids)
    indices = np.linspace(0, total - 1, min(total, _MAX_RECORDINGS)).astype(np.int64)
    suffix = f" {len(indices)} of {total:,} are drawn." if len(indices) < total else ""
    return ranked_ids[indices], suffix
