import re
from dataclasses import replace

import numpy as np
import pytest

from tsclf.core.errors import InputError
from tsclf.tasks.categorical.rule import DecisionRule, Target
from tsclf.tasks.categorical.scores import compute_decision_scores
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.search import find_rule, tune_rule

N, S, V = range(3)
COSTS = DecisionRule(costs=((0, 1, 1), (10, 0, 10), (3, 3, 0)))


def apply_rule(rule, case):
    return replace(case, predicted=rule.predict_classes(case.proba))


def compute_rate(rule, case, target):
    predicted = rule.predict_classes(case.proba)
    trials = {
        "precision": predicted == target.position,
        "recall": case.truth == target.position,
        "accuracy": ~rule.needs_review(case.proba),
    }
    return (predicted == case.truth)[trials[target.measure]].mean()


@pytest.mark.parametrize(
    "targets",
    [
        [Target("precision", 0.9, S)],
        [Target("recall", 0.95, V)],
        [Target("accuracy", 0.98)],
        [Target("recall", 0.9, V), Target("precision", 0.85, S)],
        [Target("recall", 0.7, S), Target("precision", 0.7, S)],
        [Target("recall", 0.8, N), Target("recall", 0.8, S), Target("recall", 0.8, V)],
    ],
)
def test_targets_hold_on_new_data_at_nominal_confidence(simulate, targets):
    population = simulate(60_000, seed=1000)
    rules = [find_rule(simulate(5000, seed), Goal(tuple(targets), 0.8)) for seed in range(40)]
    surplus = np.array([[compute_rate(r, population, t) - t.value for t in targets] for r in rules])
    assert (surplus >= 0).all(axis=1).mean() >= 0.8 - 2 * (0.8 * 0.2 / 40) ** 0.5
    if len(targets) == 1:
        assert np.median(surplus) < 0.03


def test_barely_infeasible_precision_is_rarely_guaranteed(simulate):
    """Every threshold has a precision of 0.88, so a naive search often accepts one by chance."""
    guaranteed = 0
    for seed in range(60):
        case = simulate(1500, seed, shares=(0.5, 0.5))
        truth = (np.random.default_rng(seed + 99).random(1500) < 0.88).astype(int)
        try:
            find_rule(replace(case, truth=truth), Goal((Target("precision", 0.89, S),)))
            guaranteed += 1
        except InputError:
            continue
    assert guaranteed <= 6


def test_a_target_holds_on_new_groups(simulate):
    population, target = simulate(60_000, seed=1000, groups=3000), Target("recall", 0.8, V)
    rules = [find_rule(simulate(4000, seed, groups=25), Goal((target,))) for seed in range(30)]
    assert np.mean([compute_rate(rule, population, target) >= 0.8 for rule in rules]) >= 0.9


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_perfect_model_keeps_its_predictions(simulate, measure):
    case = simulate(2000, signal=9)
    rule = find_rule(case, Goal((Target(measure, 0.8, S),)))
    assert np.array_equal(rule.predict_classes(case.proba), case.truth)


def test_two_classes_with_a_target_each_share_one_threshold(simulate):
    case = simulate(5000, shares=(0.7, 0.3))
    targets = (Target("recall", 0.7, S), Target("precision", 0.985, N))
    rule = find_rule(case, Goal(targets))
    assert len(rule.thresholds) == 1
    assert all(compute_rate(rule, case, target) > target.value for target in targets)


@pytest.mark.parametrize(
    ("options", "target", "reason"),
    [
        ({"count": 5000, "signal": 1}, Target("precision", 0.95, S), "does not reach it"),
        ({"count": 200}, Target("recall", 0.95, S), r"too few examples \(\d+ held.* needs 45"),
        ({"count": 5000, "groups": 6}, Target("recall", 0.9, V), "those of a group"),
        ({"count": 5000}, Target("recall", 1, V), "makes no errors"),
        ({"count": 500, "signal": 1}, Target("accuracy", 0.99), "not marked for review"),
    ],
)
def test_an_infeasible_target_names_the_best_that_can_be_guaranteed(
    simulate, options, target, reason
):
    case = simulate(**options)
    with pytest.raises(InputError, match=reason) as error:
        find_rule(case, Goal((target,)))
    best = float(re.search(r"guaranteed is ([\d.]+)\.$", str(error.value))[1])
    assert find_rule(case, Goal((replace(target, value=best),))) != DecisionRule()
    with pytest.raises(InputError):
        find_rule(case, Goal((replace(target, value=round(best + 0.001, 3)),)))


def test_conflict_raises_with_feasible_alternatives(simulate):
    case = simulate(8000)
    precision, recall = Target("precision", 0.9, S), Target("recall", 0.9, S)
    with pytest.raises(InputError, match="conflict") as error:
        find_rule(case, Goal((precision, recall)))
    lower = [float(value) for value in re.findall(r"to (0\.\d+)", str(error.value))]
    assert find_rule(case, Goal((replace(precision, value=lower[0]), recall))).thresholds
    assert find_rule(case, Goal((precision, replace(recall, value=lower[1])))).thresholds


def test_class_without_held_out_series_raises(simulate):
    case = simulate(500)
    with pytest.raises(InputError, match=r"0 held-out series.*Nothing can be guaranteed"):
        find_rule(case.take(case.truth != S), Goal((Target("recall", 0.5, S),)))


@pytest.mark.parametrize("score", ["macro_f1", "balanced_accuracy"])
def test_tuned_weights_approach_optimal_gain_on_new_data(simulate, score):
    population = simulate(30_000, seed=1000, signal=1.5)

    def compute_gain(rule):
        after = compute_decision_scores(apply_rule(rule, population).confusion)
        return after[score] - compute_decision_scores(population.confusion)[score]

    grid = np.geomspace(1, 16, 9)
    best = max(compute_gain(DecisionRule(weights=(1, s, v))) for s in grid for v in grid)
    assert (
        compute_gain(find_rule(simulate(4000, signal=1.5), Goal(maximize=score))) > 0.8 * best > 0
    )


def test_a_greater_beta_favours_the_recall_of_rare_classes(simulate):
    case, recall = simulate(4000), Target("recall", 0, S)
    low, high = (find_rule(case, Goal(maximize="f_beta", beta=beta)) for beta in (0.5, 3))
    assert compute_rate(high, case, recall) > compute_rate(low, case, recall) + 0.1


@pytest.mark.parametrize("objective", [{"maximize": "macro_f1"}, {"base_rule": COSTS}])
def test_target_is_a_constraint_on_the_objective(simulate, objective):
    case, easy, hard = simulate(5000), Target("recall", 0.5, V), Target("recall", 0.97, V)
    assert compute_rate(find_rule(case, Goal((easy,))), case, easy) < 0.6
    assert compute_rate(find_rule(case, Goal((easy,), **objective)), case, easy) > 0.75
    assert compute_rate(find_rule(case, Goal((hard,), **objective)), case, hard) > 0.97


def test_cost_matrix_reduces_mean_cost(simulate):
    scores = tune_rule(simulate(5000), Goal(base_rule=COSTS)).scores.set_index("score")
    assert scores.loc["mean_cost", "after"] < 0.8 * scores.loc["mean_cost", "before"]


def test_cross_validated_scores_are_unbiased(simulate):
    """The labels are independent of the probabilities, so any gain is overfitting."""
    cross_validated, in_sample = [], []
    for seed in range(15):
        case = simulate(150, seed, shares=(0.4, 0.3, 0.3), signal=1)
        case = replace(case, truth=np.random.default_rng(seed).permutation(case.truth))
        tuning = tune_rule(case, Goal(maximize="balanced_accuracy"))
        cross_validated.append(compute_decision_scores(tuning.after.confusion)["balanced_accuracy"])
        in_sample.append(
            compute_decision_scores(apply_rule(tuning.rule, case).confusion)["balanced_accuracy"]
        )
    assert np.mean(cross_validated) < 1 / 3 + 0.02 < np.mean(in_sample)


def test_target_table_has_thresholds_and_scores(simulate):
    goal = Goal((Target("recall", 0.95, V), Target("accuracy", 0.98)))
    tuning = tune_rule(simulate(8000), goal)
    assert tuning.targets["threshold"].tolist() == [
        tuning.rule.thresholds[0][1],
        tuning.rule.review_below,
    ]
    assert (tuning.targets["before"] < tuning.targets["target"]).all()
    assert (tuning.targets["after"] > tuning.targets["target"]).all()
    assert 0.5 < tuning.scores.set_index("score").loc["coverage", "after"] < 1
