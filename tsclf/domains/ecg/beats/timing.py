"""The prematurity of each beat, relative to the patient's rhythm."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats
from tsclf.domains.ecg.rolling import (
    Mask,
    compute_local_quantile,
    compute_rolling_mean,
    compute_rolling_quantile,
    shift_values,
)

_MAX_SINUS_CHANGE = 0.15
"""The sinus interval rarely changes by more than this fraction between consecutive beats."""


def flag_long_intervals(seconds: Floats) -> Mask:
    """Flag the beats whose RR interval is at least 97% of the local mean."""
    return seconds >= 0.97 * compute_rolling_mean(seconds, 21)


def find_non_premature_beats(seconds: Floats) -> Mask:
    """Flag the beats that are not premature, also in bigeminy or in a long ectopic run."""
    return flag_long_intervals(seconds) & (seconds >= 0.85 * compute_rolling_mean(seconds, 401))


def clamp_smoothly(ratio: Floats) -> Floats:
    """Map `ratio` to [0, 1), so that values beyond the training range have no further effect."""
    return np.tanh(ratio.clip(0) / 0.3)


class BeatTiming:
    """Timing features. Intervals are logarithms, so their differences are log ratios."""

    def __init__(self, seconds: Floats, has_normal_shape: Mask, normal: Mask) -> None:
        self.before = np.log(seconds)
        self.after = shift_values(self.before, -1)
        # A ventricular beat invalidates the intervals before and after it.
        self._conducted = np.where(
            has_normal_shape & np.roll(has_normal_shape, 1), self.before, np.nan
        )
        self._normal = normal
        self._mean = np.log(compute_rolling_mean(seconds, 17))

    def compute_prematurity(self, beat_count: int) -> Floats:
        """Return the log ratio of the nearest `beat_count` normal intervals to each interval."""
        expected = compute_local_quantile(self._conducted, self._normal, beat_count)
        return np.nan_to_num(np.where(np.isnan(expected), self._mean, expected) - self.before)

    def compute_shortening(self) -> Floats:
        return np.nan_to_num(shift_values(self.before) - self.before)

    def compute_pause(self) -> Floats:
        return np.nan_to_num(self.after - self.before)

    def compute_run_score(self) -> Floats:
        """Return the smaller of the abrupt acceleration and deceleration around each beat."""
        jumps = pd.Series(self._conducted).dropna().diff().reindex(range(len(self.before)))
        jumps = jumps.where(jumps.abs() > _MAX_SINUS_CHANGE)
        acceleration, deceleration = -jumps.ffill(limit=100), jumps.shift(-1).bfill(limit=100)
        return np.nan_to_num(np.minimum(acceleration, deceleration)).clip(0)

    def compute_irregularity(self) -> Floats:
        """Return a score that is high only in fibrillation: other rhythms repeat an interval."""
        changes = [abs(self._conducted - shift_values(self._conducted, lag)) for lag in (1, 2, 3)]
        return np.nan_to_num(compute_rolling_quantile(np.fmin.reduce(changes), 41))
