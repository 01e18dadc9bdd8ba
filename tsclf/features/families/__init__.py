"""Calculators that tsfresh lacks: position-dependent features, and relations between channels."""

from tsclf.features.families.convolutions import compile_convolutions
from tsclf.features.families.correlations import compile_correlations
from tsclf.features.families.fitted_convolutions import compile_fitted_convolutions
from tsclf.features.families.intervals import compile_intervals
from tsclf.features.families.polynomial import compile_polynomial
from tsclf.features.families.samples import compile_samples

SINGLE_CHANNEL_COMPILERS = {
    "sample": compile_samples,
    "interval_quantile": compile_intervals,
    "convolution": compile_convolutions,
    "polynomial": compile_polynomial,
}
JOINT_COMPILERS = {
    "fitted_convolution": compile_fitted_convolutions,
    "channel_correlation": compile_correlations,
}
"""Their features list their input channels in the parameter `channels`."""
