"""Optional preprocessing. Each step sees one series and learns nothing from the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from tsclf.core.errors import InputError, format_suggestion
from tsclf.core.signals.channel import Channel, Floats
from tsclf.core.signals.limits import MAX_LENGTH

Step = Callable[[Floats], Floats]


def _trim_zeros(series: Floats) -> Floats:
    nonzero = np.flatnonzero(series)
    return series[: nonzero[-1] + 1 if len(nonzero) else 1]


def _standardize(series: Floats) -> Floats:
    # A constant series' deviation can be rounding noise, which must not be amplified.
    if np.ptp(series) == 0:
        return np.zeros_like(series)
    return (series - series.mean()) / series.std()


def _scale_to_unit_range(series: Floats) -> Floats:
    return (series - series.min()) / (np.ptp(series) or 1.0)


def _apply_signed_log(series: Floats) -> Floats:
    return np.sign(series) * np.log1p(np.abs(series))


def _clip_quantiles(series: Floats, quantile: float) -> Floats:
    low, high = np.quantile(series, [quantile, 1 - quantile])
    return np.clip(series, low, high)


def _resample(series: Floats, length: int) -> Floats:
    positions = np.linspace(0, len(series) - 1, length)
    return np.interp(positions, np.arange(len(series)), series)


_STEPS_WITHOUT_ARGUMENT = {
    "trim_zeros": _trim_zeros,
    "zscore": _standardize,
    "minmax": _scale_to_unit_range,
    "log": _apply_signed_log,
}


@cache
def parse_step(text: str) -> Step:
    """Return the step that `text` names, such as "zscore", "winsorize:0.01" or "resample:128"."""
    name, _, argument = text.partition(":")
    if text in _STEPS_WITHOUT_ARGUMENT:
        return _STEPS_WITHOUT_ARGUMENT[text]
    if name == "winsorize":
        quantile = argument or "0.01"
        if quantile.replace(".", "", 1).isdecimal() and float(quantile) < 0.5:
            return partial(_clip_quantiles, quantile=float(quantile))
        raise InputError(f"The step {text!r} needs a quantile below 0.5, as in 'winsorize:0.01'.")
    if name == "resample":
        if argument.isdecimal() and 1 <= int(argument) <= MAX_LENGTH:
            return partial(_resample, length=int(argument))
        raise InputError(f"The step {text!r} needs a length, as in 'resample:128'.")
    known = [*_STEPS_WITHOUT_ARGUMENT, "winsorize", "resample"]
    raise InputError(f"Unknown preprocessing step {text!r}. {format_suggestion(name, known)}")


def apply_steps(channel: Channel, steps: Sequence[str]) -> Channel:
    if not steps:
        return channel
    functions = [parse_step(step) for step in steps]
    all_series, all_hours = [], []
    with np.errstate(invalid="ignore"):  # an infinite sample gives NaN features, and no warning
        for start, stop in zip(channel.starts, channel.stops, strict=True):
            series = channel.values[start:stop]
            hours = None if channel.hours is None else channel.hours[start:stop]
            for step, function in zip(steps, functions, strict=True) if len(series) else ():
                series = function(series)
                if hours is not None:  # times are resampled or trimmed with their samples
                    hours = function(hours) if step.startswith("resample") else hours[: len(series)]
            all_series.append(series)
            if hours is not None:
                all_hours.append(hours)
    times = Channel.from_series(all_hours).values if all_hours else None
    return replace(Channel.from_series(all_series), hours=times)
