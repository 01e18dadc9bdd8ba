"""Compiled forms of tsfresh's calculators, in families that share a kernel."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from tsclf.core.errors import InputError
from tsclf.core.signals import Channel, Floats
from tsclf.features.exceptions import InputAssertionError, InputAttributeError
from tsclf.features.feature import Feature
from tsclf.features.kernels import (
    autoregression,
    changes,
    correlation,
    counts,
    distribution,
    langevin,
    moments,
    queries,
    ridges,
    similarity,
    spectrum,
    symbols,
    trends,
    wavelets,
)
from tsclf.features.kernels.batch import SeriesBatch

_FAMILIES: list[Any] = [
    moments.FAMILY,
    counts.FAMILY,
    distribution.FAMILY,
    changes.FAMILY,
    changes.CHANGE_QUANTILES,
    correlation.FAMILY,
    spectrum.FOURIER,
    spectrum.WELCH,
    symbols.FAMILY,
    similarity.FAMILY,
    trends.FAMILY,
    autoregression.AR,
    autoregression.DICKEY_FULLER,
    langevin.FAMILY,
    ridges.FAMILY,
    wavelets.FAMILY,
    queries.FAMILY,
]
FAMILIES_BY_CALCULATOR = {name: family for family in _FAMILIES for name in family.calculators}


def has_kernel(calculator: str, params: Mapping[str, Any]) -> bool:
    return calculator in FAMILIES_BY_CALCULATOR and FAMILIES_BY_CALCULATOR[calculator].supports(
        calculator, params
    )


def build_features(channel: str, calculator: str, params: Any) -> list[Feature] | None:
    """Return the columns of one settings entry, or None unless kernels compute all of them."""
    params = params or [{}]
    if not (
        isinstance(params, list | tuple) and all(isinstance(entry, Mapping) for entry in params)
    ):
        raise InputAttributeError(
            f"Cannot use {params!r} as the parameters of {calculator}. Give a list of dictionaries."
        )
    params = [_normalize_params(calculator, dict(entry)) for entry in params]
    if all(has_kernel(calculator, entry) for entry in params):
        features = [Feature.from_params(channel, calculator, entry) for entry in params]
        return [f._replace(key=f.key.replace("autolag_None", 'autolag_"None"')) for f in features]
    return None


def compile_kernels(features: Mapping[int, Feature]) -> Callable[[Channel, Floats], None]:
    """Return a function that fills the given columns of `out`, which is initialized to NaN."""
    by_family: dict[Any, dict[int, Feature]] = defaultdict(dict)
    for column, feature in features.items():
        by_family[FAMILIES_BY_CALCULATOR[feature.calculator]][column] = feature
    steps = [family.compile(family_features) for family, family_features in by_family.items()]

    def fill(channel: Channel, out: Floats) -> None:
        if len(batch := SeriesBatch(channel)):
            for step in steps:
                step(batch, out)

    return fill


def _normalize_params(calculator: str, params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` as tsfresh formats them in a column name."""
    match calculator, params:
        case "augmented_dickey_fuller", _:
            return {"autolag": "AIC"} | params
        case "cwt_coefficients", {"widths": widths, "w": width}:
            if width not in (widths := tuple(widths)):
                raise InputError(f"cwt_coefficients needs w={width} to be among widths={widths}.")
            return params | {"widths": widths}
        case "energy_ratio_by_chunks", {"num_segments": int(count), "segment_focus": int(focus)}:
            if focus >= count:
                raise InputAssertionError(
                    f"energy_ratio_by_chunks needs segment_focus={focus} < num_segments={count}."
                )
    return params
