"""Versions of the calculators' definitions.

Each feature records the version that it was planned with, and the kernels implement every released
version, so a stored model keeps its predictions. To change a value, raise the calculator's version
here and branch on `job.version` in its kernel. Golden values in the tests guard every version.
"""

from functools import cache
from importlib.metadata import version

# Version 1 agrees with tsfresh 0.21, and version 2 with tsfresh 0.22.
_LATEST_VERSIONS = {
    "ar_coefficient": 2,
    "fft_aggregated": 2,
    "kurtosis": 2,
    "mean_n_absolute_max": 2,
    "sample_entropy": 2,
    "skewness": 2,
}

DEFAULT_TSFRESH_VERSION = "0.22.0"
"""For a plan that records none. It computes the other calculators exactly as 0.21.2 does."""

CHANGED_IN_TSFRESH_0_22 = {
    *_LATEST_VERSIONS,
    # These changed only for a negative `coeff` or `segment_focus`, which no kernel accepts.
    *("cwt_coefficients", "energy_ratio_by_chunks", "spkt_welch_density"),
}


def get_latest_version(calculator: str) -> int:
    return _LATEST_VERSIONS.get(calculator, 1)


@cache
def get_tsfresh_version() -> str:
    """Return the installed version without importing tsfresh, which takes seconds."""
    return version("tsfresh")
