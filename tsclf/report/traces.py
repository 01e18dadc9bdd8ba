"""Line plots of series, and the identifiers that label them."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, SeriesMetadata
from tsclf.report.figure import Spec, encode_quantitative

MAX_CHANNELS = 8
"""The maximum number of channels that are drawn per series."""
MAX_TRACE_POINTS = 300
SUPPRESS_WARNINGS = {"usermeta": {"embedOptions": {"logLevel": 1}}}
"""Vega warns about each layer without rows, as for a series that has no saliency."""
SAMPLE_AXIS = encode_quantitative(
    "sample", axis={"grid": False, "tickCount": 4, "format": "~s"}, scale={"nice": False}
)


def encode_amplitude(field: str, title: str | None = None) -> Spec:
    return encode_quantitative(field, title, scale={"zero": False}, axis={"tickCount": 3})


def _downsample(samples: Floats, max_points: int) -> Floats:
    """Min-max downsampling, which preserves the peaks of a long series."""
    if len(samples) <= max_points:
        return samples
    edges = np.linspace(0, len(samples), max_points // 2 + 1).astype(np.int64)
    lows, highs = (ufunc.reduceat(samples, edges[:-1]) for ufunc in (np.fmin, np.fmax))
    is_rising = samples[edges[:-1]] <= samples[edges[1:] - 1]
    return np.where(is_rising, [lows, highs], [highs, lows]).T.ravel()


def build_trace(samples: Floats) -> dict[str, Any]:
    """Return the array cells of one line in a `Figure`."""
    values = _downsample(samples, MAX_TRACE_POINTS)
    return {"sample": np.linspace(0, len(samples) - 1, len(values)).round(1), "value": values}


def quantize_trace(samples: Floats, max_points: int = MAX_TRACE_POINTS) -> dict[str, Any]:
    """Encode one byte per point, which exceeds the chart's resolution. Byte 0 is a gap."""
    values = _downsample(samples, max_points)
    is_finite = np.isfinite(values)
    low, high = (values[is_finite].min(), values[is_finite].max()) if is_finite.any() else (0, 0)
    step = (high - low) / 254
    levels = np.where(is_finite, np.rint((values - low) / (step or 1)) + 1, 0).astype(np.uint8)
    return {"low": low, "step": step, "levels": b64encode(levels.tobytes()).decode()}


def get_identifiers(series: SeriesMetadata) -> pd.DataFrame:
    """Return the columns that locate each series in the input."""
    frame = series.frame.filter(["id", "group"]).astype(str)
    return frame if series.keys is None else frame.join(series.keys)


def format_identifiers(series: SeriesMetadata) -> list[str]:
    frame = get_identifiers(series)
    columns = ["record", "time"] if "record" in frame else ["id", "group", "start"]
    rounded = frame.filter(columns).map(lambda v: round(v, 3) if isinstance(v, float) else v)
    return [
        ", ".join(f"{name} {value}".removesuffix(" 00:00:00") for name, value in row.items())
        for row in rounded.to_dict("records")
    ]
