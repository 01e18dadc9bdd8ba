"""From the probabilities of labels to predicted sets and output columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import format_option
from tsclf.core.label_sets import build_indicators, join_indicators, list_labels
from tsclf.core.signals import Floats
from tsclf.metrics.labels import format_labels
from tsclf.tasks.categorical.decision import CategoricalDecision, build_probability_columns
from tsclf.tasks.multilabel.rule import LabelRule

if TYPE_CHECKING:
    from tsclf.report.build import Report
    from tsclf.report.inputs import ReportInputs
    from tsclf.tasks.categorical.thresholds.goals import Goal


@dataclass(frozen=True, eq=False)
class LabelDecision(CategoricalDecision):
    rule: LabelRule

    task_name = "multilabel"
    option_names = ("hard",)

    def predict_labels(self, proba: Floats, keys: pd.DataFrame | None) -> NDArray[Any]:
        """Return one column of indicators per label, in the type of the training matrix."""
        return self.rule.predict_indicators(proba).astype(self.schema.indicators.dtype)

    def match_labels(self, predicted: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        names = format_labels(self.classes)
        unseen = sorted(set(list_labels(labels)) - set(names))
        truth = build_indicators(labels, names + unseen)
        return (np.pad(predicted, ((0, 0), (0, len(unseen)))) == truth).all(axis=1)

    def build_columns(
        self, values: Floats, keys: pd.DataFrame | None, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        indicators, names = self.rule.predict_indicators(values), format_labels(self.classes)
        proba = indicators.astype(np.int64) if options.get("hard") else values
        return {"prediction": join_indicators(indicators, names)} | build_probability_columns(
            proba, names
        )

    def create_manual_rule(self, goal: Goal) -> LabelRule:
        self._validate_goal(goal)
        return LabelRule(goal.base_rule.thresholds)

    def tune_rule(self, inputs: ReportInputs, goal: Goal) -> tuple[LabelRule, Report]:
        from tsclf.tasks.multilabel.thresholds import tune_with_report

        self._validate_goal(goal)
        return tune_with_report(inputs, goal)

    def to_state(self) -> dict[str, Any]:
        return {"rule": self.rule.to_dict()}

    def _validate_goal(self, goal: Goal) -> None:
        if goal.base_rule.costs:
            raise self._create_option_error(format_option("costs"))
        for target in goal.targets:
            if target.measure == "accuracy":
                raise self._create_option_error(format_option("abstain", target.value))
