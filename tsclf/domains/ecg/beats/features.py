"""The features of each beat, computed from the signal and beat times of a segment only.

They are invariant to gain, polarity, heart rate and the patient's dominant morphology, by which a
model could identify the training patients. Stored models depend on these values, so a changed
feature needs a new name and a new feature version.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg import waves
from tsclf.domains.ecg.beats.neighbor_features import compute_neighbor_features
from tsclf.domains.ecg.beats.timing import (
    BeatTiming,
    clamp_smoothly,
    find_non_premature_beats,
    flag_long_intervals,
)
from tsclf.domains.ecg.rolling import Mask, compute_local_quantile
from tsclf.domains.ecg.trace import EPSILON, Trace
from tsclf.domains.ecg.waves import (
    BeatWindows,
    Wave,
    WaveSimilarity,
    compute_energy,
    normalize_vectors,
)

_NEIGHBOR_COUNT = 12
_BATCH_SIZE = 256


def compute_beat_features(
    trace: Trace, centers: Indices, readable: Mask, feature_version: int
) -> tuple[pd.DataFrame, Mask]:
    """Return a row of features per beat, and the mask of the normal beats.

    `readable` has shape (beat, lead), and is true where a lead is usable.
    """
    candidates = find_non_premature_beats(trace.compute_intervals(centers)) & readable.any(axis=1)
    if not candidates.any():
        candidates = np.ones(len(centers), dtype=bool)
    normal = waves.find_dominant_beats(trace, centers, candidates)
    beats = waves.align_beats(trace, centers, normal, readable)
    shapes = BeatWindows.from_trace(trace, beats, normal, readable)
    qrs, p_wave = shapes.compare(waves.QRS), shapes.compare(waves.P_WAVE)
    seconds, conducted = trace.compute_intervals(beats), qrs.relative_residual < 1.1
    timing = BeatTiming(seconds, conducted, normal)
    columns = _compute_shape_features(shapes, qrs)

    p_steadiness = np.nan_to_num(
        compute_local_quantile(p_wave.correlation, flag_long_intervals(seconds) & conducted, 21)
    )
    p_change = p_steadiness - p_wave.correlation
    irregularity = timing.compute_irregularity()
    short_term, prematurity, long_term = map(timing.compute_prematurity, (5, 25, 151))
    pause = timing.compute_pause()

    # Soft gates encode a rule that trees cannot learn from few patients: a premature beat is
    # supraventricular only if its QRS complex is normal and there is no atrial fibrillation.
    abnormality = expit((qrs.relative_residual - 1.2) / 0.25)
    fibrillation = expit((irregularity - 0.045) / 0.01) * expit((0.7 - p_steadiness) / 0.08)
    early = clamp_smoothly(prematurity) * (1 - fibrillation)
    p_neighbors, _, _ = _find_neighbors(shapes, waves.P_WAVE, p_wave, prematurity)
    indicators = {
        "early_near": short_term,
        "early": prematurity,
        "early_far": long_term,
        "early_always": np.minimum(short_term, long_term),
        "shortening": timing.compute_shortening(),
        "pause": pause,
        "run": timing.compute_run_score(),
        "p_change": 0.6 * p_change,
        "p_kin_early": long_term[p_neighbors].mean(axis=1),
    }
    for name, indicator in indicators.items():
        outside_fibrillation = clamp_smoothly(indicator) * (1 - fibrillation)
        columns[f"atrial_{name}"] = outside_fibrillation * (1 - abnormality)
    columns["atrial_early_p_change"] = columns["atrial_p_change"] * early

    neighbors, cluster_fraction, cluster_prematurity = _find_neighbors(
        shapes, waves.QRST, qrs, prematurity
    )
    for name in ("qrs_correlation", "qrs_surprise", "qrs_slowness"):
        columns[f"kin_{name}"] = columns[name][neighbors].mean(axis=1)
    columns |= {
        "early": early,
        "early_surprise": np.arcsinh(prematurity / (2 * irregularity + 0.02)),
        "irregularity": irregularity,
        "fibrillation": fibrillation,
        "p_change": p_change,
        "p_surprise": p_wave.relative_residual,
        "p_steadiness": p_steadiness,
        "family_share": cluster_fraction,
        "odd": abnormality,
        "odd_early": abnormality * early,
        "odd_slowness": abnormality * columns["qrs_slowness"],
        "odd_kin_p_change": abnormality * p_change[neighbors].mean(axis=1),
        "odd_kin_pause": abnormality * pause[neighbors].mean(axis=1),
        "odd_family_early": abnormality * cluster_prematurity,
    }
    if feature_version > 1:
        columns |= compute_neighbor_features(shapes, qrs, p_wave, neighbors, seconds, fibrillation)
    return pd.DataFrame(columns), normal


def _compute_shape_features(shapes: BeatWindows, qrs: WaveSimilarity) -> dict[str, Floats]:
    qrst, t_wave = shapes.compare(waves.QRST), shapes.compare(waves.T_WAVE)
    overall = shapes.compare(waves.QRS, np.median(shapes.templates, axis=0, keepdims=True))
    beat_waves, template_waves = map(waves.QRS.extract, (shapes.windows, shapes.templates))
    by_lead = (normalize_vectors(beat_waves) * normalize_vectors(template_waves)).sum(axis=-1)
    t_residuals = waves.T_WAVE.extract(shapes.windows - shapes.templates)
    t_difference = (qrs.weights * compute_energy(t_residuals)).sum(axis=1)
    qrs_energy = (qrs.weights * compute_energy(template_waves)).sum(axis=1)
    return shapes.compare_widths(qrs.weights) | {
        "qrs_correlation": qrs.correlation,
        "qrs_distance": qrs.distance,
        "qrs_surprise": qrs.relative_residual,
        "qrs_size": qrs.size,
        "qrs_worst_lead": np.where(shapes.readable, by_lead, 1).min(axis=1),
        "qrs_best_lead": np.where(shapes.readable, by_lead, -1).max(axis=1),
        "qrs_onset_distance": shapes.compare(waves.QRS_ONSET).distance,
        "overall_correlation": overall.correlation,
        "overall_surprise": overall.relative_residual,
        "qrst_correlation": qrst.correlation,
        "qrst_surprise": qrst.relative_residual,
        "t_correlation": t_wave.correlation,
        "t_surprise": t_wave.relative_residual,
        "t_distance": np.log((t_difference + EPSILON) / (qrs_energy + EPSILON)) / 2,
        "noise": compute_local_quantile(qrs.distance, shapes.normal, 5),
    }


def _find_neighbors(
    shapes: BeatWindows, wave: Wave, similarity: WaveSimilarity, prematurity: Floats
) -> tuple[Indices, Floats, Floats]:
    """Find the beats of similar morphology, which usually share an ectopic focus.

    Return, for each beat, the indices of its nearest neighbors (itself included), and the fraction
    and mean `prematurity` of the beats within a fixed distance of it.
    """
    lead_scales = np.sqrt(np.median(similarity.weights, axis=0))[:, None]
    weighted = wave.extract(shapes.windows) * lead_scales
    points = weighted.reshape(len(weighted), -1).astype(np.float32)
    sizes, nearest = compute_energy(points), min(_NEIGHBOR_COUNT, len(points) - 1)
    neighbors, cluster_sizes, prematurity_sums = [], [], []
    for start in range(0, len(points), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        distances = sizes[rows, None] + sizes - 2 * points[rows] @ points.T
        neighbors.append(distances.argpartition(nearest)[:, : nearest + 1].copy())
        is_in_cluster = distances <= 0.15 * sizes[rows, None]
        cluster_sizes.append(is_in_cluster.sum(axis=1))
        prematurity_sums.append(is_in_cluster @ prematurity.astype(np.float32))
    count = np.concatenate(cluster_sizes).clip(1)
    return np.concatenate(neighbors), count / len(points), np.concatenate(prematurity_sums) / count
