import json

import numpy as np
import pytest

from tsclf.tasks.categorical.rule import DecisionRule

PROBA = np.array([[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.4, 0.25, 0.35]])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (DecisionRule(), [0, 1, 0]),
        (DecisionRule(thresholds=((1, 0.25),)), [0, 1, 1]),
        (DecisionRule(thresholds=((1, 0.61),)), [0, 0, 0]),
        (DecisionRule(thresholds=((2, 0.3), (1, 0.2))), [1, 1, 2]),
        (DecisionRule(thresholds=((0, 0.9), (1, 0.9), (2, 0.3))), [0, 1, 2]),
        (DecisionRule(weights=(1, 1, 2)), [0, 1, 2]),
        (DecisionRule(costs=((0, 1, 1), (9, 0, 9), (1, 1, 0))), [1, 1, 1]),
    ],
)
def test_decisions_are_unchanged_by_serialization(rule, expected):
    stored = DecisionRule.from_dict(json.loads(json.dumps(rule.to_dict())))
    assert stored == rule
    assert stored.predict_classes(PROBA).tolist() == expected


def test_review_uses_probability_of_predicted_class():
    rule = DecisionRule(thresholds=((1, 0.2),), review_below=0.5)
    assert rule.needs_review(PROBA).tolist() == [True, False, True]
    assert not DecisionRule().needs_review(PROBA).any()
    assert rule.describe("NSV") == (
        "Predict S if its probability is at least 0.2, else the most probable other class. "
        "Mark it for review if its probability is below 0.5."
    )
