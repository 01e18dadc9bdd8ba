"""What the profile requires of a task."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd
from numpy.typing import NDArray

from tsclf.report.blocks import Finding, Section, Tile

if TYPE_CHECKING:
    from tsclf.report.profile.summary import DataSummary


class LabelProfiler(Protocol):
    """The part of a profile that depends on the type of label. Workers receive it by pickle.

    Plots and feature rankings divide the series into *classes*, which may be bins of a number.
    """

    def get_sampling_strata(self, labels: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """Return each label's stratum, and the maximum number of series to sample from each."""

    def assign_classes(self, labels: NDArray[Any], all_labels: NDArray[Any]) -> pd.Series:
        """Name the class of each of `labels`, which are a subset of `all_labels`."""

    def count_classes(self, classes: pd.Series, labels: NDArray[Any]) -> pd.Series:
        """Count the `classes` that were assigned to `labels`, in display order."""

    def build_tile(self, summary: DataSummary) -> Tile:
        """This is the only method that is also called for data without labels."""

    def build_section(self, training: DataSummary, test: DataSummary | None) -> Section:
        """`test` is None unless it has labels."""

    def check_labels(self, summary: DataSummary) -> Iterable[Finding]: ...

    def check_label_shift(self, training: DataSummary, test: DataSummary) -> Iterable[Finding]: ...
