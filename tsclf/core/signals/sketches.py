"""Random projections of each series, whose distances estimate those between the series.

Model files hold hashes of these sketches, so their definition must not change.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.jit import kernel
from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Floats, Indices

SKETCH_SIZE = 8

_PERIOD = 1_021
_CHANNEL_STRIDE = 389
_MIN_TURNING_POINTS = 8
_UNIFORM = pd.util.hash_array(np.arange(1, _PERIOD * SKETCH_SIZE + 1)) / 2.0**63 - 1
_PROJECTION = _UNIFORM.reshape(_PERIOD, SKETCH_SIZE) * np.sqrt(3 / SKETCH_SIZE)


def compute_sketches(signals: Signals) -> NDArray[np.float32]:
    """Return one row per series. A distance of 0.01 is 1% of the series' standard deviation.

    A noisy series is standardized, so a copy in another unit has the same sketch. Smooth series
    can share a shape without being copies, so their mean and scale are part of the sketch.
    """
    sketches = np.zeros((len(signals), SKETCH_SIZE))
    for index, (_, channel) in enumerate(sorted(signals.channels.items())):
        projection = np.roll(_PROJECTION, index * _CHANNEL_STRIDE, axis=0)
        _add_sketches(channel.values, channel.starts, channel.stops, projection, sketches)
    return (sketches / np.sqrt(max(len(signals.channels), 1))).astype(np.float32)


@kernel(reorder=True)
def _add_sketches(
    values: Floats, starts: Indices, stops: Indices, projection: Floats, sketches: Floats
) -> None:
    total = np.empty(SKETCH_SIZE)
    for row in range(len(starts)):
        samples = values[starts[row] : stops[row]]
        count, mean = 0, 0.0
        for i in range(len(samples)):
            is_finite = abs(samples[i]) < np.inf
            count += is_finite
            mean += samples[i] if is_finite else 0.0
        mean /= max(count, 1)
        change_count, turning_point_count = 0, 0
        for i in range(len(samples) - 2):
            before, after = samples[i + 1] - samples[i], samples[i + 2] - samples[i + 1]
            change_count += before != 0
            turning_point_count += before * after < 0

        total[:] = 0
        squares = 0.0
        for first in range(0, len(samples), _PERIOD):
            for i in range(min(_PERIOD, len(samples) - first)):
                deviation = samples[first + i] - mean
                deviation = deviation if abs(deviation) < np.inf else 0.0
                squares += deviation * deviation
                for k in range(SKETCH_SIZE):
                    total[k] += deviation * projection[i, k]
        scale = np.sqrt(squares / max(count, 1))
        is_constant = not scale > 1e-12 * abs(mean)
        is_noisy = turning_point_count >= max(_MIN_TURNING_POINTS, change_count // 10)
        for k in range(SKETCH_SIZE):
            if is_constant:
                sketches[row, k] += np.arcsinh(mean) * projection[-1, k]
                continue
            sketches[row, k] += total[k] / np.sqrt(squares)
            if not is_noisy:
                sketches[row, k] += np.arcsinh(mean / scale) * projection[-1, k]
                sketches[row, k] += np.log(scale) * projection[-2, k]
