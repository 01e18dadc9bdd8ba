"""Cells where tsfresh's own value is rounding noise or depends on the CPU, against exact values."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import entropy

import tsclf
from tsclf.features import Plan, get_preset
from tsclf.io import to_signals

PRESET = get_preset("comprehensive")
WALK = np.random.default_rng(0).integers(-4096, 4097, 200).cumsum() / 4096


def compute_features(samples, *calculators):
    settings = {name: PRESET[name] for name in calculators}
    return Plan.build({"value": settings}).compute(to_signals([samples]))[0]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected, float), rtol=1e-6, atol=1e-9)


def solve_least_squares_exactly(rows, targets):
    """Gauss-Jordan elimination on the normal equations, in fractions."""
    design = np.array([[Fraction(cell) for cell in row] for row in rows])
    system = design.T @ np.column_stack([design, [Fraction(target) for target in targets]])
    for pivot in range(len(system)):
        system[pivot] /= system[pivot, pivot]
        for other in set(range(len(system))) - {pivot}:
            system[other] -= system[other, pivot] * system[pivot]
    return system[:, -1]


@pytest.mark.parametrize("seed", range(5))
def test_permutation_entropy_breaks_ties_by_position(seed):
    samples = np.append(np.random.default_rng(seed).integers(0, 4, 120), np.zeros(40))
    expected = []
    for size in range(3, 8):
        windows = np.lib.stride_tricks.sliding_window_view(samples, size)
        patterns = Counter(map(tuple, np.argsort(windows, kind="stable")))
        expected.append(entropy(list(patterns.values())))
    assert_close(compute_features(samples, "permutation_entropy"), expected)


@pytest.mark.parametrize("offset", [1e3, 1e6])
def test_ar_coefficients_are_exact_with_large_offset(offset):
    samples = WALK + offset
    rows = [[1, *samples[t - 10 : t][::-1]] for t in range(10, len(samples))]
    assert_close(
        compute_features(samples, "ar_coefficient"), solve_least_squares_exactly(rows, samples[10:])
    )


@pytest.mark.parametrize("offset", [1e6, 1e9])
def test_dickey_fuller_is_invariant_to_offset(extract_with_tsfresh, offset):
    name = "augmented_dickey_fuller"
    settings = {name: PRESET[name]}
    assert_close(
        tsclf.extract_features([WALK + offset], settings), extract_with_tsfresh([WALK], settings)
    )


def test_dickey_fuller_statistic_of_perfect_fit_is_infinite():
    assert compute_features(np.tile([0.0, 1.0], 30), "augmented_dickey_fuller").tolist() == [
        -np.inf,
        0,
        0,
    ]


def test_langevin_drift_is_exact_with_large_offset():
    samples = WALK + 1e3
    levels, steps = samples[:-1], np.diff(samples)
    bins = np.searchsorted(np.quantile(levels, np.linspace(0, 1, 31))[1:], levels)
    means = [
        [sum(map(Fraction, column[bins == k])) / int(np.sum(bins == k)) for k in np.unique(bins)]
        for column in (levels, steps)
    ]
    drift = solve_least_squares_exactly(
        [[level**p for p in (3, 2, 1, 0)] for level in means[0]], means[1]
    )
    assert_close(compute_features(samples, "friedrich_coefficients"), drift)
    [root] = compute_features(samples, "max_langevin_fixed_point")
    centred = solve_least_squares_exactly(
        [[(level - 1000) ** p for p in (3, 2, 1, 0)] for level in means[0]], means[1]
    )
    assert_close(root, 1000 + np.roots(centred.astype(float)).real.max())


def compute_exact_responses(samples, wavelet, widths):
    """SciPy's wavelet transform, with sums that do not depend on the order of their terms."""
    rows = []
    for width in widths:
        taps = wavelet(min(10 * width, len(samples)), width)
        padded = np.pad(samples, (len(taps) // 2, (len(taps) - 1) // 2))
        windows = np.lib.stride_tricks.sliding_window_view(padded, len(taps))
        rows.append([math.fsum(window * taps) for window in windows])
    return np.array(rows)


@pytest.mark.parametrize("seed", range(6))
def test_equal_wavelet_responses_are_not_peaks(extract_with_tsfresh, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    spikes = -0.37 + rng.uniform(1, 4, 300) * (rng.random(300) < 0.03 * seed)
    monkeypatch.setattr("scipy.signal._peak_finding._cwt", compute_exact_responses)
    name = "number_cwt_peaks"
    assert_close(
        compute_features(spikes, name), extract_with_tsfresh([spikes], {name: PRESET[name]}).iloc[0]
    )


@pytest.mark.parametrize("length", [5, 7, 30])
def test_skewness_and_kurtosis_of_a_constant_are_zero_despite_rounding(length):
    assert compute_features(np.full(length, 0.1), "skewness", "kurtosis").tolist() == [0, 0]


def test_a_line_through_two_points_is_exact():
    assert compute_features([1.0, 3.0], "linear_trend").tolist() == [0, 1, 1, 2, 0]
    assert compute_features([1.0, 1.0], "linear_trend")[[0, 4]].tolist() == [1, 0]


def test_samples_on_a_line_have_no_standard_error():
    assert_close(compute_features(0.3 + 0.7 * np.arange(9), "linear_trend"), [0, 1, 0.3, 0.7, 0])


def test_partial_autocorrelation_at_lag_0_is_1_without_other_lags():
    result = tsclf.extract_features([WALK], {"partial_autocorrelation": [{"lag": 0}]})
    assert result.iat[0, 0] == compute_features(WALK, "partial_autocorrelation")[0] == 1
