"""tsfresh's three presets, duplicated here because importing tsfresh takes seconds."""

from itertools import product
from typing import Any

from tsclf.core.errors import InputError, format_suggestion

PRESETS = ("comprehensive", "efficient", "minimal")

_PARAMETERLESS = """
    variance_larger_than_standard_deviation has_duplicate_max has_duplicate_min has_duplicate
    sum_values abs_energy mean_abs_change mean_change mean_second_derivative_central median mean
    length standard_deviation variation_coefficient variance skewness kurtosis root_mean_square
    absolute_sum_of_changes longest_strike_below_mean longest_strike_above_mean count_above_mean
    count_below_mean last_location_of_maximum first_location_of_maximum last_location_of_minimum
    first_location_of_minimum percentage_of_reoccurring_values_to_all_values
    percentage_of_reoccurring_datapoints_to_all_datapoints sum_of_reoccurring_values
    sum_of_reoccurring_data_points ratio_value_number_to_time_series_length sample_entropy maximum
    absolute_maximum minimum benford_correlation
"""
_MINIMAL = """
    sum_values median mean length standard_deviation variance root_mean_square maximum
    absolute_maximum minimum
"""


def get_preset(name: str) -> dict[str, list[dict[str, Any]] | None]:
    """Return a new settings dictionary, `{calculator: None | [parameters, ...]}`."""
    if name not in PRESETS:
        raise InputError(f"There is no feature preset {name!r}. {format_suggestion(name, PRESETS)}")
    if name == "minimal":
        return dict.fromkeys(_MINIMAL.split())
    settings = dict.fromkeys(_PARAMETERLESS.split()) | _build_parameter_grids()
    if name == "efficient":
        del settings["sample_entropy"], settings["approximate_entropy"]
    return settings


def _build_grid(**choices: Any) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _build_parameter_grids() -> dict[str, Any]:
    deciles = [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9]
    quintiles = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]
    corridors = _build_grid(ql=quintiles, qh=quintiles, isabs=[False, True], f_agg=["mean", "var"])
    line_attributes = ["rvalue", "intercept", "slope", "stderr"]
    widths = (2, 5, 10, 20)
    bins = [2, 3, 5, 10, 100]
    return {
        "time_reversal_asymmetry_statistic": _build_grid(lag=[1, 2, 3]),
        "c3": _build_grid(lag=[1, 2, 3]),
        "cid_ce": _build_grid(normalize=[True, False]),
        "symmetry_looking": _build_grid(r=[step * 0.05 for step in range(20)]),
        "large_standard_deviation": _build_grid(r=[step * 0.05 for step in range(1, 20)]),
        "quantile": _build_grid(q=deciles),
        "autocorrelation": _build_grid(lag=range(10)),
        "agg_autocorrelation": _build_grid(f_agg=["mean", "median", "var"], maxlag=[40]),
        "partial_autocorrelation": _build_grid(lag=range(10)),
        "number_cwt_peaks": _build_grid(n=[1, 5]),
        "number_peaks": _build_grid(n=[1, 3, 5, 10, 50]),
        "binned_entropy": _build_grid(max_bins=[10]),
        "index_mass_quantile": _build_grid(q=deciles),
        "cwt_coefficients": _build_grid(widths=[widths], coeff=range(15), w=widths),
        "spkt_welch_density": _build_grid(coeff=[2, 5, 8]),
        "ar_coefficient": _build_grid(coeff=range(11), k=[10]),
        "change_quantiles": [params for params in corridors if params["ql"] < params["qh"]],
        "fft_coefficient": _build_grid(attr=["real", "imag", "abs", "angle"], coeff=range(100)),
        "fft_aggregated": _build_grid(aggtype=["centroid", "variance", "skew", "kurtosis"]),
        "value_count": _build_grid(value=[0, 1, -1]),
        "range_count": [{"min": -1, "max": 1}, {"min": -1e12, "max": 0}, {"min": 0, "max": 1e12}],
        "approximate_entropy": _build_grid(m=[2], r=[0.1, 0.3, 0.5, 0.7, 0.9]),
        "friedrich_coefficients": _build_grid(coeff=range(4), m=[3], r=[30]),
        "max_langevin_fixed_point": _build_grid(m=[3], r=[30]),
        "linear_trend": _build_grid(attr=["pvalue", *line_attributes]),
        "agg_linear_trend": _build_grid(
            attr=line_attributes, chunk_len=[5, 10, 50], f_agg=["max", "min", "mean", "var"]
        ),
        "augmented_dickey_fuller": _build_grid(attr=["teststat", "pvalue", "usedlag"]),
        "number_crossing_m": _build_grid(m=[0, -1, 1]),
        "energy_ratio_by_chunks": _build_grid(num_segments=[10], segment_focus=range(10)),
        "ratio_beyond_r_sigma": _build_grid(r=[0.5, 1, 1.5, 2, 2.5, 3, 5, 6, 7, 10]),
        "linear_trend_timewise": _build_grid(attr=["pvalue", *line_attributes]),
        "count_above": _build_grid(t=[0]),
        "count_below": _build_grid(t=[0]),
        "lempel_ziv_complexity": _build_grid(bins=bins),
        "fourier_entropy": _build_grid(bins=bins),
        "permutation_entropy": _build_grid(tau=[1], dimension=[3, 4, 5, 6, 7]),
        "query_similarity_count": _build_grid(query=[None], threshold=[0.0]),
        "mean_n_absolute_max": _build_grid(number_of_maxima=[3, 5, 7]),
    }
