"""The axis order of arrays, and arrays as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option, warn
from tsclf.core.signals import Channel
from tsclf.core.signals.arrays import make_channel_names, to_floats

DEFAULT_AXES = ("series", "channel", "time")


def validate_default_axes(
    shape: Sequence[int], name: str, axes: Sequence[str] = (), is_strict: bool = False
) -> None:
    """Check an assumed order, `axes` or the default, for far more channels than samples.

    `is_strict` is for containers without a conventional order, such as tensor columns.
    """
    if len(shape) != 3:
        return
    sizes = dict(zip(axes or DEFAULT_AXES, shape, strict=True))
    if sizes["channel"] < (2 if is_strict else 8) * sizes["time"]:
        return
    swapped = [{"channel": "time", "time": "channel"}.get(axis, axis) for axis in sizes]
    message = (
        f"{name} has the shape {tuple(shape)}, which is {sizes['channel']} channels of "
        f"{sizes['time']} sample(s). Read it with its actual axis order, such as "
        f"{format_option('axes', ','.join(swapped))}, or confirm "
        f"{format_option('axes', ','.join(sizes))}."
    )
    if is_strict or sizes["time"] <= 4:
        raise InputError(message)
    if sizes["time"] <= 16:
        warn(message)


def resolve_axes(shape: Sequence[int], axes: Sequence[str], name: str) -> Sequence[str]:
    """Return `axes` if it fits `shape`, or the default order if it is empty."""
    if not axes:
        validate_default_axes(shape, name)
    axes = axes or (DEFAULT_AXES if len(shape) > 2 else ("series", "time")[-len(shape) :])
    if len(axes) != len(shape):
        raise InputError(
            f"{name} has the shape {tuple(shape)}, but {format_option('axes', ','.join(axes))} "
            f"names {len(axes)} axes. Name each of its axes as series, channel or time."
        )
    return axes


def reorder_axes(array: NDArray[Any], axes: Sequence[str], name: str) -> NDArray[Any]:
    """Return a (series, channel, time) view. An axis that `axes` omits has length 1."""
    order = list(dict.fromkeys([*resolve_axes(array.shape, axes, name), *DEFAULT_AXES]))
    return array[(..., *[None] * (3 - array.ndim))].transpose([*map(order.index, DEFAULT_AXES)])


def build_series_columns(
    array: Any, axes: Sequence[str], name: str, prefix: str = ""
) -> dict[str, pa.Array]:
    """Return a list column for each channel of an array, or of a sequence with an item a series."""
    if isinstance(array, np.ndarray) and array.dtype != object:
        block = reorder_axes(to_floats(array), axes, name)
        channels = [Channel.from_matrix(matrix) for matrix in block.swapaxes(0, 1)]
    else:
        axes = ("series", *(axis for axis in axes if axis != "series")) if axes else ()
        items = [np.atleast_1d(to_floats(item)) for item in array]
        longest = max(items, key=np.size)
        axes = resolve_axes((len(items), *longest.shape), axes, name)
        series = [reorder_axes(item[None], axes, name)[0] for item in items]
        if len({len(item) for item in series}) > 1:
            raise InputError(
                f"The series of {name} differ in their number of channels with "
                f"{format_option('axes', ','.join(axes))}."
            )
        channels = [Channel.from_series(samples) for samples in zip(*series, strict=True)]
    titles = make_channel_names(len(channels))
    if prefix:
        titles = [f"{prefix} {title}" for title in titles] if len(titles) > 1 else [prefix]
    return {
        title: pa.LargeListArray.from_arrays(np.append(0, channel.stops), channel.values)
        for title, channel in zip(titles, channels, strict=True)
    }
