"""An ECG segment, normalized in sampling rate, gain and polarity."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import ndimage, signal

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg.rolling import Mask, compute_rolling_quantile, compute_row_medians

RATE = 250
BLOCK_LENGTH = 2 * RATE
"""The block length in samples. It contains a beat at any heart rate above 30 bpm."""

EPSILON = 1e-9

_BATCH_SAMPLES = 500_000


def make_offsets(first_ms: int, last_ms: int, step: int = 1) -> Indices:
    """Return the sample offsets from `first_ms` to `last_ms` after a beat."""
    return np.arange(first_ms * RATE // 1000, last_ms * RATE // 1000 + 1, step)


def extract_windows(values: np.ndarray, beats: Indices, offsets: Indices) -> np.ndarray:
    """Return windows of shape (beat, lead, sample), or (beat, sample), with edge padding."""
    return np.moveaxis(values.take(beats[:, None] + offsets, axis=-1, mode="clip"), -2, 0)


@dataclass(frozen=True, eq=False)
class Trace:
    """Arrays are (lead, sample) at `RATE`. The median beat is positive, with amplitude 1."""

    values: Floats
    missing: Mask
    flat: Mask
    scales: Floats
    """What each lead was divided by. It is negative if the lead was inverted."""
    unfiltered: Floats
    """The resampled signal, with the unit and the sign of the record."""
    stride: float
    """The number of record samples per trace sample."""

    @classmethod
    def from_samples(cls, samples: Floats, rate: float) -> Self:
        """Normalize `samples` of shape (lead, sample), in any unit and with NaN if missing."""
        ratio = Fraction(RATE / rate).limit_denominator(1000)
        # Batches of leads limit the memory of the intermediate arrays.
        batches = np.array_split(samples, min(len(samples), 1 + samples.size // _BATCH_SAMPLES))
        fields = zip(*(_normalize_leads(batch, rate, ratio) for batch in batches), strict=True)
        values, missing, flat, scales, unfiltered = map(np.concatenate, fields)
        return cls(values, missing, flat, scales, unfiltered, float(1 / ratio))

    def take_leads(self, indices: Indices) -> Self:
        names = ("values", "missing", "flat", "scales", "unfiltered")
        return replace(self, **{name: getattr(self, name)[indices] for name in names})

    def orient_leads(self, beats: Indices) -> Self:
        """Invert the leads in which the median of `beats` points down.

        The initial polarity follows the largest peaks, which may be those of ventricular beats.
        """
        windows = extract_windows(self.values, beats, make_offsets(-100, 100))
        median_beat = np.median(windows, axis=0)
        signs = np.copysign(1, median_beat.max(axis=1) + median_beat.min(axis=1))
        if (signs > 0).all():
            return self
        return replace(self, values=self.values * signs[:, None], scales=self.scales * signs)

    @property
    def length(self) -> int:
        return self.values.shape[1]

    def compute_intervals(self, beats: Indices) -> Floats:
        """Return RR intervals in seconds: NaN for the first beat and after a loss of all leads."""
        seconds = (np.diff(beats, prepend=np.nan) / RATE).clip(0.1, 3)
        lost = self.lost.all(axis=0).cumsum().take(beats, mode="clip")
        return np.where(np.diff(lost, prepend=0) > 0, np.nan, seconds)

    @cached_property
    def lost(self) -> Mask:
        return self.missing | self.flat

    @cached_property
    def envelope(self) -> Floats:
        """The RMS amplitude in the frequency band of the QRS complex."""
        power = ndimage.uniform_filter1d(filter_band(self.values, 5, 20) ** 2, RATE // 10)
        return np.sqrt(power.clip(0)) * ~self.lost

    @cached_property
    def lead_weights(self) -> Floats:
        """The weight of each lead at each sample, which grows with its signal-to-noise ratio."""
        background = self._smooth_blocks(np.median(_split_blocks(self.envelope), axis=-1), 5)
        weights = np.where(self.lost, EPSILON, 1 / (background / self.beat_strength + 0.02))
        return weights / weights.sum(axis=0)

    @cached_property
    def beat_strength(self) -> Floats:
        """The median peak of `envelope` over the surrounding minute."""
        return self._smooth_blocks(_split_blocks(self.envelope).max(axis=-1), 31) + EPSILON

    def _smooth_blocks(self, values: Floats, width: int) -> Floats:
        """Return the rolling median of per-block `values`, repeated for each sample."""
        valid_values = np.where(_split_blocks(self.lost).mean(axis=-1) > 0.5, np.nan, values)
        medians = np.nan_to_num(compute_rolling_quantile(valid_values.T, width).T, nan=1.0)
        return medians.repeat(BLOCK_LENGTH, axis=1)[:, : self.values.shape[1]]


def filter_band(values: Floats, *cutoff_frequencies: float) -> Floats:
    """Apply a zero-phase low-pass or band-pass filter to the last axis.

    It equals `sosfiltfilt`, which spends most of its time on the initial state of a short signal.
    """
    sections, unit_state = _design_butterworth_filter(*cutoff_frequencies)
    width = RATE // 2
    before, after = values[..., width:0:-1], values[..., -2 : -width - 2 : -1]
    values = np.concatenate([before, values, after], axis=-1)
    for _ in range(2):
        state = np.moveaxis(np.multiply.outer(values[..., 0], unit_state), -2, 0)
        values = signal.sosfilt(sections, values, zi=state)[0][..., ::-1]
    return values[..., width:-width]


@cache
def make_butterworth_filter(*cutoff_frequencies: float) -> Floats:
    """Return a low-pass or band-pass filter. Cached, because design is slower than filtering."""
    if len(cutoff_frequencies) == 1:
        return signal.butter(2, cutoff_frequencies[0], fs=RATE, output="sos")
    return signal.butter(2, cutoff_frequencies, "bandpass", fs=RATE, output="sos")


@cache
def _design_butterworth_filter(*cutoff_frequencies: float) -> tuple[Floats, Floats]:
    sections = make_butterworth_filter(*cutoff_frequencies)
    return sections, signal.sosfilt_zi(sections)


@cache
def _design_resampling_filter(factor: int) -> Floats:
    """Return the default filter of `resample_poly`."""
    return signal.firwin(20 * factor + 1, 1 / max(factor, 2), window=("kaiser", 5.0))


def _normalize_leads(samples: Floats, rate: float, ratio: Fraction) -> tuple[np.ndarray, ...]:
    """Return the array fields of a `Trace`."""
    missing = ~np.isfinite(samples)
    flat = _remove_short_runs(
        np.diff(np.where(missing, np.nan, samples), prepend=np.nan) == 0, rate
    )
    up, down = ratio.as_integer_ratio()
    filled = np.array(list(map(_interpolate_gaps, samples, missing | flat, strict=True)))
    filled -= np.median(filled[:, ::16], axis=1, keepdims=True)
    window = _design_resampling_filter(max(up, down))
    unfiltered = signal.resample_poly(filled, up, down, axis=1, window=window, padtype="edge")
    values = filter_band(unfiltered, 0.6, 30)
    nearest = (np.arange(values.shape[1]) / float(ratio)).astype(np.int64)
    # Gaps under 20 ms are interpolated and do not count as missing.
    missing = _remove_short_runs(missing, 0.02 * rate).take(nearest, axis=1, mode="clip")
    flat = flat.take(nearest, axis=1, mode="clip")
    scales = _estimate_amplitudes(values, missing | flat)
    return values / scales[:, None], missing, flat, scales, unfiltered


def _split_blocks(values: np.ndarray) -> np.ndarray:
    if extra_count := -values.shape[-1] % BLOCK_LENGTH:
        values = np.pad(values, [(0, 0), (0, extra_count)], mode="symmetric")
    return values.reshape(len(values), -1, BLOCK_LENGTH)


def _remove_short_runs(mask: Mask, min_length: float) -> Mask:
    """Return `mask` without the runs shorter than `min_length` samples."""
    width = int(min_length) | 1
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(mask, width), width)


def _interpolate_gaps(samples: Floats, lost: Mask) -> Floats:
    """Interpolate the `lost` samples linearly, so that no step makes the filters ring."""
    if not lost.any():
        return samples
    if lost.all():
        return np.zeros(len(samples))
    valid_indices, filled = np.flatnonzero(~lost), samples.copy()
    filled[lost] = np.interp(np.flatnonzero(lost), valid_indices, samples[valid_indices])
    return filled


def _estimate_amplitudes(values: Floats, lost: Mask) -> Floats:
    """Return each lead's median range in a block, which is negative if its peaks point down."""
    blocks, is_lost = _split_blocks(values), _split_blocks(lost).mean(axis=-1) >= 0.5
    highs, lows = np.where(is_lost, np.nan, blocks.max(axis=-1)), blocks.min(axis=-1)
    ranges, centers = (compute_row_medians(each) for each in (highs - lows, highs + lows))
    return np.copysign(np.where(ranges > 0, ranges, 1.0), np.nan_to_num(centers))
