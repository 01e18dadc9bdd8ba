import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from tsclf.metrics.bounds import Tally


@given(st.integers(1, 300), st.floats(0, 1), st.booleans())
def test_independent_series_get_the_clopper_pearson_interval(trials, rate, has_clusters):
    is_success = np.arange(trials) < round(rate * trials)
    tally = Tally.from_masks(
        is_success, np.ones(trials, bool), np.arange(trials) if has_clusters else None
    )
    assert tally.compute_interval(0.9) == pytest.approx(
        binomtest(int(is_success.sum()), trials).proportion_ci(0.9)
    )


def test_copies_within_a_cluster_add_no_evidence():
    is_success = np.arange(30) < 27
    once = Tally.from_masks(is_success, np.ones(30, bool), None)
    copied = Tally.from_masks(is_success.repeat(50), np.ones(1500, bool), np.arange(30).repeat(50))
    assert copied.compute_lower_bound(0.9) == pytest.approx(once.compute_lower_bound(0.9))
    assert (
        copied.compute_interval(0.9)[0]
        <= once.compute_interval(0.9)[0]
        < copied.compute_interval(0.9)[0] + 0.02
    )


def test_interval_of_few_groups_has_nominal_coverage():
    rng, clusters, is_trial = (
        np.random.default_rng(0),
        np.arange(8).repeat(400),
        np.ones(3200, bool),
    )
    draws = (rng.random(3200) < rng.uniform(0.84, 0.95, 8)[clusters] for _ in range(300))
    low, high = np.transpose(
        [
            Tally.from_masks(is_success, is_trial, clusters).compute_interval(0.95)
            for is_success in draws
        ]
    )
    assert 0.84 < np.median(low) < np.median(high) < 0.95
    assert np.mean((low <= 0.895) & (high >= 0.895)) > 0.92


def test_accumulated_tally_matches_tally_of_each_prefix():
    rng = np.random.default_rng(0)
    is_success, clusters, stops = (
        rng.random(90) < 0.7,
        rng.integers(6, size=90),
        np.array([0, 1, 40, 90]),
    )
    running = Tally.accumulate(is_success, np.ones(90, bool), clusters, stops)
    expected = [
        Tally.from_masks(is_success, np.arange(90) < stop, clusters).compute_lower_bound(0.9)
        for stop in stops
    ]
    np.testing.assert_allclose(running.compute_lower_bound(0.9), expected)


@pytest.mark.parametrize("groups", [8, 30])
def test_lower_bound_holds_when_errors_concentrate_in_few_groups(groups):
    rng = np.random.default_rng(0)
    clusters, truth = np.arange(groups).repeat(50), 0.1 * 0.4 + 0.9 * 0.99
    is_covered = []
    for _ in range(300):
        rates = np.where(rng.random(groups) < 0.1, 0.4, 0.99)
        is_success = rng.random(len(clusters)) < rates[clusters]
        is_covered.append(
            Tally.from_masks(is_success, np.ones_like(is_success), clusters).compute_lower_bound(
                0.9
            )
            <= truth
        )
    assert np.mean(is_covered) >= 0.9
