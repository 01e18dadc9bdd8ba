"""The drift of a Langevin model: a polynomial from a sample's value to the mean next difference."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import KernelFamily, build_integer_parameter
from tsclf.features.kernels.least_squares import BLOCK_ROWS, drop_dependent, solve, update_triangle
from tsclf.features.kernels.sums import compute_quantile, sum_pairwise


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    for degree, bins in jobs[jobs["is_group_start"]][["m", "r"]].tolist():
        triangles = np.zeros((len(batch), degree + 2, degree + 2))
        scales, point_counts = np.empty((len(batch), degree + 1)), np.zeros(len(batch))
        _regress(batch.values, batch.order, batch.series, bins, triangles, scales, point_counts)
        fitted = point_counts.nonzero()[0]
        if not len(fitted):
            continue
        cutoffs = point_counts[fitted] * np.finfo(np.float64).eps
        with np.errstate(all="ignore"):
            drift = (solve(triangles[fitted], cutoffs) / scales[fitted])[:, ::-1]
        rows = batch.series["row"][fitted]
        for m, r, op, coeff, column in jobs[["m", "r", "op", "coeff", "column"]].tolist():
            if (m, r) == (degree, bins) and coeff <= degree:
                is_root = op == FAMILY.ops.max_langevin_fixed_point
                out[rows, column] = _find_max_root(drift) if is_root else drift[:, coeff]


_MODEL_PARAMETERS = {"m": build_integer_parameter(1, 64), "r": build_integer_parameter(1)}
FAMILY = KernelFamily(
    _run_jobs,
    {
        "friedrich_coefficients": _MODEL_PARAMETERS | {"coeff": build_integer_parameter(0)},
        "max_langevin_fixed_point": _MODEL_PARAMETERS,
    },
    shared=("m", "r"),
)


def _find_max_root(polynomials: Floats) -> Floats:
    """Return the maximum real part of the eigenvalues of each companion matrix."""
    count, degree = len(polynomials), polynomials.shape[1] - 1
    companions = np.tile(np.eye(degree, k=-1), (count, 1, 1))
    with np.errstate(all="ignore"):
        companions[:, 0] = -polynomials[:, 1:] / polynomials[:, :1]
    is_finite = np.isfinite(companions[:, 0]).all(axis=1)
    roots = np.full(count, np.nan)
    roots[is_finite] = np.linalg.eigvals(companions[is_finite]).real.max(axis=1)
    return roots


@kernel
def _regress(
    values: Floats,
    orders: Indices,
    series: Records,
    bins: int,
    triangles: Floats,
    scales: Floats,
    point_counts: Floats,
) -> None:
    """Columns: the powers of the level, scaled to unit norm, and then the difference."""
    columns = triangles.shape[1]
    block, work = np.empty((columns, BLOCK_ROWS)), np.empty((2, series[-1].stop - series[-1].start))
    for s in range(len(series)):
        record, triangle = series[s], triangles[s]
        x, order = values[record.start : record.stop], orders[record.start : record.stop]
        levels, differences, count = work[0, : len(x) - 1], work[1], 0
        for position in order:
            if position < len(levels):
                levels[count], differences[count] = x[position], x[position + 1] - x[position]
                count += 1
        count = _aggregate_quantile_bins(levels, differences, bins) if count else 0
        if count == 0:
            continue
        for start in range(0, count, BLOCK_ROWS):
            rows = min(BLOCK_ROWS, count - start)
            for i in range(rows):
                block[0, i], block[columns - 1, i] = 1.0, differences[start + i]
                for j in range(1, columns - 1):
                    block[j, i] = block[j - 1, i] * (levels[start + i] - record.mean)
            update_triangle(triangle, block, columns, rows)
        drop_dependent(triangle, block, columns)
        _shift_polynomial_basis(triangle, record.mean, scales[s])
        point_counts[s] = count


@inner
def _aggregate_quantile_bins(levels: Floats, differences: Floats, bins: int) -> int:
    """Replace the sorted pairs by each non-empty bin's means. Return 0 if two edges are equal."""
    edges = np.empty(bins + 1)
    for k in range(bins + 1):
        q = k * (1 / bins) if k < bins else 1.0
        # pandas rounds a quantile up where it is not exactly representable.
        edges[k] = compute_quantile(levels, q if bins * q == k else np.nextafter(q, 1.0))
        if k and bins > 1 and edges[k] == edges[k - 1]:
            return 0
    count = start = 0
    for k in range(bins):
        stop = start
        while stop < len(levels) and levels[stop] <= edges[k + 1]:
            stop += 1
        if stop > start:
            levels[count] = sum_pairwise(levels[start:stop]) / (stop - start)
            differences[count] = sum_pairwise(differences[start:stop]) / (stop - start)
            count, start = count + 1, stop
    return count


@inner
def _shift_polynomial_basis(triangle: Floats, mean: float, scales: Floats) -> None:
    """Convert the well-conditioned powers of (level - mean) to scaled powers of the level."""
    size = len(scales)
    for first in range(1, size):
        for j in range(size - 1, first - 1, -1):
            for i in range(j):
                triangle[i, j] += mean * triangle[i, j - 1]
    for j in range(size):
        squares = 0.0
        for i in range(j + 1):
            squares += triangle[i, j] * triangle[i, j]
        scales[j] = np.sqrt(squares)
        for i in range(j + 1):
            triangle[i, j] /= scales[j]
