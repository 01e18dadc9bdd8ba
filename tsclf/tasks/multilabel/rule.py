"""The decision rule, which maps probabilities to a set of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Floats
from tsclf.tasks.categorical.rule import Target

DEFAULT_THRESHOLD = 0.5
_MAX_DESCRIBED_THRESHOLDS = 8


@dataclass(frozen=True)
class LabelRule:
    """Predicts each label whose probability reaches its threshold, which by default is 0.5."""

    thresholds: tuple[tuple[int, float], ...] = ()
    """Pairs of a label's index and its threshold."""
    targets: tuple[Target, ...] = ()
    """The guarantees that the rule was tuned for. They do not affect decisions."""

    def get_thresholds(self, label_count: int) -> Floats:
        thresholds = dict(self.thresholds)
        return np.array([thresholds.get(i, DEFAULT_THRESHOLD) for i in range(label_count)], float)

    def predict_indicators(self, proba: Floats) -> NDArray[np.bool_]:
        return proba >= self.get_thresholds(proba.shape[1])

    def describe(self, labels: Sequence[str]) -> str:
        clauses = [f"{t} for {labels[i]}" for i, t in self.thresholds[:_MAX_DESCRIBED_THRESHOLDS]]
        if omitted_count := len(self.thresholds) - len(clauses):
            clauses.append(f"a tuned threshold for {omitted_count} more")
        if len(self.thresholds) < len(labels):
            clauses.append(f"{DEFAULT_THRESHOLD}{' for the others' * bool(clauses)}")
        return f"Predict each label whose probability is at least {', '.join(clauses)}."

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        targets = tuple(Target(**target) for target in state["targets"])
        return cls(tuple(map(tuple, state["thresholds"])), targets)
