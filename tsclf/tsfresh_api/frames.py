"""Converts a long pandas frame to `Signals`, with tsfresh's arguments."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import InputError
from tsclf.core.signals import Channel, Signals
from tsclf.io.grouping import Grouping, encode_by_first_appearance, group_by_kind


def convert_long_frame(
    frame: pd.DataFrame,
    column_id: Hashable,
    column_sort: Hashable | None,
    column_kind: Hashable | None,
    names: list[Hashable],
    keep_index: bool,
) -> Signals:
    """Group a frame as tsfresh does, with series and kinds in the order of first appearance.

    `names` are the columns of samples. Nothing is inferred or fixed, and ids keep their type. An id
    that lacks a kind has no samples in that channel. A `DatetimeIndex` gives the channels their
    `hours`, and with `keep_index` they get the frame's index.
    """
    if frame.empty:
        raise InputError("The frame has no rows. Give data that holds series.")

    codes, ids = _encode_column(frame[column_id])
    kind_codes, kinds = (
        (None, [None]) if column_kind is None else _encode_column(frame[column_kind])
    )
    times = None if column_sort is None else _get_sort_keys(frame[column_sort])
    grouping, by_kind = group_by_kind(codes, len(ids), kind_codes, len(kinds), times)
    hours = (
        _compute_elapsed_hours(frame.index, grouping)
        if isinstance(frame.index, pd.DatetimeIndex)
        else None
    )

    index = frame.index[grouping.order] if keep_index else None

    channels = {}
    for name in names:
        try:
            values = grouping.to_channel(frame[name].to_numpy(np.float64)).values
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {name!r} of the frame must hold numbers ({error}). "
                "Drop it, or name the column of samples as column_value."
            ) from None
        for kind, kind_grouping in zip(kinds, by_kind, strict=True):
            channel_name = name if column_kind is None else kind
            channels[str(channel_name)] = Channel(
                values, kind_grouping.starts, kind_grouping.stops, hours, index
            )
    return Signals(ids, channels)


def _encode_column(column: pd.Series) -> tuple[NDArray[Any], NDArray[Any]]:
    if column.dtype.kind in "iu" and not column.hasnans:
        return encode_by_first_appearance(column.to_numpy())
    codes, distinct = column.factorize()
    _validate_no_missing(column, codes.min() < 0)
    return codes, distinct.to_numpy()


def _get_sort_keys(column: pd.Series) -> NDArray[Any]:
    _validate_no_missing(column, column.hasnans)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    return column.factorize(sort=True)[0]


def _validate_no_missing(column: pd.Series, is_missing: bool) -> None:
    if is_missing:
        row = column.index[column.isna()][0]
        raise InputError(f"Column {column.name!r} is empty in row {row}. Fill or drop that row.")


def _compute_elapsed_hours(index: pd.DatetimeIndex, grouping: Grouping) -> NDArray[np.float64]:
    """Return the hours from the first sample of its series to each sample."""
    timestamps = index.to_numpy(f"M8[{index.unit}]")[grouping.order]
    series_starts = np.repeat(grouping.starts, grouping.stops - grouping.starts)
    return (timestamps - timestamps[series_starts]) / np.timedelta64(1, "s") / 3600
