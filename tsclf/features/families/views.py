"""Transforms of a series, which the families summarize in the same way as its samples."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tsclf.core.errors import InputError, format_suggestion
from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.feature import Feature

Params = list[dict[str, Any]]
ColumnWriter = Callable[[Channel, Floats], None]
"""Fills its columns of a block that is initialized to NaN."""


def _compute_differences(channel: Channel) -> Channel:
    values = channel.values
    with np.errstate(invalid="ignore", over="ignore"):
        differences = values[1:] - values[:-1]
    return Channel(differences, channel.starts, np.maximum(channel.starts, channel.stops - 1))


def _compute_spectrum(channel: Channel) -> Channel:
    lengths = channel.lengths
    sizes = np.where(lengths > 0, lengths // 2 + 1, 0)
    # The spectra are ordered by length, so that those of one length form a matrix.
    order = lengths.argsort(kind="stable")
    packed, stops = channel.take(order).pack(), np.empty_like(sizes)
    stops[order] = sizes[order].cumsum()
    coefficients = np.empty(sizes.sum(), np.complex128)
    counts = np.bincount(lengths)
    start = offset = 0
    with np.errstate(invalid="ignore", over="ignore"):
        for length in (np.flatnonzero(counts[1:]) + 1).tolist():
            block = packed.values[start : start + counts[length] * length].reshape(-1, length)
            spectra = coefficients[offset : offset + len(block) * (length // 2 + 1)]
            np.fft.rfft(block, out=spectra.reshape(len(block), -1))
            start, offset = start + block.size, offset + spectra.size
        amplitudes = np.abs(coefficients) / lengths[order].repeat(sizes[order])
    return Channel(amplitudes, stops - sizes, stops)


VIEWS: dict[str, Callable[[Channel], Channel]] = {
    "signal": lambda channel: channel,
    "slope": _compute_differences,
    "curvature": lambda channel: _compute_differences(_compute_differences(channel)),
    "spectrum": _compute_spectrum,
}


def get_view(name: str) -> Callable[[Channel], Channel]:
    if name not in VIEWS:
        raise InputError(f"Unknown view of={name!r}. {format_suggestion(name, VIEWS)}")
    return VIEWS[name]


def trim_padding(channel: Channel) -> Channel:
    stops = _find_unpadded_stops(channel.values, channel.starts, channel.stops)
    return Channel(channel.values, channel.starts, stops)


@kernel
def _find_unpadded_stops(values: Floats, starts: Indices, stops: Indices) -> Indices:
    """Trailing zeros are padding if there are several, and zeros are rare before them."""
    ends = stops.copy()
    for row in range(len(starts)):
        x, zero_count = values[starts[row] : stops[row]], 0
        end = len(x)
        while end and x[np.uint64(end - 1)] == 0:
            end -= 1
        if len(x) - end > 1:
            for i in range(end):
                zero_count += x[i] == 0
            if 20 * zero_count < end:
                ends[row] = starts[row] + end
    return ends


def compile_by_view(
    features: Mapping[int, Feature],
    compile_view: Callable[[Indices, Params], ColumnWriter],
    unpad: bool,
) -> ColumnWriter:
    """Group `features` by their `of` parameter, so that each view is computed once."""
    by_view: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for column, feature in features.items():
        by_view[feature.params["of"]][column] = feature.params
    jobs = [
        (
            get_view(view),
            compile_view(np.array(list(params_by_column)), list(params_by_column.values())),
        )
        for view, params_by_column in by_view.items()
    ]

    def fill(channel: Channel, out: Floats) -> None:
        channel = trim_padding(channel.pack_if_sparse()) if unpad else channel.pack_if_sparse()
        for make_view, fill_view in jobs:
            fill_view(make_view(channel), out)

    return fill
