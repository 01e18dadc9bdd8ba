"""Builds the plan of all candidate features from the `features` option.

Each family has one budget, which depends on the series count and is shared by all channels.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tsclf.core.config.model import ModelConfig
from tsclf.core.config.sizes import FeatureBudget, get_size_profile
from tsclf.core.errors import InputError, format_option, format_suggestion, format_values
from tsclf.core.signals import Signals
from tsclf.core.signals.steps import apply_steps
from tsclf.features import PRESETS, Plan, get_preset
from tsclf.features.families.convolutions import build_convolution_settings
from tsclf.features.families.correlations import build_correlation_features
from tsclf.features.families.fitted_convolutions import fit_convolution_features
from tsclf.features.families.intervals import build_interval_settings
from tsclf.features.families.samples import build_sample_settings
from tsclf.features.feature import Feature

Settings = Mapping[Any, Any]

SUMMARIES, CORRELATIONS = "summaries", "correlations"
CONVOLUTIONS, FITTED_CONVOLUTIONS = "convolutions", "fitted_convolutions"
CHEAP_FAMILIES = (SUMMARIES, FITTED_CONVOLUTIONS, CORRELATIONS)
"""The families that are cheap enough to compute for any number of channels."""

_FAMILY_BY_CALCULATOR = {
    "sample": "samples",
    "interval_quantile": "intervals",
    "convolution": CONVOLUTIONS,
    "polynomial": SUMMARIES,
    "fitted_convolution": FITTED_CONVOLUTIONS,
    "channel_correlation": CORRELATIONS,
}
_TSFRESH = "tsfresh"
_MAX_ENTROPY_LENGTH = 5_000  # above this, tsfresh's entropies dominate the cost
_COMPREHENSIVE_COUNT = 785
_OMITTED_FOR_MANY_CHANNELS = """
    fft_coefficient cwt_coefficients agg_linear_trend change_quantiles symmetry_looking
    large_standard_deviation lempel_ziv_complexity number_cwt_peaks augmented_dickey_fuller
    friedrich_coefficients max_langevin_fixed_point permutation_entropy
"""
EXPENSIVE_CALCULATORS = """
    approximate_entropy sample_entropy lempel_ziv_complexity number_cwt_peaks permutation_entropy
    augmented_dickey_fuller change_quantiles agg_linear_trend fourier_entropy friedrich_coefficients
    max_langevin_fixed_point ar_coefficient
""".split()  # noqa: SIM905
"""Each of these calculators takes as long as a hundred or more convolutions."""
_INTERVAL_GRIDS = ((6, 4), (5, 8), (4, 8), (4, 16), (3, 16), (2, 16))  # depth and spacing
_FITTED_FRACTIONS = (("signal", "share", 0.45), ("slope", "share", 0.35), ("signal", "excess", 0.2))

SCREENING_SETTINGS: Settings = {
    **dict.fromkeys(("mean", "standard_deviation", "minimum", "maximum", "skewness", "kurtosis")),
    "mean_change": None,
    "cid_ce": [{"normalize": True}],
    "autocorrelation": [{"lag": lag} for lag in (1, 2, 4, 8)],
    "index_mass_quantile": [{"q": 0.5}],
    "energy_ratio_by_chunks": [{"num_segments": 3, "segment_focus": i} for i in range(3)],
}
"""A few of tsfresh's features, for screening channels."""


def _get_budget(series_count: int, channel_count: int) -> FeatureBudget:
    profile = get_size_profile(series_count)
    return profile.single_channel_budget if channel_count == 1 else profile.multichannel_budget


def build_candidate_plan(
    config: ModelConfig,
    sample: Signals,
    count: int | None = None,
    full_channels: Sequence[str] | None = None,
) -> Plan:
    """Return the features for `count` series like those of `sample`, without reading labels.

    The fitted convolutions take their thresholds from `sample`. If a subset of the channels is
    given, "auto" computes only the cheap families for the others.
    """
    channels = {
        name: apply_steps(channel, config.preprocess) for name, channel in sample.channels.items()
    }
    budget = _get_budget(count or len(sample), len(channels))
    detailed_channels = list(channels if full_channels is None else full_channels)
    by_channel: dict[str, dict[Any, Any]] = {name: {} for name in channels}
    joint: dict[str, Feature] = {}
    for choice, choice_channels in _expand_choices(config, list(channels), detailed_channels):
        if isinstance(choice, str) and choice.startswith((FITTED_CONVOLUTIONS, CORRELATIONS)):
            features = _build_joint_features(choice, replace(sample, channels=channels), budget)
            joint |= {feature.name: feature for feature in features}
            continue
        by_length: dict[int, Settings] = {}
        for name in choice_channels:
            length = max(int(np.median(channels[name].lengths)), 1)
            if not isinstance(choice, str):
                by_length[length] = _get_channel_settings(choice, name, list(channels))
            elif length not in by_length:
                by_length[length] = _build_settings(choice, length, len(choice_channels), budget)
            merged = by_channel[name]
            for calculator, params in by_length[length].items():
                previous = merged.get(calculator)
                merged[calculator] = [*previous, *(params or [])] if previous else params or None
    timewise = all(channel.hours is not None for channel in sample.channels.values())
    plan = Plan.build(by_channel, steps=config.preprocess, engine=config.engine, timewise=timewise)
    return plan.with_features(joint.values())


def is_automatic(config: ModelConfig) -> bool:
    return "auto" in _parse_choices(config)


def get_family(feature: Feature) -> str:
    """Return the family, followed by the variant where variants get separate learners."""
    family = _FAMILY_BY_CALCULATOR.get(feature.calculator, _TSFRESH)
    if family != FITTED_CONVOLUTIONS:
        return family
    return f"{family} {feature.params['of']} {feature.params['summary']}"


def _parse_choices(config: ModelConfig) -> list[Any]:
    choices = config.features if isinstance(config.features, list) else [config.features]
    return [
        piece.strip().lower() if isinstance(piece, str) else piece
        for choice in choices
        for piece in (choice.split(",") if isinstance(choice, str) else [choice])
    ]


def _expand_choices(
    config: ModelConfig, all_channels: list[str], detailed_channels: list[str]
) -> list[tuple[Any, list[str]]]:
    """Return each choice with its channels. An explicit family overrides the one in "auto"."""
    choices = _parse_choices(config)
    explicit_families = {choice.partition(":")[0] for choice in choices if isinstance(choice, str)}
    automatic = [
        (family, all_channels if family in CHEAP_FAMILIES else detailed_channels)
        for family in (_TSFRESH, *_FAMILY_BY_CALCULATOR.values())
        if family not in explicit_families
    ]
    return [
        pair
        for choice in choices
        for pair in (automatic if choice == "auto" else [(choice, all_channels)])
    ]


def _build_settings(
    choice: str, length: int, channel_count: int, budget: FeatureBudget
) -> Settings:
    """Return the settings of `choice` for one of `channel_count` channels."""
    if choice.startswith(CONVOLUTIONS):
        count = _parse_count(choice, CONVOLUTIONS) or budget.convolutions // channel_count
        return {"convolution": build_convolution_settings(length, count)}
    match choice:
        case "none":
            return {}
        case "tsfresh":
            return _select_tsfresh_settings(length, budget.tsfresh // channel_count)
        case "summaries":
            return {"polynomial": [{"term": t} for t in ("mean", "slope", "curvature", "end")]}
        case "samples":
            max_count = int(np.clip(budget.samples // (2 * channel_count), 4, 256))
            return {"sample": build_sample_settings(length, max_count)}
        case "intervals":
            for grid in _INTERVAL_GRIDS:
                if (
                    len(intervals := build_interval_settings(length, *grid)) * channel_count
                    <= budget.intervals
                ):
                    break
            return {"interval_quantile": intervals} if intervals else {}
    if choice not in PRESETS:
        raise _build_unknown_choice_error(choice)
    return get_preset(choice)


def _select_tsfresh_settings(length: int, max_count: int) -> Settings:
    """Return the largest set of tsfresh's features that suits `length` and `max_count`."""
    if max_count >= _COMPREHENSIVE_COUNT:
        return get_preset("comprehensive" if length <= _MAX_ENTROPY_LENGTH else "efficient")
    reduced = {
        name: p
        for name, p in get_preset("efficient").items()
        if name not in _OMITTED_FOR_MANY_CHANNELS.split()
    }
    return (
        reduced
        if 2 * max_count >= sum(len(p) if p else 1 for p in reduced.values())
        else SCREENING_SETTINGS
    )


def _build_joint_features(choice: str, sample: Signals, budget: FeatureBudget) -> list[Feature]:
    """Return the features of `choice`, each of which reads several channels."""
    if choice == CORRELATIONS:
        return build_correlation_features(list(sample.channels), budget.correlations)
    count = _parse_count(choice, FITTED_CONVOLUTIONS) or budget.fitted_convolutions
    return [
        feature
        for seed, (view, summary, fraction) in enumerate(_FITTED_FRACTIONS)
        for feature in fit_convolution_features(
            sample, max(int(fraction * count), 1), seed, of=view, summaries=[summary]
        )
    ]


def _parse_count(choice: str, family: str) -> int | None:
    if not (match := re.fullmatch(rf"{family}(?::([1-9]\d{{0,4}}))?", choice)):
        raise _build_unknown_choice_error(choice)
    return int(match[1]) if match[1] else None


def _build_unknown_choice_error(choice: str) -> InputError:
    hint = format_suggestion(choice, ["auto", "none", *PRESETS, *_FAMILY_BY_CALCULATOR.values()])
    return InputError(f"Unknown features {choice!r} in {format_option('features')}. {hint}")


def _get_channel_settings(settings: Settings, channel: str, channels: list[str]) -> Settings:
    """`settings` is in tsfresh's format, or keyed by channel as `from_columns` returns it."""
    if not any(isinstance(value, Mapping) for value in settings.values()):
        return settings
    if unknown := [name for name in settings if name not in channels]:
        raise InputError(
            f"The features name the channel {format_values(unknown)}, but the data has "
            f"{format_values(channels)}. Give settings for those, or one set for all channels."
        )
    return settings.get(channel, {})
