"""The `TaskReporter` of regression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.records import Predictions
from tsclf.tasks.regression.explainer import RegressionExplainer
from tsclf.tasks.regression.scores import METRICS, RegressionOutcomes
from tsclf.tasks.reporting import TaskReporter

if TYPE_CHECKING:
    from tsclf.report.inputs import ReportInputs
    from tsclf.report.profile.protocols import LabelProfiler
    from tsclf.report.results import TaskResults


class RegressionReporter:
    default_metrics = ("mae", "rmse", "r2")
    tuning_metric = "rmse"

    def __init__(self) -> None:
        self.metrics = {metric.name: metric for metric in METRICS}
        self.explainer = RegressionExplainer()

    def describe_labels(self, labels: NDArray[Any]) -> str:
        low, high, median = pd.to_numeric(pd.Series(labels), errors="coerce").quantile([0, 1, 0.5])
        return f"Targets from {low:g} to {high:g}, with a median of {median:g}"

    def to_columns(self, predictions: Predictions) -> dict[str, NDArray[Any]]:
        return {"prediction": predictions.values}

    def from_columns(self, table: pd.DataFrame, classes: Sequence[str] | None) -> NDArray[Any]:
        return table["prediction"].to_numpy(float)

    def build_outcomes(self, predictions: Predictions) -> RegressionOutcomes:
        return RegressionOutcomes.from_predictions(predictions)

    def parse_outcomes(self, tables: Sequence[pd.DataFrame]) -> list[RegressionOutcomes]:
        return [
            RegressionOutcomes(table["label"].to_numpy(), table["prediction"].to_numpy())
            for table in tables
        ]

    def build_results(self, inputs: ReportInputs) -> TaskResults:
        from tsclf.tasks.regression.results import build_model_results

        return build_model_results(inputs)

    def create_profiler(self) -> LabelProfiler:
        from tsclf.tasks.regression.profiler import RegressionProfiler

        return RegressionProfiler()


REPORTER: TaskReporter = RegressionReporter()
