"""The least-squares parabola of a series, over a time axis that is scaled to length 1."""

from collections.abc import Mapping

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats
from tsclf.features.families.views import ColumnWriter
from tsclf.features.feature import Feature
from tsclf.features.kernels.batch import Records, SeriesBatch

TERMS = ("mean", "slope", "curvature", "end")


def compile_polynomial(features: Mapping[int, Feature]) -> ColumnWriter:
    if invalid := [f.params for f in features.values() if f.params.get("term") not in TERMS]:
        raise InputError(f"polynomial needs a term out of {', '.join(TERMS)}; got {invalid[0]}.")
    columns = np.array(list(features))
    term_indices = np.array([TERMS.index(feature.params["term"]) for feature in features.values()])

    def fill(channel: Channel, out: Floats) -> None:
        terms, batch = np.full((len(channel), len(TERMS)), np.nan), SeriesBatch(channel)
        _fit_parabolas(batch.values, batch.series, terms)
        out[:, columns] = terms[:, term_indices]

    return fill


@kernel
def _fit_parabolas(values: Floats, series: Records, terms: Floats) -> None:
    """On an axis centred at 0, the terms 1, t and the centred t^2 are orthogonal."""
    for record in series:
        n = record.stop - record.start
        span = max(n - 1, 1)
        mean_square = (n * n - 1) / (12.0 * span * span)
        linear, square, square_norm = 0.0, 0.0, 0.0
        for i in range(n):
            t, x = (i - (n - 1) / 2) / span, values[record.start + i] - record.mean
            quadratic = t * t - mean_square
            linear += t * x
            square += quadratic * x
            square_norm += quadratic * quadratic
        slope = linear / (n * mean_square) if n > 1 else 0.0
        curvature = square / square_norm if n > 2 else 0.0
        row = terms[record.row]
        row[0], row[1], row[2] = record.mean, slope, curvature
        row[3] = record.mean + slope / 2 + curvature * (0.25 - mean_square)
