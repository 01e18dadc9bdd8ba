"""The beats of a short strip, each compared with the median beat of the strip."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg import waves
from tsclf.domains.ecg.rolling import Mask
from tsclf.domains.ecg.trace import EPSILON, RATE, Trace, extract_windows, make_offsets
from tsclf.domains.ecg.waves import Wave, compute_energy, normalize_vectors

WINDOW = make_offsets(-400, 560)
MILLISECONDS = WINDOW * 1000 // RATE

P_WAVE = Wave(-280, -60, detrend=True)

_MIN_CORRELATION = 0.85
_MEDIAN_WIDTH = 9


@dataclass(frozen=True, eq=False)
class StripBeats:
    """Arrays have one item per beat. There are at least 3 beats."""

    values: Floats
    """The signal, of shape (lead, sample)."""
    positions: Indices
    intervals: Floats
    """The RR intervals in seconds, NaN where unknown."""
    is_dominant: Mask
    """The beats of the most frequent morphology."""
    _wave_cache: dict[Wave, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def from_trace(cls, trace: Trace, detections: Indices) -> StripBeats:
        readable = np.ones((len(detections), len(trace.values)), dtype=bool)
        centers = waves.center_beats(trace, detections)
        is_dominant = waves.find_dominant_beats(trace, centers, readable[:, 0])
        positions = waves.align_beats(trace, centers, is_dominant, readable)
        positions = positions.clip(0, trace.length - 1)
        return cls(trace.values, positions, trace.compute_intervals(positions), is_dominant)

    @cached_property
    def windows(self) -> Floats:
        """Shape (beat, lead, sample)."""
        return extract_windows(self.values, self.positions, WINDOW)

    @cached_property
    def template(self) -> Floats:
        """The median dominant beat, of shape (lead, sample)."""
        return np.median(self.windows[self.is_dominant], axis=0)

    def extract_wave(self, wave: Wave) -> tuple[Floats, Floats]:
        """Return `wave` of each beat and of the template, with the leads concatenated."""
        if wave not in self._wave_cache:
            beat_waves, template = (
                wave.extract(windows, MILLISECONDS) for windows in (self.windows, self.template)
            )
            self._wave_cache[wave] = beat_waves.reshape(len(beat_waves), -1), template.reshape(-1)
        return self._wave_cache[wave]

    def compute_correlation(self, wave: Wave) -> Floats:
        beat_waves, template = self.extract_wave(wave)
        return normalize_vectors(beat_waves) @ normalize_vectors(template)

    def compute_distance(self, wave: Wave) -> Floats:
        """Return the RMS difference from the template, in median beat amplitudes."""
        beat_waves, template = self.extract_wave(wave)
        return np.sqrt(compute_energy(beat_waves - template) / len(template))

    @cached_property
    def qrs_correlation(self) -> Floats:
        return self.compute_correlation(waves.QRS)

    @cached_property
    def size(self) -> Floats:
        """The log ratio of the QRS amplitude to the template's."""
        beat_waves, template = self.extract_wave(waves.QRS)
        ratio = (compute_energy(beat_waves) + EPSILON) / (compute_energy(template) + EPSILON)
        return np.log(ratio) / 2

    @cached_property
    def is_similar(self) -> Mask:
        return (self.qrs_correlation > _MIN_CORRELATION) & (abs(self.size) < 0.6)

    @cached_property
    def prematurity(self) -> Floats:
        """The log ratio of the local median interval to each interval."""
        is_valid = ~np.isnan(self.intervals)
        logarithms = np.log(self.intervals[is_valid])
        prematurity = np.zeros(len(is_valid))
        medians = ndimage.median_filter(logarithms, _MEDIAN_WIDTH, mode="mirror")
        prematurity[is_valid] = medians - logarithms
        return prematurity

    @cached_property
    def residual(self) -> Floats:
        """The first lead minus its QRS complexes and T waves: atrial activity and noise."""
        after = MILLISECONDS >= -60
        end = min(480, 650 * float(np.median(np.diff(self.positions))) / RATE + 40)
        taper = np.interp(MILLISECONDS[after], [-60, -40, end - 40, end], [0, 1, 1, 0])
        residual = np.pad(self.values[0], len(WINDOW))
        rows = self.positions[:, None] + len(WINDOW)
        for row in rows:
            residual[row + WINDOW[after]] -= taper * self.template[0, after]
        # Template subtraction leaves QRS residue, so each complex is interpolated linearly.
        is_valid = np.ones(len(residual), dtype=bool)
        is_valid[rows + make_offsets(-60, 72)] = False
        valid_indices = np.flatnonzero(is_valid)
        return np.interp(
            np.arange(self.values.shape[1]) + len(WINDOW), valid_indices, residual[valid_indices]
        )

    @cached_property
    def noise(self) -> Floats:
        """The high-frequency RMS of `residual` around each beat, in median beat amplitudes."""
        high_passed = self.residual - ndimage.uniform_filter1d(self.residual, RATE // 5)
        windows = extract_windows(high_passed, self.positions, make_offsets(-500, 500, 2))
        return np.sqrt((windows**2).mean(axis=1))

    @cached_property
    def is_low_noise(self) -> Mask:
        return self.noise < max(0.05, 1.8 * float(np.quantile(self.noise, 0.3)))
