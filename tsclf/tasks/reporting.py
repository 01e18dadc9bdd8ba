"""The interface through which reports, profiles, comparisons and explanations reach a task."""

from collections.abc import Mapping, Sequence, Sized
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from tsclf.core.records import Predictions
    from tsclf.explain import TaskExplainer
    from tsclf.metrics.comparison import Metric
    from tsclf.report.inputs import ReportInputs
    from tsclf.report.profile.protocols import LabelProfiler
    from tsclf.report.results import TaskResults


class TaskReporter(Protocol):
    """Each task package defines one as `reporter.REPORTER`.

    *Outcomes* pair labels with predictions, in a type that only the task's `metrics` inspect.
    `build_results` and `create_profiler` import the page code when they are called.
    """

    @property
    def metrics(self) -> Mapping[str, Metric]: ...

    @property
    def default_metrics(self) -> Sequence[str]:
        """The metrics that `compare` lists by default."""

    @property
    def tuning_metric(self) -> str:
        """The metric that `tune` optimizes by default."""

    @property
    def explainer(self) -> TaskExplainer: ...

    def describe_labels(self, labels: NDArray[Any]) -> str:
        """Summarize `labels` in one line of the log."""

    def to_columns(self, predictions: Predictions) -> dict[str, NDArray[Any]]:
        """Return the columns that store `predictions` in held_out.parquet."""

    def from_columns(self, table: pd.DataFrame, classes: Sequence[str] | None) -> NDArray[Any]:
        """Invert `to_columns`, and return `Predictions.values`."""

    def build_outcomes(self, predictions: Predictions) -> Sized: ...

    def parse_outcomes(self, tables: Sequence[pd.DataFrame]) -> Sequence[Sized]:
        """Convert row-aligned `TaskResults.prediction_table`s of several runs to outcomes."""

    def build_results(self, inputs: ReportInputs) -> TaskResults: ...

    def create_profiler(self) -> LabelProfiler: ...


def load_reporter(task_name: str) -> TaskReporter:
    """Import the reporter of `tsclf.tasks.<task_name>` on first use."""
    return import_module(f"tsclf.tasks.{task_name}.reporter").REPORTER
