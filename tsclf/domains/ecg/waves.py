"""Comparison of each beat's waves with a template of the patient's normal beat."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg.rolling import Mask, compute_local_quantile
from tsclf.domains.ecg.trace import EPSILON, RATE, Trace, extract_windows, make_offsets

WINDOW = make_offsets(-320, 440, 2)
MILLISECONDS = WINDOW * 1000 / RATE

_TEMPLATE_BEATS, _TEMPLATE_STEP = 128, 32


class Wave(NamedTuple):
    first_ms: int
    last_ms: int
    """The bounds, in milliseconds relative to the beat."""
    floor: float = 0.03
    """The noise floor, as a fraction of the median beat amplitude."""
    detrend: bool = False
    """Whether to remove a linear trend, such as the preceding T wave under a P wave."""

    def extract(self, windows: Floats, times: np.ndarray = MILLISECONDS) -> Floats:
        part = windows[..., (self.first_ms <= times) & (self.last_ms >= times)]
        part = part - part.mean(axis=-1, keepdims=True)
        if self.detrend:
            ramp = normalize_vectors(np.arange(part.shape[-1], dtype=np.float64))
            part = part - (part @ ramp)[..., None] * ramp
        return part


P_WAVE = Wave(-260, -70, floor=0.005, detrend=True)
QRS_ONSET = Wave(-100, -10)
QRS = Wave(-80, 100)
WIDE_QRS = Wave(-120, 140)
QRST = Wave(-100, 300)
T_WAVE = Wave(100, 360)


class WaveSimilarity(NamedTuple):
    """The similarity of one wave to its template, over all leads. Ratios are logarithms."""

    correlation: Floats
    distance: Floats
    """The norm of the residual, relative to the norm of the template."""
    relative_residual: Floats
    """The norm of the residual, relative to that of the nearby normal beats."""
    size: Floats
    weights: Floats
    """Shape (beat, lead). The weight of a lead is the inverse variance of its normal beats."""


@dataclass(frozen=True, eq=False)
class BeatWindows:
    """Beat windows and their templates, of shape (beat, lead, sample)."""

    windows: Floats
    templates: Floats
    normal: Mask
    """The beats from which the templates are computed."""
    readable: Mask
    """Shape (beat, lead)."""

    @classmethod
    def from_trace(cls, trace: Trace, beats: Indices, normal: Mask, readable: Mask) -> Self:
        windows = extract_windows(trace.values, beats, WINDOW)
        return cls(windows, _compute_templates(windows, normal, readable), normal, readable)

    def compare(self, wave: Wave, templates: Floats | None = None) -> WaveSimilarity:
        beat_waves, template_waves = (
            wave.extract(self.windows),
            wave.extract(self.templates if templates is None else templates),
        )
        residual = compute_energy(beat_waves - template_waves)
        spreads = [
            compute_local_quantile(lead, self.normal & readable, 21, 0.4)
            for lead, readable in zip(residual.T, self.readable.T, strict=True)
        ]
        spread = np.nan_to_num(np.transpose(spreads)) + wave.floor**2 * beat_waves.shape[-1]
        presence = np.where(self.readable, 1.0, EPSILON)
        weights = presence / presence.sum(axis=1, keepdims=True) / spread
        difference, beat_energy, template_energy, cross_energy = (
            (weights * term).sum(axis=1) + EPSILON
            for term in (
                residual,
                compute_energy(beat_waves),
                compute_energy(template_waves),
                (beat_waves * template_waves).sum(axis=-1),
            )
        )
        return WaveSimilarity(
            correlation=cross_energy / np.sqrt(beat_energy * template_energy),
            distance=np.log(difference / template_energy) / 2,
            relative_residual=np.log(difference) / 2,
            size=np.log(beat_energy / template_energy) / 2,
            weights=weights,
        )

    def compare_widths(self, weights: Floats) -> dict[str, Floats]:
        """Return three measures of QRS width, each as a log ratio to the template's."""

        def measure_widths(windows: Floats) -> Floats:
            wave = WIDE_QRS.extract(windows)
            slopes = (weights[..., None] * np.diff(wave) ** 2).sum(axis=1) + EPSILON
            total, times = slopes.sum(axis=1), np.arange(slopes.shape[1])
            spread = slopes @ times**2 / total - (slopes @ times / total) ** 2
            slowness = (weights * compute_energy(wave)).sum(axis=1) / total
            return np.log(np.array([spread, slowness, slopes.max(axis=1)]) + EPSILON) / 2

        names = ("qrs_width", "qrs_slowness", "qrs_steepness")
        return dict(
            zip(names, measure_widths(self.windows) - measure_widths(self.templates), strict=True)
        )


def compute_energy(values: np.ndarray) -> Floats:
    return np.einsum("...t,...t->...", values, values)


def normalize_vectors(values: Floats) -> Floats:
    """Center and scale the last axis to unit norm, so that dot products are correlations."""
    centered = values - values.mean(axis=-1, keepdims=True)
    return centered / np.sqrt(compute_energy(centered) + EPSILON**2)[..., None]


def center_beats(trace: Trace, beats: Indices) -> Indices:
    """Move each beat to the centroid of its squared slopes, wherever it was annotated."""
    slopes = (trace.lead_weights * np.gradient(trace.values, axis=1) ** 2).sum(axis=0) + EPSILON
    offsets = make_offsets(-100, 100)
    for _ in range(3):
        mass = extract_windows(slopes, beats, offsets)
        beats = beats + np.round(mass @ offsets / mass.sum(axis=1)).astype(np.int64)
    return beats


def find_dominant_beats(trace: Trace, beats: Indices, candidates: Mask) -> Mask:
    """Return the `candidates` that correlate with their most frequent morphology."""
    shapes = extract_windows(trace.values, beats, make_offsets(-96, 96, 2))
    shapes = normalize_vectors(
        (shapes - shapes.mean(axis=-1, keepdims=True)).reshape(len(beats), -1)
    )
    sample = shapes[candidates][:: max(1, candidates.sum() // 300)]
    correlations = shapes @ sample[(sample @ sample.T > 0.85).sum(axis=0).argmax()]
    return candidates & (correlations >= min(0.7, np.median(correlations[candidates])))


def align_beats(trace: Trace, beats: Indices, normal: Mask, readable: Mask) -> Indices:
    """Shift each beat by up to 32 ms to maximize its correlation with the template."""
    core, shifts = make_offsets(-80, 80), make_offsets(-32, 32)
    templates = _compute_templates(extract_windows(trace.values, beats, core), normal, readable)
    templates -= templates.mean(axis=-1, keepdims=True)
    templates *= trace.lead_weights.take(beats, axis=1, mode="clip").T[..., None]
    shifted = sliding_window_view(
        extract_windows(trace.values, beats, make_offsets(-112, 112)), len(core), axis=-1
    )
    return beats + shifts[np.einsum("blst,blt->bs", shifted, templates).argmax(axis=1)]


def _compute_templates(windows: Floats, normal: Mask, readable: Mask) -> Floats:
    """Return the median of the nearest normal beats, which tracks slow changes."""
    templates = np.zeros_like(windows)
    for lead in range(windows.shape[1]):
        rows = np.flatnonzero(normal & readable[:, lead])
        for start in range(0, len(windows) if len(rows) else 0, _TEMPLATE_STEP):
            middle = int(rows.searchsorted(start + _TEMPLATE_STEP // 2))
            first = max(0, min(middle - _TEMPLATE_BEATS // 2, len(rows) - _TEMPLATE_BEATS))
            # Equal to np.median, and several times faster.
            nearest = np.sort(windows[rows[first : first + _TEMPLATE_BEATS], lead], axis=0)
            median = (nearest[(len(nearest) - 1) // 2] + nearest[len(nearest) // 2]) / 2
            templates[start : start + _TEMPLATE_STEP, lead] = median
    return templates
