"""Every kernel against tsfresh. test_exact.py covers the cases that are excluded here."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsclf
from tsclf.features import Plan, get_preset

TIES = ["permutation_entropy"]
FITS = ["ar_coefficient", "augmented_dickey_fuller"]
DRIFT = ["friedrich_coefficients", "max_langevin_fixed_point"]
PLATEAUS = ["number_cwt_peaks"]

KINDS = {
    "noise": (lambda rng, n: rng.normal(size=n), []),
    "walk": (lambda rng, n: rng.normal(size=n).cumsum(), []),
    "tiny": (lambda rng, n: rng.normal(size=n) * 1e-9, []),
    "zero-padded": (lambda rng, n: rng.random(n) * (np.arange(n) < 0.7 * n), TIES),
    "tied": (lambda rng, n: rng.normal(size=n).round(1), TIES),
    "integer": (lambda rng, n: rng.integers(-500, 500, n).astype(np.int16), TIES),
    "constant": (lambda rng, n: np.full(n, float(rng.integers(-3, 4))), TIES + PLATEAUS),
    "offset": (lambda rng, n: rng.normal(size=n) + 1e3, DRIFT),
    "large offset": (lambda rng, n: rng.normal(size=n) + 1e6, DRIFT + FITS),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_short_length(assert_parity, kind):
    make_series, excluded = KINDS[kind]
    rng = np.random.default_rng(1)
    assert_parity(
        [make_series(rng, n) for n in (*range(1, 13), 20, 21, 22, 31, 51)], excluded=excluded
    )


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(st.integers(0, 2**32 - 1))
def test_random_series(assert_parity, kind, seed):
    make_series, excluded = KINDS[kind]
    rng = np.random.default_rng(seed)
    assert_parity([make_series(rng, int(np.exp(rng.uniform(2.5, 6.5))))], excluded=excluded)


@pytest.mark.parametrize("kind", ["walk", "tied"])
def test_long_series(assert_parity, kind):
    make_series, excluded = KINDS[kind]
    assert_parity([make_series(np.random.default_rng(2), 2000)], excluded=excluded)


def test_real_beats(assert_parity, real_data):
    assert_parity(list(tsclf.read(real_data / "tianchi/train.csv")[:20]), excluded=TIES)


def test_the_ucr_sets(assert_parity, real_data):
    for path in sorted(real_data.glob("ucr/*/*_TRAIN.tsv")):
        series = list(tsclf.read(path)[:2])
        is_flat = any(np.mean(np.diff(samples) == 0) > 0.5 for samples in series)
        assert_parity(series, excluded=TIES + PLATEAUS * is_flat)


def zip_parameters(**choices):
    return [
        dict(zip(choices, values, strict=True)) for values in zip(*choices.values(), strict=True)
    ]


OTHER_PARAMETERS = {
    "time_reversal_asymmetry_statistic": zip_parameters(lag=[7, 80]),
    "c3": zip_parameters(lag=[5, 80]),
    "symmetry_looking": zip_parameters(r=[0.013]),
    "large_standard_deviation": zip_parameters(r=[0.21]),
    "quantile": zip_parameters(q=[0, 0.37, 1]),
    "autocorrelation": zip_parameters(lag=[33, 500]),
    "agg_autocorrelation": zip_parameters(f_agg=["std", "median"], maxlag=[7, 300]),
    "partial_autocorrelation": zip_parameters(lag=[3, 25]),
    "number_cwt_peaks": zip_parameters(n=[2, 9]),
    "number_peaks": zip_parameters(n=[2, 17]),
    "binned_entropy": zip_parameters(max_bins=[1, 33]),
    "index_mass_quantile": zip_parameters(q=[0.05, 0.5]),
    "cwt_coefficients": zip_parameters(widths=[(1, 3, 7)] * 2, coeff=[40, 500], w=[3, 7]),
    "spkt_welch_density": zip_parameters(coeff=[0, 31, 500]),
    "ar_coefficient": zip_parameters(coeff=[0, 3, 14], k=[3, 3, 14]),
    "change_quantiles": zip_parameters(
        ql=[0.1, 0.35], qh=[0.9, 0.5], isabs=[True, False], f_agg=["median", "std"]
    ),
    "fft_coefficient": zip_parameters(attr=["abs", "real"], coeff=[120, 41]),
    "value_count": zip_parameters(value=[0.5]),
    "range_count": zip_parameters(min=[-0.3], max=[2.5]),
    "approximate_entropy": zip_parameters(m=[1, 3, 5], r=[0.2, 0.45, 1.5]),
    "friedrich_coefficients": zip_parameters(coeff=[0, 2], m=[2, 2], r=[11, 11]),
    "max_langevin_fixed_point": zip_parameters(m=[1, 4], r=[8, 20]),
    "agg_linear_trend": zip_parameters(
        attr=["slope", "pvalue"], chunk_len=[3, 17], f_agg=["std", "min"]
    ),
    "augmented_dickey_fuller": zip_parameters(
        attr=["teststat", "usedlag", "pvalue"], autolag=["BIC", "t-stat", None]
    ),
    "number_crossing_m": zip_parameters(m=[0.4]),
    "energy_ratio_by_chunks": zip_parameters(num_segments=[3, 7], segment_focus=[2, 0]),
    "ratio_beyond_r_sigma": zip_parameters(r=[0.1]),
    "count_above": zip_parameters(t=[1.5]),
    "count_below": zip_parameters(t=[-0.2]),
    "lempel_ziv_complexity": zip_parameters(bins=[7]),
    "fourier_entropy": zip_parameters(bins=[7]),
    "permutation_entropy": zip_parameters(tau=[3, 1], dimension=[4, 9]),
    "query_similarity_count": zip_parameters(query=[[0.0, 1.0, 3.0, 2.0]], threshold=[1.0]),
    "mean_n_absolute_max": zip_parameters(number_of_maxima=[1, 60]),
}


def test_non_preset_parameters_are_compiled(assert_parity):
    assert not Plan.build({"value": OTHER_PARAMETERS}).holds_gil
    rng = np.random.default_rng(3)
    assert_parity([rng.normal(size=n).cumsum() for n in (45, 150, 301)], OTHER_PARAMETERS)


def test_every_preset_calculator_has_a_kernel():
    assert not Plan.build({"value": get_preset("comprehensive")}, timewise=True).holds_gil
