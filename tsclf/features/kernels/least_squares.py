"""Least squares by Householder reflections, a block of rows at a time.

A problem is kept as the triangle R of its QR factorisation, with the target as the last column.
That never squares the condition number, needs no memory for long series, and serves every model
made of the first few columns: its residual is the rest of the last column.
"""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats

BLOCK_ROWS = 256
"""Observations per block. A block is transposed: each of its rows is a column of the problem."""

_LANES = 16
_DEPENDENCE_TOLERANCE = 1e-13  # relative to the column's norm


@inner(reorder=True)
def update_triangle(triangle: Floats, block: Floats, columns: int, rows: int) -> None:
    """Add `rows` observations of the first `columns` to the problem. `block` is overwritten."""
    padded = min((rows + _LANES - 1) // _LANES * _LANES, BLOCK_ROWS)  # avoids a scalar loop
    for j in range(columns):
        for i in range(rows, padded):
            block[j, i] = 0.0
    for j in range(columns):
        pivot = block[j]
        squares = 0.0
        for i in range(padded):
            squares += pivot[i] * pivot[i]
        if squares == 0:
            continue
        old_diagonal = triangle[j, j]
        new_diagonal = -np.copysign(np.sqrt(old_diagonal * old_diagonal + squares), old_diagonal)
        head, triangle[j, j] = old_diagonal - new_diagonal, new_diagonal
        scale = 1 / (new_diagonal * head)
        for k in range(j + 1, columns):
            other = block[k]
            product = 0.0
            for i in range(padded):
                product += pivot[i] * other[i]
            weight = (product + head * triangle[j, k]) * scale
            triangle[j, k] += weight * head
            for i in range(padded):
                other[i] += weight * pivot[i]


@inner
def drop_dependent(triangle: Floats, block: Floats, columns: int) -> None:
    """Zero the row of each linearly dependent column, and merge its contents into later rows."""
    for j in range(columns):
        squares = 0.0
        for i in range(j + 1):
            squares += triangle[i, j] * triangle[i, j]
        if abs(triangle[j, j]) <= _DEPENDENCE_TOLERANCE * np.sqrt(squares):
            for k in range(columns):
                block[k, 0] = triangle[j, k] if k > j else 0.0
                triangle[j, k] = 0.0
            update_triangle(triangle, block, columns, 1)


def solve(triangles: Floats, cutoffs: Floats) -> Floats:
    """Return the minimum-norm solution of each problem.

    As in tsfresh's libraries, singular values below `cutoffs` times the largest count as 0.
    """
    solutions = np.empty((len(triangles), triangles.shape[1] - 1))
    is_singular = np.empty(len(triangles), np.bool_)
    if _solve_triangular(triangles, cutoffs, solutions, is_singular):
        singular = triangles[is_singular]
        inverses = np.linalg.pinv(singular[:, :-1, :-1], cutoffs[is_singular])
        solutions[is_singular] = (inverses * singular[:, None, :-1, -1]).sum(axis=2)
    return solutions


@inner
def solve_inverse_row(triangle: Floats, size: int, j: int, row: Floats) -> tuple[float, float]:
    """Return coefficient `j` of the model with `size` columns, and its variance for unit noise."""
    coefficient = squares = 0.0
    for k in range(j, size):
        remainder = 1.0 if k == j else 0.0
        for i in range(j, k):
            remainder -= row[i] * triangle[i, k]
        row[k] = remainder / triangle[k, k] if triangle[k, k] or k == j else 0.0
        coefficient += row[k] * triangle[k, size]
        squares += row[k] * row[k]
    return coefficient, squares


@kernel
def _solve_triangular(
    triangles: Floats, cutoffs: Floats, solutions: Floats, is_singular: Floats
) -> int:
    size, count = solutions.shape[1], 0
    row = np.empty(size)
    for s in range(len(triangles)):
        triangle, norm, inverse_norm = triangles[s], 0.0, 0.0
        for j in range(size):
            solutions[s, j], squares = solve_inverse_row(triangle, size, j, row)
            inverse_norm += squares
            for k in range(j, size):
                norm += triangle[j, k] * triangle[j, k]
        is_singular[s] = norm < np.inf and not np.sqrt(norm * inverse_norm) * cutoffs[s] < 1
        count += is_singular[s]
    return count
