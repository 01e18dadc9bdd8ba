"""The samples themselves, counted from the start of the series."""

from collections.abc import Mapping

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.families.views import ColumnWriter, Params, compile_by_view
from tsclf.features.feature import Feature


def build_sample_settings(length: int, max_count: int) -> Params:
    """Return at most `max_count` runs of samples that cover `length`, and as many of slopes."""
    width = -(-length // max_count)
    return [
        {"of": view, "position": position, "width": width}
        for view, size in (("signal", length), ("slope", length - 1))
        for position in range(0, size, width)
    ]


def compile_samples(features: Mapping[int, Feature]) -> ColumnWriter:
    return compile_by_view(features, _compile, unpad=False)


def _compile(columns: Indices, params: Params) -> ColumnWriter:
    runs = np.array([(p["position"], p["width"]) for p in params], dtype=np.int64)
    if (is_invalid := (runs < (0, 1)).any(axis=1)).any():
        raise InputError(
            f"sample needs position >= 0 and width >= 1; got {params[is_invalid.argmax()]}."
        )

    def fill(channel: Channel, out: Floats) -> None:
        _compute_run_means(channel.values, channel.starts, channel.stops, runs, columns, out)

    return fill


@kernel
def _compute_run_means(
    values: Floats, starts: Indices, stops: Indices, runs: Indices, columns: Indices, out: Floats
) -> None:
    for row in range(len(starts)):
        for column in range(len(runs)):
            first = starts[row] + runs[column, 0]
            last = min(first + runs[column, 1], stops[row])
            total = 0.0
            for i in range(first, last):
                total += values[i]
            out[row, columns[column]] = total / (last - first) if last > first else np.nan
