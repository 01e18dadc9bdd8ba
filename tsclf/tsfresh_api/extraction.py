"""`extract_features`: converts every input form to a frame of features."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_values, warn
from tsclf.core.signals import Signals
from tsclf.execution import Executor
from tsclf.features.exceptions import TsclfRuntimeWarning
from tsclf.io import to_signals
from tsclf.store.directory import build_id_columns
from tsclf.tsfresh_api.long import (
    FrameColumns,
    build_lazy_features,
    compute_feature_frame,
    group_series,
    validate_kind,
)
from tsclf.tsfresh_api.settings import FeatureRequest, Settings

if TYPE_CHECKING:
    from distributed import Client


def extract_features(
    timeseries_container: Any,
    default_fc_parameters: Settings | str | None = None,
    kind_to_fc_parameters: Mapping[Any, Settings] | None = None,
    column_id: Any = None,
    column_sort: Any = None,
    column_kind: Any = None,
    column_value: Any = None,
    chunksize: int | None = None,
    n_jobs: int | None = -1,
    show_warnings: bool = False,
    disable_progressbar: bool = False,
    impute_function: Callable[[pd.DataFrame], Any] | None = None,
    profile: bool = False,
    profiling_filename: str = "profile.txt",
    profiling_sorting: str = "cumulative",
    distributor: None = None,
    pivot: bool = True,
    *,
    engine: str = "compiled",
    scheduler: "str | Client | None" = None,
) -> Any:
    """Compute tsfresh's features, with tsfresh's arguments.

    Parameters
    ----------
    timeseries_container : frame, dict of frames, array, list of arrays or Signals
        A flat or stacked frame, or a dictionary of frames by kind, gives rows sorted by id. Arrays
        and `Signals` keep their order. A Dask frame gives a lazy Dask frame.
    default_fc_parameters : dict or str, optional
        The calculators and their parameters, or the name of a preset. By default, all 785 features.
    kind_to_fc_parameters : dict, optional
        Such settings for single kinds of signal, as `from_columns` gives them.
    column_id : str
        The column of a frame that identifies the series.
    column_sort : str, optional
        The column that orders the samples of a series. Without it, they keep the frame's order.
    column_kind, column_value : str, optional
        The columns of a stacked frame that hold the signal's name and its samples.
    chunksize : int, optional
        How many series go into one batch. By default, batches are sized by their cost.
    n_jobs : int, default -1
        The number of threads. -1 uses all cores.
    show_warnings : bool, default False
        Warn of the features that are not finite for some series.
    disable_progressbar : bool, default False
        Hide the bar that a terminal shows.
    impute_function : callable, optional
        Called on the result to fill it in place, such as `impute`.
    profile, profiling_filename, profiling_sorting, distributor
        Not supported; setting one raises an error. Use cProfile, or `scheduler`.
    pivot : bool, default True
        If False, return a list of (id, feature, value) triples.
    engine : {"compiled", "tsfresh"}, default "compiled"
        "tsfresh" computes with tsfresh's own functions, which is far slower.
    scheduler : str or distributed.Client, optional
        A Dask cluster to compute on.

    Returns
    -------
    pandas.DataFrame
        A row for each id and a column for each feature, in alphabetical order.

    Examples
    --------
    >>> import pandas as pd, tsclf
    >>> frame = pd.DataFrame({"id": [1, 1, 2, 2], "x": [1.0, 3.0, 5.0, 9.0]})
    >>> tsclf.extract_features(frame, {"mean": None, "maximum": None}, column_id="id")
       x__maximum  x__mean
    1         3.0      2.0
    2         9.0      7.0
    """
    if profile or (profiling_filename, profiling_sorting) != ("profile.txt", "cumulative"):
        raise InputError(
            "profile, profiling_filename and profiling_sorting are not supported. Use cProfile."
        )
    if distributor is not None:
        raise InputError("distributor is not supported. Use n_jobs, or scheduler for a cluster.")
    if chunksize is not None and not (isinstance(chunksize, Integral) and chunksize > 0):
        raise InputError(f"chunksize must be an integer >= 1 or None; got {chunksize!r}.")
    data = timeseries_container
    columns = FrameColumns(column_id, column_sort, column_kind, column_value)
    request = FeatureRequest.from_arguments(default_fc_parameters, kind_to_fc_parameters, engine)

    if hasattr(data, "map_partitions"):
        eager_options = {
            "impute_function": impute_function,
            "show_warnings": show_warnings,
            "scheduler": scheduler,
            "pivot=False": not pivot,
        }
        if unsupported := [name for name, is_set in eager_options.items() if is_set]:
            raise InputError(
                f"A Dask frame gives a lazy frame, to which {format_values(unsupported)} cannot "
                "apply. "
                "Remove it, and compute the result with the Dask client of your choice."
            )
        return build_lazy_features(
            data, columns.resolve(data), request, max(n_jobs or 1, 1), chunksize
        )

    if column_id is not None and not isinstance(data, pd.DataFrame) and hasattr(data, "to_pandas"):
        data = data.to_pandas()  # Polars and Arrow
    frames, kinds = [], set[str]()
    with Executor(n_jobs, scheduler, processes=True, progress=not disable_progressbar) as executor:
        for signals, index in _iter_batches(data, columns, request.calls_python):
            timewise = all(channel.hours is not None for channel in signals.channels.values())
            plan = request.build_plan(signals.channels, timewise)
            plan = plan.sort_columns() if pivot else plan  # Triples keep the settings' order.
            frames.append(compute_feature_frame(plan, signals, index, executor, chunksize))
            kinds.update(signals.channels)
    features = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, sort=True)
    if pivot and len(frames) > 1:
        features = features.sort_index(axis=1)
    if columns.id is not None and len(features) and isinstance(features.index[0], tuple):
        # The ids of tsfresh's roll_time_series.
        features.index = pd.MultiIndex.from_tuples(features.index)

    if unknown := [kind for kind in request.by_kind if kind not in kinds]:
        warn(
            f"kind_to_fc_parameters names {format_values(unknown)}, but the data has "
            f"{format_values(kinds)}."
        )
    if show_warnings and len(
        non_finite := features.columns[~np.isfinite(features.to_numpy()).all(0)]
    ):
        names = format_values(non_finite, 3)
        message = f"{len(non_finite):,} features are not finite for some series: {names}."
        warnings.warn(message, TsclfRuntimeWarning, stacklevel=2)
    if impute_function is not None:
        impute_function(features)
    if pivot:
        return features
    rows = zip(features.index, features.to_numpy().tolist(), strict=True)
    feature_names = features.columns.tolist()
    return [(id_, *cell) for id_, row in rows for cell in zip(feature_names, row, strict=True)]


def _iter_batches(
    data: Any, columns: FrameColumns, keep_index: bool
) -> Iterator[tuple[Signals, pd.Index]]:
    """Yield the input as `Signals`, with the index of its feature frame."""
    if isinstance(data, pd.DataFrame):
        yield group_series(data, columns.resolve(data), keep_index)
    elif isinstance(data, Mapping):
        if not data or columns.value is None or columns.kind is not None:
            raise InputError(
                "A dictionary needs a frame for each kind, and column_value but no column_kind."
            )
        for kind, frame in data.items():
            validate_kind(kind)
            signals, index = group_series(frame, columns.resolve(frame), keep_index)
            yield (
                replace(signals, channels={str(kind): signals.channels[str(columns.value)]}),
                index,
            )
    elif isinstance(data, str | os.PathLike):
        raise InputError(f"{data} is a path. Pass tsclf.read(path), or use tsclf.extract.")
    else:
        if column_options := [
            f"column_{role}" for role, name in vars(columns).items() if name is not None
        ]:
            raise InputError(f"Only a frame has columns. Remove {format_values(column_options)}.")
        signals = to_signals(data)
        index = pd.Index(signals.ids)
        if signals.keys is not None:
            index = pd.MultiIndex.from_frame(build_id_columns(signals.ids, signals.keys))
        yield signals, index
