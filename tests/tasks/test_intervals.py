import numpy as np
import pytest

from tsclf import InputError
from tsclf.tasks.regression.intervals import ConformalIntervals

FREE = (None, None)


def compute_coverage(intervals, predicted, truth, level):
    lower, upper = intervals.compute_bounds(predicted, level)
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.mark.parametrize("groups", [5, 12, 60])
@pytest.mark.parametrize("shared", [0, 0.5, 1])
def test_intervals_cover_new_groups_at_any_intraclass_correlation(groups, shared):
    rng, units, covered = np.random.default_rng(0), np.arange(groups).repeat(20), []
    for _ in range(200):
        errors = rng.normal(rng.normal(0, shared**0.5, groups)[units], (1 - shared) ** 0.5)
        intervals = ConformalIntervals.fit(np.zeros(len(units)), errors, units, FREE)
        covered.append(compute_coverage(intervals, np.zeros(500), rng.normal(size=500), 0.9))
    assert 0.87 <= np.mean(covered) <= 0.95


@pytest.mark.parametrize("level", [0.5, 0.8, 0.99])
def test_interval_width_follows_the_residual_scale(level):
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 10, 20_000)
    intervals = ConformalIntervals.fit(predicted, rng.normal(predicted, predicted), None, FREE)
    for size in (2.0, 9.0):
        actual = compute_coverage(
            intervals, np.full(9000, size), rng.normal(size, size, 9000), level
        )
        assert actual == pytest.approx(level, abs=0.03)


def test_bounds_are_clipped_and_level_is_validated():
    intervals = ConformalIntervals.fit(np.zeros(20), np.linspace(-5, 5, 20), None, (0.0, 6.0))
    assert np.ravel(intervals.compute_bounds(np.array([3.0]), 0.999)).tolist() == [0, 6]
    with pytest.raises(InputError, match="between 0 and 1"):
        intervals.compute_bounds(np.zeros(1), 90)
