"""From class probabilities to predicted classes, output columns and episodes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.domain import get_domain
from tsclf.core.signals import Floats, Indices, Schema, SeriesMetadata
from tsclf.episodes import UNUSABLE, EpisodeFinder, Transitions
from tsclf.metrics.labels import format_labels
from tsclf.tasks.categorical.decision import CategoricalDecision, build_probability_columns
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.classification.episode_frames import iter_episode_frames

if TYPE_CHECKING:
    from tsclf.report.build import Report
    from tsclf.report.inputs import ReportInputs
    from tsclf.tasks.categorical.thresholds.goals import Goal


@dataclass(frozen=True, eq=False)
class ClassDecision(CategoricalDecision):
    rule: DecisionRule
    transitions: Transitions | None
    """Between successive training windows. None unless the model was trained on windows."""

    task_name = "classification"
    option_names = ("hard",)

    @classmethod
    def fit(cls, classes: NDArray[Any], series: SeriesMetadata, schema: Schema) -> Self:
        size, step, transitions = schema.windowing.size, schema.windowing.step, None
        if size and step and "key:end" in series.frame:
            codes = pd.Index(classes).get_indexer(series.labels)
            transitions = Transitions.from_labels(series, codes, len(classes), step / size)
        return cls(classes, schema, DecisionRule(), transitions)

    @property
    def output_labels(self) -> NDArray[Any]:
        """The values of the `prediction` column. Classes such as 2.0 become integers."""
        classes = self.classes
        if classes.dtype.kind == "f":
            is_integral = (classes % 1 == 0).all()
            classes = classes.astype(np.int64) if is_integral else np.array(format_labels(classes))
        return self._append_unclassified(classes)

    def predict_codes(self, proba: Floats, keys: pd.DataFrame | None) -> Indices:
        """Return each series' index in `output_labels`."""
        is_unusable = get_domain(self.schema).find_unusable_series(keys, len(proba))
        return np.where(is_unusable, UNUSABLE, self.rule.predict_classes(proba))

    def predict_labels(self, proba: Floats, keys: pd.DataFrame | None) -> NDArray[Any]:
        """Return each series' class, in the type of the training labels."""
        return self._append_unclassified(self.classes)[self.predict_codes(proba, keys)]

    def match_labels(self, predicted: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        return np.equal(format_labels(predicted), format_labels(labels))

    def build_columns(
        self, values: Floats, keys: pd.DataFrame | None, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        codes, proba = self.predict_codes(values, keys), values
        if options.get("hard"):
            proba = (codes[:, None] == np.arange(len(self.classes))).astype(np.int64)
        columns = {"prediction": self.output_labels[codes]}
        columns |= build_probability_columns(proba, format_labels(self.classes))
        if self.rule.abstains:
            columns["review"] = self.rule.needs_review(values) | (codes == UNUSABLE)
        return columns

    def create_manual_rule(self, goal: Goal) -> DecisionRule:
        return goal.base_rule

    def tune_rule(self, inputs: ReportInputs, goal: Goal) -> tuple[DecisionRule, Report]:
        from tsclf.tasks.classification.threshold_report import tune_with_report

        return tune_with_report(inputs, goal)

    def create_episode_finder(self, schema: Schema, min_duration: Any = None) -> EpisodeFinder:
        transitions = self.transitions or Transitions.create_uniform(len(self.classes))
        return EpisodeFinder(transitions, schema, not self.schema.windowing.size, min_duration)

    def get_episode_converter(
        self, schema: Schema, min_duration: Any = None
    ) -> Callable[[Iterable[pd.DataFrame]], Iterator[pd.DataFrame]]:
        finder = self.create_episode_finder(schema, min_duration)
        return partial(iter_episode_frames, finder, self.predict_codes, self.output_labels)

    def get_submission_formatter(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        return _format_submission

    def to_state(self) -> dict[str, Any]:
        transitions = self.transitions and self.transitions.to_dict()
        return {"rule": self.rule.to_dict(), "transitions": transitions}

    @classmethod
    def from_state(cls, classes: NDArray[Any], state: Mapping[str, Any], schema: Schema) -> Self:
        transitions = state["transitions"] and Transitions.from_dict(state["transitions"])
        return cls(classes, schema, DecisionRule.from_dict(state["rule"]), transitions)

    def _append_unclassified(self, classes: NDArray[Any]) -> NDArray[Any]:
        """Append the prediction for an unusable series, if the domain has one."""
        if (unclassified := get_domain(self.schema).unclassified) is None:
            return classes
        return np.append(classes.astype(object), unclassified)


def _format_submission(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of the heartbeat competition."""
    keys = frame.iloc[:, : frame.columns.get_loc("prediction")]
    proba = frame.filter(regex="^proba_")
    return keys.join(proba.rename(columns=lambda name: name.replace("proba", "label", 1)))
