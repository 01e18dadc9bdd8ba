"""The decision rule, which maps probabilities to a class."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices


@dataclass(frozen=True)
class Target:
    """A rate that must hold on new data. Accuracy is that of the series not marked for review."""

    measure: Literal["precision", "recall", "accuracy"]
    value: float
    position: int = -1
    """The class index, for precision and recall."""

    def describe(self, classes: Sequence[str]) -> str:
        if self.measure == "accuracy":
            return "accuracy of the series not marked for review"
        return f"{self.measure} of class {classes[self.position]}"


@dataclass(frozen=True)
class DecisionRule:
    """Classes are identified by index. `DecisionRule()` predicts the most probable class.

    1. The first class in `thresholds` whose probability reaches its threshold is predicted.
    2. Otherwise, among the classes without a threshold, the one with the minimum expected cost
       under `costs` is predicted, or the one with the maximum probability times `weights`.
    3. The series is marked for review if that class's probability is below `review_below`.
    """

    thresholds: tuple[tuple[int, float], ...] = ()
    weights: tuple[float, ...] = ()
    costs: tuple[tuple[float, ...], ...] = ()
    """The cost matrix, with true classes as rows and predicted classes as columns."""
    review_below: float | None = None
    targets: tuple[Target, ...] = ()
    """The guarantees that the rule was tuned for. They do not affect decisions."""

    @property
    def abstains(self) -> bool:
        return self.review_below is not None

    def predict_classes(self, proba: Floats) -> Indices:
        if self.costs:
            utility = -proba @ np.array(self.costs)
        else:
            utility = proba * np.array(self.weights or 1.0)
        if 0 < len(self.thresholds) < proba.shape[1]:
            utility[:, [index for index, _ in self.thresholds]] = -np.inf
        predicted = utility.argmax(axis=1)
        for index, threshold in reversed(self.thresholds):
            predicted[proba[:, index] >= np.float64(threshold)] = index
        return predicted

    def compute_confidence(self, proba: Floats) -> Floats:
        """Return the probability of each predicted class."""
        return proba[np.arange(len(proba)), self.predict_classes(proba)].astype(np.float64)

    def needs_review(self, proba: Floats) -> NDArray[np.bool_]:
        return self.compute_confidence(proba) < (self.review_below or 0.0)

    def describe(self, classes: Sequence[str]) -> str:
        steps = [f"{classes[c]} if its probability is at least {t}" for c, t in self.thresholds]
        fallback = "other class" if 0 < len(self.thresholds) < len(classes) else "class"
        if self.costs:
            steps.append(f"the {fallback} of least expected cost")
        elif self.weights:
            weights = ", ".join(f"{classes[c]} {w:.3g}" for c, w in enumerate(self.weights))
            steps.append(f"the {fallback} of greatest probability times weight ({weights})")
        else:
            steps.append(f"the most probable {fallback}")
        review = f" Mark it for review if its probability is below {self.review_below}."
        return f"Predict {', else '.join(steps)}.{review if self.abstains else ''}"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            thresholds=tuple(map(tuple, state["thresholds"])),
            weights=tuple(state["weights"]),
            costs=tuple(map(tuple, state["costs"])),
            review_below=state["review_below"],
            targets=tuple(Target(**target) for target in state.get("targets", ())),
        )
