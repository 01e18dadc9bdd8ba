"""The defaults that depend on the number of training series, as one table of size profiles."""

from dataclasses import dataclass, replace
from typing import NamedTuple


class FeatureBudget(NamedTuple):
    """The number of features in each family, for all channels together."""

    tsfresh: int
    samples: int
    intervals: int
    convolutions: int
    fitted_convolutions: int
    correlations: int = 600


@dataclass(frozen=True)
class SizeProfile:
    min_series_count: int
    members: tuple[str, ...]
    """The default learners under cross-validation."""
    holdout_members: tuple[str, ...]
    """The default learners under a single hold-out."""
    single_channel_budget: FeatureBudget
    multichannel_budget: FeatureBudget
    is_small: bool
    """Many weak features beat a few strong ones, test rows are too few for early stopping, and a
    second thread gains nothing."""
    refits: bool
    """Whether the final learners are refitted on all rows, as opposed to kept from the folds."""
    extracts_in_two_passes: bool
    """Whether candidates are computed on a sample, and only the selected features on the rest."""
    max_cross_validated_units: int | None
    """With fewer groups or recordings than this, one hold-out would contain too few of them, so
    there are 5 folds. None stands for 5 folds in any case."""
    lightgbm_l2: float


_SMALL_MEMBERS = ("lightgbm", "linear", "summary")
_MEDIUM_MEMBERS = ("lightgbm", "network", "linear", "summary")
_LARGE_MEMBERS = ("lightgbm", "network", "summary")
_MEDIUM_BUDGET = FeatureBudget(2_500, 800, 1_200, 1_000, 2_800)
_LARGE_BUDGET = FeatureBudget(2_500, 600, 600, 1_050, 1_000)
_HUGE_BUDGET = _LARGE_BUDGET._replace(convolutions=800)

SMALL = SizeProfile(
    min_series_count=0,
    members=_SMALL_MEMBERS,
    holdout_members=_SMALL_MEMBERS,
    single_channel_budget=FeatureBudget(5_000, 2_000, 3_000, 3_000, 8_000),
    multichannel_budget=FeatureBudget(5_000, 2_000, 4_000, 4_000, 11_000),
    is_small=True,
    refits=True,
    extracts_in_two_passes=False,
    max_cross_validated_units=None,
    lightgbm_l2=1.0,
)
MEDIUM = replace(
    SMALL,
    min_series_count=2_000,
    members=_MEDIUM_MEMBERS,
    holdout_members=_MEDIUM_MEMBERS,
    single_channel_budget=_MEDIUM_BUDGET,
    multichannel_budget=_MEDIUM_BUDGET,
    is_small=False,
)
LARGE = replace(
    MEDIUM,
    min_series_count=10_000,
    members=_LARGE_MEMBERS,
    holdout_members=("lightgbm", "convolution_network", "network", "summary"),
    single_channel_budget=_LARGE_BUDGET,
    multichannel_budget=_LARGE_BUDGET,
    refits=False,
    extracts_in_two_passes=True,
    max_cross_validated_units=200,
    lightgbm_l2=0.01,
)
VERY_LARGE = replace(LARGE, min_series_count=200_000, max_cross_validated_units=0)
# No learner takes a whole feature family, so that the features fit on a disk.
HUGE = replace(
    VERY_LARGE,
    min_series_count=250_000,
    holdout_members=_LARGE_MEMBERS,
    single_channel_budget=_HUGE_BUDGET,
    multichannel_budget=_HUGE_BUDGET,
)


def get_size_profile(series_count: int) -> SizeProfile:
    profiles = (HUGE, VERY_LARGE, LARGE, MEDIUM, SMALL)
    return next(profile for profile in profiles if series_count >= profile.min_series_count)


def get_fold_count(series_count: int, unit_count: int | None = None) -> int:
    """`unit_count` is the number of groups or recordings, if they are held out."""
    limit = get_size_profile(series_count).max_cross_validated_units
    return 5 if limit is None or (unit_count is not None and unit_count < limit) else 1


def get_holdout_fraction(series_count: int) -> float:
    """A hold-out model is not refitted, so its test set grows more slowly than the data."""
    return min(max(0.2 * (LARGE.min_series_count / series_count) ** 0.5, 0.03), 0.2)


def get_threads_per_fold(series_count: int, fold_count: int, core_count: int) -> int:
    return 1 if get_size_profile(series_count).is_small else max(1, core_count // fold_count)
