import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from tsclf.core.records import Predictions
from tsclf.tasks.categorical import curves
from tsclf.tasks.categorical import scores as metrics
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes

# scikit-learn warns of the absent classes that these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def outcomes(draw):
    """Draw few rows with tied probabilities, so that some classes are absent."""
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    count, size = draw(st.sampled_from([1, 3, 8, 60])), draw(st.integers(2, 6))
    proba = rng.multinomial(8, rng.dirichlet(np.ones(size)), count) / 8
    truth = rng.choice(size, count, p=rng.dirichlet(np.ones(size)))
    return ClassificationOutcomes([str(c) for c in range(size)], truth, proba.argmax(axis=1), proba)


@given(outcomes())
def test_overall_scores_match_scikit_learn(case):
    truth, predicted, labels = case.truth, case.predicted, range(len(case.classes))
    binary_problems = [(truth == c, case.proba[:, c]) for c in np.unique(truth)]
    areas = (
        [reference.roc_auc_score(*pair) for pair in binary_problems]
        if len(binary_problems) > 1
        else [np.nan]
    )
    expected = {
        "errors": reference.zero_one_loss(truth, predicted, normalize=False),
        "accuracy": reference.accuracy_score(truth, predicted),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted),
        "macro_f1": reference.f1_score(truth, predicted, average="macro"),
        "mcc": reference.matthews_corrcoef(truth, predicted),
        "log_loss": reference.log_loss(truth, case.proba, labels=labels),
        "roc_auc": np.mean(areas),
        "average_precision": np.mean(
            [reference.average_precision_score(*m) for m in binary_problems]
        ),
        "absolute_error_sum": abs(np.eye(len(labels))[truth] - case.proba).sum(),
    }
    assert metrics.compute_overall_scores(case) == pytest.approx(expected, nan_ok=True)
    assert np.array_equal(
        case.confusion, reference.confusion_matrix(truth, predicted, labels=labels)
    )


@given(outcomes())
def test_class_scores_match_scikit_learn_and_lie_in_their_intervals(case):
    table, labels = metrics.compute_class_scores(case), range(len(case.classes))
    expected = reference.precision_recall_fscore_support(
        case.truth, case.predicted, labels=labels, zero_division=np.nan
    )
    np.testing.assert_allclose(table[["precision", "recall", "f1", "support"]].T, expected)
    specificity = [
        reference.recall_score(case.truth != c, case.predicted != c, zero_division=np.nan)
        for c in labels
    ]
    np.testing.assert_allclose(table["specificity"], specificity)
    for rate in ("precision", "recall", "specificity", "f1"):
        defined = table.dropna(subset=rate)
        assert defined[rate].between(defined[f"{rate}_low"], defined[f"{rate}_high"]).all()


@given(outcomes())
def test_baseline_matches_prior_classifier(case):
    priors = case.confusion.sum(axis=1) / len(case.truth)
    proba = np.tile(priors, (len(case.truth), 1))
    dummy = ClassificationOutcomes(case.classes, case.truth, proba.argmax(axis=1), proba)
    expected = metrics.compute_overall_scores(dummy)
    assert metrics.compute_baseline_scores(case) == pytest.approx(expected, nan_ok=True)


@given(outcomes())
def test_group_scores_match_scores_of_subset(case):
    groups = np.array(["b", "a", "c"])[np.arange(len(case.truth)) % 3]
    for row in metrics.compute_group_scores(case, groups).to_dict("records"):
        subset = case.take(groups == row.pop("group"))
        scores = metrics.compute_overall_scores(subset) | {"series": len(subset.truth)}
        assert row == pytest.approx({name: scores[name] for name in row})


def test_unseen_label_counts_as_false_negative(metadata):
    series = metadata(3, label=np.array(["2", "new", "1"], dtype=object))
    proba = np.array([[0.1, 0.9], [0.8, 0.2], [0.7, 0.3]])
    case = ClassificationOutcomes.from_predictions(
        Predictions(series, np.array([1.0, 2.0]), proba, task="classification")
    )
    assert case.classes == ["1", "2", "new"]
    assert case.confusion.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert metrics.compute_overall_scores(case)["absolute_error_sum"] == pytest.approx(2.8)


@given(outcomes())
def test_threshold_counts_are_exact(case):
    table = curves.compute_threshold_curve(case, 1, point_count=10, include=[0.123456])
    is_predicted, is_positive = case.proba[:, 1] >= table[["threshold"]].to_numpy(), case.truth == 1
    expected = [
        is_predicted & is_positive,
        is_predicted & ~is_positive,
        ~is_predicted & is_positive,
        ~is_predicted & ~is_positive,
    ]
    assert np.array_equal(table[["tp", "fp", "fn", "tn"]].T, np.sum(expected, axis=2))
    assert 0.123456 in table["threshold"].to_numpy()


@given(outcomes())
def test_calibration_matches_scikit_learn(case):
    observed, mean = calibration_curve(case.truth == 0, case.proba[:, 0], n_bins=10, pos_label=True)
    table = curves.compute_calibration_curve(case, 0)
    np.testing.assert_allclose(table[["observed", "probability"]].T, [observed, mean])


@given(outcomes())
def test_coverage_counts_are_exact(case):
    for row in curves.compute_coverage_curve(case).itertuples():
        is_accepted = case.proba.max(axis=1) >= row.review_below
        is_correct = (case.truth == case.predicted)[is_accepted]
        assert (row.coverage, row.accuracy) == pytest.approx(
            (is_accepted.mean(), is_correct.mean())
        )


def test_curves_have_bounded_size_and_short_thresholds(simulate):
    case = simulate(100_000)
    table = curves.compute_threshold_curve(case, 1)
    assert max(len(table), len(curves.compute_coverage_curve(case))) <= 201
    assert all(float(f"{threshold:.14g}") == threshold for threshold in table["threshold"])
