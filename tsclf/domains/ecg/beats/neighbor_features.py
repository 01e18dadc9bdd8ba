"""The features that version 2 adds, computed from each beat's nearest neighbors in morphology.

Noise averages out over the neighbors, so these features are more robust on one lead and in noisy
signal than those of version 1.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg import waves
from tsclf.domains.ecg.beats.timing import BeatTiming, clamp_smoothly
from tsclf.domains.ecg.rolling import compute_local_quantile
from tsclf.domains.ecg.trace import EPSILON
from tsclf.domains.ecg.waves import BeatWindows, Wave, WaveSimilarity, compute_energy

_DETRENDED_QRS = Wave(-100, 120, detrend=True)
_QRS_SLOPES = Wave(-80, 100, floor=0.05)
_MAX_VENTRICULAR_BEATS = 64


def compute_neighbor_features(
    shapes: BeatWindows,
    qrs: WaveSimilarity,
    p_wave: WaveSimilarity,
    neighbors: Indices,
    seconds: Floats,
    fibrillation: Floats,
) -> dict[str, Floats]:
    """`neighbors` has the indices of each beat's nearest neighbors, and `seconds` its interval."""
    mean = sum(shapes.windows[column] for column in neighbors.T) / neighbors.shape[1]
    averaged = replace(shapes, windows=np.asarray(mean))
    distance = averaged.compare(_DETRENDED_QRS).distance
    # A shape is normal if it is close to the template, or if noise explains the distance.
    within_noise = expit((1 - qrs.relative_residual) / 0.2) * expit((-0.5 - distance) / 0.2)
    normality = np.maximum(expit((-0.9 - distance) / 0.25), within_noise)
    conducted = normality > 0.5

    timing = BeatTiming(seconds, conducted, shapes.normal)
    short_term, prematurity, long_term = map(timing.compute_prematurity, (5, 25, 151))
    shortening, pause = timing.compute_shortening(), timing.compute_pause()
    run = timing.compute_run_score()
    indicators = {
        "early": prematurity,
        "early_always": np.minimum(short_term, long_term),
        "shortening": shortening,
        "pause": pause,
        "early_and_pause": np.minimum(prematurity, pause),
        "kin_early": long_term[neighbors].mean(axis=1),
        "run": run,
        "early_run": np.minimum(run, long_term),
    }
    atrial = normality * (1 - fibrillation)
    columns = {
        f"conducted_{name}": clamp_smoothly(indicator) * atrial
        for name, indicator in indicators.items()
    }
    median_change = np.nan_to_num(
        compute_local_quantile(abs(shortening), conducted & np.roll(conducted, 1), 41)
    )
    neighbor_prematurity = np.tanh(prematurity[neighbors].mean(axis=1) / 0.3)
    p_fraction, neighbor_p_fraction = (
        _compute_p_fraction(item, p_wave.weights) for item in (shapes, averaged)
    )

    beat_slopes, template_slopes = (
        3 * np.gradient(item, axis=-1) for item in (shapes.windows, shapes.templates)
    )
    slopes = replace(shapes, windows=beat_slopes, templates=template_slopes).compare(_QRS_SLOPES)
    return columns | {
        "usual_shape": normality,
        "conducted_early_surprise": np.arcsinh(prematurity.clip(0) / (2 * median_change + 0.03))
        * atrial,
        "conducted_early_without_p": clamp_smoothly(prematurity) * atrial * (1 - p_fraction),
        "kin_early": neighbor_prematurity,
        "kin_pause": np.tanh(pause[neighbors].mean(axis=1) / 0.4),
        "unusual_kin_early": (1 - normality) * clamp_smoothly(neighbor_prematurity),
        "unusual_kin_without_p": (1 - normality) * (1 - neighbor_p_fraction),
        "unusual_kin_slowness": (1 - normality)
        * averaged.compare_widths(qrs.weights)["qrs_slowness"],
        "slope_correlation": slopes.correlation,
        "slope_distance": slopes.distance,
        "slope_surprise": slopes.relative_residual,
        "fusion": _compute_fusion_score(
            shapes, averaged, qrs, (normality < 0.1) & (prematurity > 0.1)
        )
        * expit((0.12 - prematurity) / 0.03)
        * expit((qrs.relative_residual - 1) / 0.25)
        * p_fraction,
    }


def _compute_p_fraction(shapes: BeatWindows, weights: Floats) -> Floats:
    """Return the projection of the P wave on the template's, clipped to [0, 1]."""
    beat_waves, template_waves = map(waves.P_WAVE.extract, (shapes.windows, shapes.templates))
    cross_energy, template_energy = (
        (weights * (wave * template_waves).sum(axis=-1)).sum(axis=1)
        for wave in (beat_waves, template_waves)
    )
    return (cross_energy / (template_energy + EPSILON)).clip(0, 1)


def _compute_fusion_score(
    shapes: BeatWindows, averaged: BeatWindows, qrs: WaveSimilarity, ventricular: np.ndarray
) -> Floats:
    """Return a score near 1 for a beat halfway between the template and a `ventricular` beat."""
    rows = np.flatnonzero(ventricular)
    if len(rows) < 3:
        return np.zeros(len(ventricular))
    scale = np.sqrt(np.median(qrs.weights, axis=0))[:, None]
    residuals, ventricular_residuals = (
        (_DETRENDED_QRS.extract(windows - shapes.templates) * scale).reshape(len(windows), -1)
        for windows in (shapes.windows, averaged.windows)
    )
    ventricular_residuals = ventricular_residuals[rows[:: 1 + len(rows) // _MAX_VENTRICULAR_BEATS]]
    products = residuals @ ventricular_residuals.T
    cosines = products / np.sqrt(
        compute_energy(residuals)[:, None] * compute_energy(ventricular_residuals) + EPSILON
    )
    best = (np.arange(len(residuals)), cosines.argmax(axis=1))
    fraction = (products / (compute_energy(ventricular_residuals) + EPSILON))[best]
    return (
        expit((cosines[best] - 0.8) / 0.05)
        * expit((fraction - 0.25) / 0.05)
        * expit((0.8 - fraction) / 0.08)
    )
