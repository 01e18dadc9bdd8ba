"""Calls tsfresh's Python functions and the user's, one series at a time."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.errors import format_suggestion
from tsclf.core.signals import Channel, Floats
from tsclf.features.definitions import get_latest_version
from tsclf.features.exceptions import InputAttributeError, get_input_error_type
from tsclf.features.feature import Feature

Function = Callable[..., Any]

# Warning filters are process-wide, so overlapping threads would restore each other's filters.
_WARNING_FILTER_LOCK = threading.RLock()


def is_custom(function: Function) -> bool:
    return not (getattr(function, "__module__", None) or "").startswith("tsfresh.")


def needs_timestamps(function: Function) -> bool:
    return getattr(function, "index_type", None) is pd.DatetimeIndex


def find_calculator(name: str, extra_names: Iterable[str] = ()) -> Function:
    """Return tsfresh's calculator `name`. The error may also suggest one of `extra_names`."""
    from tsfresh.feature_extraction import feature_calculators

    calculators = {key: f for key, f in vars(feature_calculators).items() if hasattr(f, "fctype")}
    if name not in calculators:
        hint = format_suggestion(name, [*calculators, *extra_names])
        raise InputAttributeError(f"There is no feature calculator {name!r}. {hint}")
    return calculators[name]


def build_features(channel: str, function: Function, params: Any) -> list[Feature]:
    """Return a calculator's columns. A combiner is called once to get its column names."""
    name = function.__name__
    if _is_combiner(function):
        call, version = {"param": params}, get_latest_version(name)
        return [
            Feature(channel, name, key, call, version)
            for key, _ in _call_on_test_series(function, call)
        ]
    features = [Feature.from_params(channel, name, entry) for entry in params or [{}]]
    if not is_custom(function):
        for feature in features:
            _call_on_test_series(function, feature.params)
    return features


def compile_calls(
    function: Function, features: Mapping[int, Feature]
) -> Callable[[Channel, Floats], None]:
    """Return a function that fills the given columns by calling `function` on each series."""
    calls = _group_calls(function, features)

    def run(channel: Channel, out: Floats) -> None:
        with _WARNING_FILTER_LOCK, warnings.catch_warnings(action="ignore"):
            for row in range(len(channel)):
                for params, columns in calls:
                    for key, value in _call_or_skip(function, params, channel, row):
                        if key in columns:
                            out[row, columns[key]] = value

    return run


def _is_combiner(function: Function) -> bool:
    return getattr(function, "fctype", None) == "combiner"


def _group_calls(
    function: Function, features: Mapping[int, Feature]
) -> list[tuple[dict[str, Any], dict[str, int]]]:
    """Return each call's keywords, with the column for each key that it returns."""
    if not _is_combiner(function):
        return [(feature.params, {"": column}) for column, feature in features.items()]
    columns = {feature.key: column for column, feature in features.items()}
    params = [feature.params for feature in features.values()]
    return [(params[0] if "param" in params[0] else {"param": params}, columns)]


def _call(
    function: Function, params: Mapping[str, Any], channel: Channel, row: int
) -> Iterator[tuple[str, float]]:
    samples: Any = channel[row].copy()  # The function may write to it.
    if getattr(function, "input", None) == "pd.Series":
        samples = pd.Series(samples)
        span = slice(channel.starts[row], channel.stops[row])
        if channel.index is not None:
            samples.index = channel.index[span]
        elif channel.hours is not None:
            elapsed_nanoseconds = np.rint(channel.hours[span] * 3.6e12)
            samples.index = pd.DatetimeIndex(elapsed_nanoseconds.astype("datetime64[ns]"))
    result = function(samples, **params)
    for key, value in result if _is_combiner(function) else [("", result)]:
        yield str(key), np.nan if value is None else float(value)


def _call_or_skip(
    function: Function, params: Mapping[str, Any], channel: Channel, row: int
) -> list[tuple[str, float]]:
    """A failure gives NaN, unless a custom function fails on a finite, non-constant series."""
    try:
        return list(_call(function, params, channel, row))
    except Exception as error:
        samples = channel[row]
        is_regular = len(samples) > 2 and np.isfinite(samples).all() and np.ptp(samples) > 0
        if is_regular and is_custom(function):
            raise get_input_error_type(error)(
                f"The calculator {function.__name__} failed on a series of {len(samples)} samples "
                f"with {error!r}. Fix it, or let it return NaN for such a series."
            ) from error
        return []


def _call_on_test_series(function: Function, params: Mapping[str, Any]) -> list[tuple[str, float]]:
    samples = np.random.default_rng(0).uniform(1, 2, 1000)
    test_channel = Channel.from_lengths(
        samples, [len(samples)], np.arange(len(samples), dtype=float)
    )
    try:
        with _WARNING_FILTER_LOCK, warnings.catch_warnings(action="ignore"):
            return list(_call(function, params, test_channel, 0))
    except Exception as error:
        raise get_input_error_type(error)(
            f"The calculator {function.__name__} fails on a test series with the parameters "
            f"{params.get('param', params)}: {error!r}. Fix its entry in the feature settings."
        ) from error
