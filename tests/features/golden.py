"""The inputs of golden.json, which has a weighted sum of each definition's values for each series.

Version 1 was recorded with tsclf 0.2.0. Add an entry for a new version, and never change one.
"""

from itertools import product

import numpy as np

from tsclf.core.signals import Channel, Signals
from tsclf.core.signals.steps import apply_steps
from tsclf.features import Plan, get_preset
from tsclf.features.feature import Feature

STEPS = ["trim_zeros", "zscore", "minmax", "log", "winsorize:0.1", "resample:50"]

_TIME = np.arange(300)
_NOISE = np.sin(0.37 * _TIME**2 + 1)
_LENGTHS = [300, 90, 120, 7, 12]
_SERIES = [
    _NOISE + np.sin(0.2 * _TIME),
    _NOISE[:90].cumsum(),
    np.pad(_NOISE[100:200] + 2, (0, 20)),
    _NOISE[:7],
    np.full(12, 2.0),
]
_HOURS = np.concatenate([np.arange(length) ** 1.1 for length in _LENGTHS])
_SIGNALS = Signals(
    np.arange(len(_SERIES)),
    {
        "x": Channel.from_lengths(np.concatenate(_SERIES), _LENGTHS, _HOURS),
        "y": Channel.from_lengths(np.cos(np.concatenate(_SERIES)), _LENGTHS, _HOURS),
    },
)


def build_grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


_VIEWS = ["signal", "slope", "curvature", "spectrum"]
_RESPONSE = {"of": _VIEWS[:2], "kernel": ["147"], "dilation": [1, 3], "padded": [False, True]}
_SUMMARIES = ["share", "excess", "place"]
_PARAMETERS = {
    "query_similarity_count": build_grid(query=[[0.0, 1.0, 3.0]], threshold=[1.0]),
    "mean_n_absolute_max": build_grid(number_of_maxima=[3, 7]),
    "sample": build_grid(of=_VIEWS, position=[0, 10], width=[1, 4]),
    "interval_quantile": build_grid(of=_VIEWS, begin=[0.25], end=[1], q=[0.3], centred=[0, 1]),
    "polynomial": build_grid(term=["mean", "slope", "curvature", "end"]),
    "convolution": build_grid(**_RESPONSE, summary=[*_SUMMARIES, "wins"], threshold=[-0.3, 0.5]),
    "fitted_convolution": build_grid(
        **_RESPONSE, summary=_SUMMARIES, threshold=[0.5], channels=[["x", "y"]], weights=[[1, -2]]
    ),
    "channel_correlation": build_grid(of=_VIEWS[:2], channels=[["x", "y"]]),
}


def build_features(calculator, parameters):
    if calculator in ("fitted_convolution", "channel_correlation"):
        return [Feature("x", calculator, str(i), params) for i, params in enumerate(parameters)]
    return Plan.build({"x": {calculator: parameters}}, timewise=True).features


FEATURES = {
    calculator: build_features(calculator, parameters)
    for calculator, parameters in (get_preset("comprehensive") | _PARAMETERS).items()
}


def compute_checksum(values):
    """Every value, finite or not, changes the sum by a comparable amount."""
    terms = np.arcsinh(np.nan_to_num(values, nan=-123.0, posinf=456.0, neginf=-789.0))
    return float(terms @ np.linspace(1, 2, len(terms)))


def summarize_features(features):
    return [compute_checksum(row) for row in Plan(tuple(features)).compute(_SIGNALS)]


def summarize_step(step):
    channel = apply_steps(_SIGNALS.channels["x"], [step])
    return [compute_checksum(channel[row]) for row in range(len(channel))]
