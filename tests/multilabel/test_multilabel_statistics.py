"""Label sets, folds, relevance tests, scores and thresholds, against independent references."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit
from sklearn import metrics

from tsclf import InputError
from tsclf.core.label_sets import build_indicators, join_indicators, list_labels
from tsclf.selection import compute_class_relevance
from tsclf.tasks.categorical.rule import Target
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.multilabel import scores
from tsclf.tasks.multilabel.outcomes import MultilabelOutcomes
from tsclf.tasks.multilabel.thresholds import tune_label_rule
from tsclf.validation.assignment import assign_folds


def simulate_outcomes(count, seed=0):
    """Return calibrated probabilities of three labels, the last of which is the rarest."""
    rng = np.random.default_rng(seed)
    proba = expit(rng.normal([0, -1.5, -3], 2.5, (count, 3)))
    return MultilabelOutcomes(["a", "b", "c"], rng.random(proba.shape) < proba, proba >= 0.5, proba)


@given(arrays(bool, st.tuples(st.integers(0, 20), st.integers(1, 20))))
def test_text_and_indicators_are_inverse(indicators):
    names = [str(column) for column in range(indicators.shape[1])]
    texts = join_indicators(indicators, names)
    np.testing.assert_array_equal(build_indicators(texts, names), indicators)
    assert list_labels(texts) == sorted(np.array(names)[indicators.any(axis=0)])


@pytest.mark.parametrize(("count", "unit_size"), [(500, 1), (600, 2), (6_000, 1)])
def test_folds_balance_every_label(count, unit_size):
    rng = np.random.default_rng(0)
    indicators = rng.random((count, 8)) < np.geomspace(0.5, 0.02, 8)
    units = None if unit_size == 1 else np.arange(count) // unit_size
    folds = assign_folds(indicators, units, np.full(5, 0.2), rng)
    counts = pd.DataFrame(indicators).groupby(folds).sum()
    # Under random assignment, the standard deviation would be 0.4 times the root.
    assert ((counts - counts.mean()).abs() <= 1 + 0.25 * np.sqrt(counts.sum())).all(axis=None)
    assert np.ptp(counts[7]) <= unit_size


def test_relevance_of_each_label_equals_its_binary_test():
    rng = np.random.default_rng(0)
    indicators = rng.random((150, 3)) < [0.5, 0.2, 0.04]
    noisy = rng.normal(indicators, 1)
    values = np.hstack([noisy, noisy.round(), noisy > 0.5, np.ones((150, 1))])
    values[::7, 1] = np.nan
    read, names = (lambda columns: values[:, columns]), range(values.shape[1])
    table = compute_class_relevance(read, names, indicators, ["a", "b", "c"])
    for label, column in zip("abc", indicators.T, strict=True):
        expected = compute_class_relevance(read, names, column.astype(int), ["rest", label])
        columns = ["type", f"p_value_{label}", f"effect_{label}", f"relevant_{label}"]
        pd.testing.assert_frame_equal(table[columns], expected[columns])


def test_scores_equal_those_of_scikit_learn():
    outcomes = simulate_outcomes(500)
    outcomes = replace(outcomes, proba=outcomes.proba.round(1).clip(0.01, 0.99))
    truth, predicted, proba = outcomes.truth, outcomes.predicted, outcomes.proba
    expected = {
        "roc_auc": metrics.roc_auc_score(truth, proba),
        "average_precision": metrics.average_precision_score(truth, proba),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "micro_f1": metrics.f1_score(truth, predicted, average="micro"),
        "accuracy": metrics.accuracy_score(truth, predicted),
        "hamming_loss": metrics.hamming_loss(truth, predicted),
        "errors": metrics.zero_one_loss(truth, predicted, normalize=False),
        "log_loss": metrics.log_loss(truth.ravel(), proba.ravel()),
    }
    assert scores.compute_overall_scores(outcomes) == pytest.approx(expected)
    assert scores.METRICS["roc_auc"].evaluate(outcomes) == pytest.approx(expected["roc_auc"])


def test_the_roc_auc_interval_has_its_coverage_for_clusters():
    expected = scores.METRICS["roc_auc"].evaluate(simulate_outcomes(100_000))
    rows, covered = np.arange(300).repeat(3), []
    for seed in range(1, 201):
        outcomes = replace(simulate_outcomes(300, seed).take(rows), clusters=rows)
        low, high = scores.compute_roc_auc_interval(outcomes)
        covered.append(low <= expected <= high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_the_targets_of_all_labels_hold_together():
    pool, held = simulate_outcomes(100_000), []
    targets = (Target("recall", 0.9, 0), Target("precision", 0.7, 1), Target("recall", 0.8, 2))
    for seed in range(1, 41):
        rule = tune_label_rule(simulate_outcomes(1_000, seed), Goal(targets)).rule
        predicted = rule.predict_indicators(pool.proba)
        trials = np.where([True, False, True], pool.truth, predicted).sum(axis=0)
        held.append(((predicted & pool.truth).sum(axis=0) / trials >= [0.9, 0.7, 0.8]).all())
    assert np.mean(held) >= 0.85


def test_the_labels_share_the_confidence():
    outcomes, targets = (
        simulate_outcomes(1_000),
        (Target("recall", 0.9, 0), Target("recall", 0.9, 1)),
    )
    joint = tune_label_rule(outcomes, Goal(targets, 0.8)).rule
    assert joint.thresholds[:1] == tune_label_rule(outcomes, Goal(targets[:1], 0.9)).rule.thresholds
    assert joint.get_thresholds(3)[2] == 0.5
    infeasible = Goal(tuple(replace(target, value=0.9999) for target in targets))
    with pytest.raises(InputError, match=r"class a at 90% confidence shared among 2 .* class b"):
        tune_label_rule(outcomes, infeasible)


@pytest.mark.parametrize("objective", ["macro_f1", "balanced_accuracy"])
def test_an_objective_gives_the_optimal_thresholds(objective):
    outcomes = simulate_outcomes(20_000)
    rule = tune_label_rule(outcomes, Goal(maximize=objective)).rule
    f1 = metrics.f1_score(outcomes.truth, rule.predict_indicators(outcomes.proba), average=None)
    # These are optimal for calibrated probabilities.
    expected = f1 / 2 if objective == "macro_f1" else outcomes.truth.mean(axis=0)
    np.testing.assert_allclose(rule.get_thresholds(3), expected, atol=0.07)
