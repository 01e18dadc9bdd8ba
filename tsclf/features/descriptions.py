"""Readable descriptions of feature columns."""

import re
from string import Formatter

_DRIFT = "the drift (mean next difference by level; degree {m}, {r} bins)"
_TEMPLATES = {
    "abs_energy": "The sum of squared samples",
    "absolute_maximum": "The maximum absolute sample",
    "absolute_sum_of_changes": "The sum of absolute differences between consecutive samples",
    "agg_autocorrelation": "The {f_agg} of the autocorrelations up to lag {maxlag}",
    "agg_linear_trend": "The {attr} of a line through the {f_agg} of each {chunk_len} samples",
    "approximate_entropy": "The approximate entropy of {m} samples, within {r} deviations",
    "ar_coefficient": "Coefficient {coeff} of an autoregressive model of order {k}",
    "augmented_dickey_fuller": "The {attr} of the augmented Dickey-Fuller test",
    "autocorrelation": "The autocorrelation at lag {lag}",
    "benford_correlation": "How closely the first digits follow Benford's law",
    "binned_entropy": "The entropy of the samples in {max_bins} bins",
    "c3": "The mean product of three samples {lag} apart",
    "change_quantiles": "The {f_agg} of the {isabs}differences between the {ql} and {qh} quantiles",
    "channel_correlation": "The correlation between the {of}s of two channels",
    "cid_ce": "The root sum of squared differences of the {normalize}signal",
    "convolution": "{summary} pattern {kernel} (taps {dilation} apart) passes {threshold} "
    "deviations in the {padded}{of}",
    "count_above": "The fraction of samples at or above {t}",
    "count_above_mean": "The count of samples above the mean",
    "count_below": "The fraction of samples at or below {t}",
    "count_below_mean": "The count of samples below the mean",
    "cwt_coefficients": "The Ricker wavelet coefficient of width {w} at sample {coeff}",
    "energy_ratio_by_chunks": "The fraction of energy in part {segment_focus} of {num_segments}",
    "fft_aggregated": "The {aggtype} of the spectrum",
    "fft_coefficient": "The {attr} of the Fourier coefficient at {coeff} cycles per series",
    "first_location_of_maximum": "Where the maximum first occurs",
    "first_location_of_minimum": "Where the minimum first occurs",
    "fitted_convolution": "{summary} pattern {kernel} (taps {dilation} apart) passes the "
    "learned level {threshold} in the {padded}{of}",
    "fourier_entropy": "The entropy of the power spectrum's values in {bins} bins",
    "friedrich_coefficients": "Coefficient {coeff} of " + _DRIFT,
    "has_duplicate": "Whether any value occurs twice",
    "has_duplicate_max": "Whether the maximum occurs twice",
    "has_duplicate_min": "Whether the minimum occurs twice",
    "index_mass_quantile": "Where a fraction of {q} of the absolute sum is reached",
    "interval_quantile": "The {centred}{q} quantile of the {of}, from fraction {begin} to {end}",
    "kurtosis": "The excess kurtosis of the samples",
    "large_standard_deviation": "Whether the deviation exceeds {r} of the range",
    "last_location_of_maximum": "Where the maximum last occurs",
    "last_location_of_minimum": "Where the minimum last occurs",
    "lempel_ziv_complexity": "The Lempel-Ziv complexity in {bins} bins",
    "length": "The count of samples",
    "linear_trend": "The {attr} of a line through the samples",
    "linear_trend_timewise": "The {attr} of a line through the samples over hours",
    "longest_strike_above_mean": "The longest run above the mean",
    "longest_strike_below_mean": "The longest run below the mean",
    "max_langevin_fixed_point": "The largest fixed point of " + _DRIFT,
    "maximum": "The maximum of the samples",
    "mean": "The mean of the samples",
    "mean_abs_change": "The mean absolute difference",
    "mean_change": "The mean difference",
    "mean_n_absolute_max": "The mean of the {number_of_maxima} largest absolute samples",
    "mean_second_derivative_central": "The mean curvature",
    "median": "The median of the samples",
    "minimum": "The minimum of the samples",
    "number_crossing_m": "How often the signal crosses {m}",
    "number_cwt_peaks": "The count of smoothed peaks, at widths up to {n}",
    "number_peaks": "The count of samples above their {n} neighbours on each side",
    "partial_autocorrelation": "The partial autocorrelation at lag {lag}",
    "percentage_of_reoccurring_datapoints_to_all_datapoints": "The fraction of samples that recur",
    "percentage_of_reoccurring_values_to_all_values": "The fraction of distinct values that recur",
    "permutation_entropy": "The permutation entropy of {dimension} samples {tau} apart",
    "polynomial": "The {term} of a parabola through the samples",
    "quantile": "The {q} quantile of the samples",
    "query_similarity_count": "The count of subsequences within {threshold} of the query",
    "range_count": "The count of samples from {min} up to {max}",
    "ratio_beyond_r_sigma": "The fraction of samples over {r} deviations from the mean",
    "ratio_value_number_to_time_series_length": "The ratio of distinct values to samples",
    "root_mean_square": "The root of the mean squared sample",
    "sample": "The {of} at sample {position}, averaged over {width}",
    "sample_entropy": "The sample entropy",
    "skewness": "The skewness of the samples",
    "spkt_welch_density": "The power in frequency bin {coeff}",
    "standard_deviation": "The standard deviation of the samples",
    "sum_of_reoccurring_data_points": "The sum of the samples that recur",
    "sum_of_reoccurring_values": "The sum of the distinct values that recur",
    "sum_values": "The sum of the samples",
    "symmetry_looking": "Whether the mean and the median lie within {r} of the range",
    "time_reversal_asymmetry_statistic": "The time reversal asymmetry at lag {lag}",
    "value_count": "The count of samples equal to {value}",
    "variance": "The variance of the samples",
    "variance_larger_than_standard_deviation": "Whether the variance exceeds 1",
    "variation_coefficient": "The standard deviation over the mean",
}
_UNBOUNDED = {
    "min_-1000000000000.0": "The count of samples below {max}",
    "max_1000000000000.0": "The count of samples at or above {min}",
}
# The category names are keys of metrics.json, and so must not change.
_CATEGORIES = {
    "Short patterns": "convolution fitted_convolution query_similarity_count",
    "Relations between channels": "channel_correlation",
    "Values at fixed places": "sample cwt_coefficients",
    "Values within stretches": "interval_quantile energy_ratio_by_chunks index_mass_quantile",
    "Frequencies": "fft_aggregated fft_coefficient fourier_entropy spkt_welch_density",
    "Trend": """agg_linear_trend augmented_dickey_fuller linear_trend linear_trend_timewise
        mean_change mean_second_derivative_central polynomial""",
    "Changes from sample to sample": """absolute_sum_of_changes change_quantiles cid_ce
        friedrich_coefficients max_langevin_fixed_point mean_abs_change""",
    "Dependence on earlier samples": """agg_autocorrelation ar_coefficient autocorrelation c3
        partial_autocorrelation time_reversal_asymmetry_statistic""",
    "Irregularity": "approximate_entropy lempel_ziv_complexity permutation_entropy sample_entropy",
    "Peaks and crossings": """first_location_of_maximum first_location_of_minimum
        last_location_of_maximum last_location_of_minimum longest_strike_above_mean
        longest_strike_below_mean number_crossing_m number_cwt_peaks number_peaks""",
    "Length": "length",
}
_CATEGORY_BY_CALCULATOR = dict.fromkeys(_TEMPLATES, "Level and spread") | {
    calculator: category
    for category, calculators in _CATEGORIES.items()
    for calculator in calculators.split()
}
_FLAG_TEXTS = {
    "isabs": "absolute ",
    "normalize": "standardised ",
    "padded": "padded ",
    "centred": "centred ",
}
_VALUE_TEXTS = {
    "abs": "magnitude",
    "angle": "phase",
    "real": "real part",
    "imag": "imaginary part",
    "var": "variance",
    "std": "standard deviation",
    "max": "maximum",
    "min": "minimum",
    "rvalue": "correlation",
    "pvalue": "p-value",
    "stderr": "standard error",
    "teststat": "statistic",
    "usedlag": "lag",
    "end": "last value",
    "share": "How often",
    "excess": "How far",
    "place": "Where",
    "wins": "How often, as the strongest of seven,",
}


def describe(column: str) -> str:
    """Return what a column measures. A side column or a custom feature gets its name."""
    channel, calculator, parts = _parse_column_name(column)
    template = _TEMPLATES.get(calculator, "")
    if calculator == "range_count":  # tsfresh's presets spell "no bound" as 1e12
        template = next((_UNBOUNDED[part] for part in parts if part in _UNBOUNDED), template)
    fields = {
        name: _format_parameter(name, part.removeprefix(f"{name}_"))
        for _, name, _, _ in Formatter().parse(template)
        for part in parts
        if name and part.startswith(f"{name}_")
    }
    try:
        return f"{template.format_map(fields)}, in {channel}" if template else column
    except KeyError:
        return column


def get_category(column: str) -> str:
    """Return the category of a feature column, such as "Trend"."""
    return _CATEGORY_BY_CALCULATOR.get(_parse_column_name(column)[1], "Other")


def _parse_column_name(column: str) -> tuple[str, str, list[str]]:
    """Return the channel, whose name may contain `__`, the calculator and the parameters."""
    parts = column.split("__")
    index = next((i for i in range(len(parts) - 1, 0, -1) if parts[i] in _TEMPLATES), 0)
    return "__".join(parts[:index]), parts[index] if index else "", parts[index + 1 :]


def _format_parameter(name: str, value: str) -> str:
    if name in _FLAG_TEXTS:
        return _FLAG_TEXTS[name] * (value == "True")
    if re.fullmatch(r"-?\d+\.\d+", value):
        return f"{float(value):g}"
    return _VALUE_TEXTS.get(value.strip('"'), value.strip('"'))
