"""Converting arrays to `Signals`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from tsclf.core.errors import InputError, format_values
from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Channel, Floats

_SHAPES = "X needs the shape (series, time) or (series, channel, time)"


def convert_arrays(X: Any, channels: Sequence[str] | None = None) -> Signals:
    """Convert arrays, lists of arrays or a wide frame, without filling NaN."""
    arrays = _split_channels(X)
    if channels is None:
        channels = make_channel_names(len(arrays))
    if len(channels) != len(arrays):
        raise InputError(
            f"X has {len(arrays)} channel(s), but the model was trained on {len(channels)}: "
            f"{format_values(channels)}."
        )
    is_pandas = isinstance(X, pd.DataFrame | pd.Series)
    ids = X.index.to_numpy() if is_pandas else np.arange(len(arrays[0]))
    return Signals(ids, dict(zip(channels, arrays, strict=True)))


def make_channel_names(count: int) -> list[str]:
    """Return the default names for `count` channels."""
    return ["value"] if count == 1 else [f"channel_{index}" for index in range(count)]


def has_array_cells(X: Any) -> bool:
    """Return whether `X` is a frame or 2-D array with one series in each cell."""
    if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2 or not X.size:
        return False
    return is_list_like(X.iat[0, 0] if isinstance(X, pd.DataFrame) else X[0, 0])


def _split_channels(X: Any) -> list[Channel]:
    if has_array_cells(X):
        columns = [[to_floats(cell) for cell in column] for column in np.asarray(X).T]
        if any(cell.ndim != 1 for column in columns for cell in column):
            raise InputError("X has arrays in its cells, so every cell must be a 1-D array.")
        return list(map(Channel.from_series, columns))
    if _is_sequence_of_series(X):
        series = [np.atleast_2d(to_floats(samples)) for samples in X]
        if len({samples.shape[:-1] for samples in series}) > 1 or series[0].ndim > 2:
            raise InputError(f"{_SHAPES}, with the same channels in every series.")
        return [Channel.from_series([s[i] for s in series]) for i in range(len(series[0]))]
    block = to_floats(X)
    if block.ndim not in (2, 3):
        raise InputError(
            f"{_SHAPES}, not {block.shape}. Reshape your data: one series is X.reshape(1, -1)."
        )
    if block.size == 0:
        # scikit-learn's wording, which its checks look for.
        noun = "feature" if len(block) else "sample"
        raise InputError(
            f"X has 0 {noun}(s) (shape={block.shape}) while a minimum of 1 is required."
        )
    matrices = [block] if block.ndim == 2 else block.swapaxes(0, 1)
    return [Channel.from_matrix(matrix) for matrix in matrices]


def _is_sequence_of_series(X: Any) -> bool:
    holds_objects = isinstance(X, list | tuple | pd.Series) or (
        isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1
    )
    return holds_objects and len(X) > 0 and is_list_like(next(iter(X)))


def to_floats(values: Any) -> Floats:
    if hasattr(values, "toarray"):
        raise InputError("X is sparse, which is not supported. Pass X.toarray().")
    if isinstance(values, pd.DataFrame):
        values = values.to_numpy(na_value=np.nan)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        floats = None if array.dtype.kind == "c" else array.astype(np.float64, copy=False)
    except ValueError as error:
        raise InputError(
            f"X must hold only numbers ({error}). Read files and long frames with tsclf.read."
        ) from None
    if floats is None:
        raise InputError("Complex data not supported. Pass the real and imaginary parts apart.")
    return np.where(values.mask, np.nan, floats) if np.ma.isMaskedArray(values) else floats
