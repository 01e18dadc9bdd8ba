from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tsclf.core.config.model import ModelConfig
from tsclf.core.config.sizes import get_size_profile
from tsclf.learners.dense import DensePredictor, quantize_weights
from tsclf.learners.lightgbm.boosting import EVALUATION_INTERVAL, find_best_rounds
from tsclf.learners.lightgbm.defaults import get_default_parameters, get_max_rows
from tsclf.learners.lightgbm.internals import RowStream
from tsclf.learners.mlp import ImportanceSampler, compute_gradients
from tsclf.learners.ridge import RidgePath
from tsclf.pipeline.stacking_weights import StackingWeights
from tsclf.tasks.classification.task import Classification
from tsclf.tasks.multilabel.task import Multilabel
from tsclf.tasks.regression.task import Regression

CLASSES = Classification(np.arange(3))
NUMBERS = Regression("squared_error", 0.0, 1.0, None, None)
MEDIANS = Regression("absolute_error", 0.0, 1.0, None, None)


@pytest.mark.parametrize("task", [CLASSES, NUMBERS, MEDIANS])
def test_the_networks_gradients_equal_finite_differences(task):
    rng, sizes = np.random.default_rng(0), [4, 5, 3, task.output_count]
    layers = [rng.normal(0, 0.5, pair) for pair in pairwise(sizes)]
    biases = [rng.normal(0, 0.5, size) for size in sizes[1:]]
    batch, targets = rng.normal(size=(9, 4)), rng.integers(3, size=9)
    weights = rng.dirichlet(np.ones(9))

    def compute_loss():
        active = batch
        for layer, bias in zip(layers[:-1], biases[:-1], strict=True):
            active = np.maximum(active @ layer + bias, 0)
        return task.compute_loss(active @ layers[-1] + biases[-1], targets)[0] @ weights

    actual, _ = compute_gradients(task, layers, biases, batch, targets, weights)
    for values, gradient in zip(layers + biases, actual, strict=True):
        for index in np.ndindex(values.shape):
            before = compute_loss()
            values[index] += 1e-7
            assert gradient[index] == pytest.approx((compute_loss() - before) / 1e-7, abs=1e-5)
            values[index] -= 1e-7


@pytest.mark.parametrize("focus", [0.0, 0.5])
def test_hard_rows_are_drawn_more_often_and_count_for_more_only_with_a_focus(focus):
    rng = np.random.default_rng(0)
    weights, is_hard = rng.uniform(0.5, 2, 200), np.arange(200) < 20
    sampler = ImportanceSampler(weights, focus, rng)
    sampler.record_gradients(np.arange(200), np.where(is_hard, 0.9, 0.001))
    rows, drawn = map(np.concatenate, zip(*sampler.iter_batches(400, 64), strict=True))
    fraction = weights[is_hard].sum() / weights.sum()
    counted = drawn[is_hard[rows]].sum() / drawn.sum()
    assert set(rows) == set(range(200)) and is_hard[rows].mean() > 5 * fraction
    assert counted > 2 * fraction if focus else counted == pytest.approx(fraction, rel=0.02)


@pytest.mark.parametrize(
    ("period", "use_fewer_rounds", "expected"),
    [(2, True, 125_000), (5, True, 50_000), (5, False, 400_000)],
)
def test_trees_subsample_only_a_dominant_class(period, use_fewer_rounds, expected):
    rows = np.arange(100_000)
    strata = (rows % period == 0).astype(int)
    problem = SimpleNamespace(strata=strata, training_rows=rows, task=CLASSES, config=ModelConfig())
    assert get_max_rows(problem, "selected", use_fewer_rounds) == expected


@pytest.mark.parametrize(
    ("members", "rounds", "row_count"), [(None, 10, 30_000), (["lightgbm"], 30, 400_000)]
)
def test_many_labels_limit_the_trees_unless_they_are_the_only_learner(members, rounds, row_count):
    rows = np.arange(100_000)
    problem = SimpleNamespace(
        strata=rows % 200,
        training_rows=rows,
        size=len(rows),
        profile=get_size_profile(len(rows)),
        task=Multilabel(np.arange(200), np.full(200, 0.1)),
        config=ModelConfig(members=members),
    )
    assert get_default_parameters(problem, 600, "selected", False)["num_iterations"] == rounds
    assert get_max_rows(problem, "selected", False) == row_count


@pytest.mark.parametrize("columns", [3, 60])
@pytest.mark.parametrize("unit_size", [1, 7])
def test_ridge_leave_out_equals_refitting(columns, unit_size):
    rng = np.random.default_rng(0)
    X, targets = rng.normal(2, size=(30, columns)).astype(np.float32), rng.normal(size=(30, 2))
    weights, units = rng.uniform(0.3, 2, 30), rng.permutation(30) // unit_size
    path = RidgePath(X.copy(), targets, weights)
    left_out = path.predict_left_out(units)
    for index, penalty in enumerate(path.penalties):
        reference = Ridge(penalty).fit(X.astype(float), targets, weights)
        coefficients, intercepts = path.solve(index)
        np.testing.assert_allclose(X @ coefficients + intercepts, reference.predict(X), atol=1e-4)
        for out in (units == unit for unit in range(4)):
            rest = Ridge(penalty).fit(X[~out].astype(float), targets[~out], weights[~out])
            np.testing.assert_allclose(left_out[index, out], rest.predict(X[out]), atol=2e-3)


def test_a_quantized_layer_is_exact_in_float32_and_close_to_the_original():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.025, (1600, 32))
    points = np.vstack([rng.normal(size=(40, 1600)).clip(-4, 4), 4 * np.sign(weights.T)])
    layer = DensePredictor(None, None, [quantize_weights(weights)], [np.zeros(32)])
    given, actual = layer.compute_activations(points.astype(np.float32))
    assert given.dtype == np.float32
    np.testing.assert_array_equal(actual, given.astype(float) @ layer.weights[0].astype(float))
    assert np.std(actual[:40] - points[:40] @ weights) < 0.03


def test_the_stack_calibrates_an_underconfident_learner_and_drops_a_useless_one():
    rng, priors = np.random.default_rng(0), np.array([0.7, 0.2, 0.1])
    targets = rng.choice(3, 6000, p=priors)
    log_ratios = rng.normal(np.eye(3)[targets])
    evidence = np.array([log_ratios / 4, rng.normal(size=(6000, 3))])
    start = StackingWeights.from_priors("stack", np.ones(2), np.zeros(3))
    stack = start.fit(CLASSES, evidence, targets, np.ones(6000))
    assert stack.learner_weights.tolist() == [pytest.approx(4, rel=0.1), 0]
    np.testing.assert_allclose(CLASSES.apply_link(stack.offsets[0]), priors, atol=0.02)


def test_a_vote_averages_probabilities_by_the_given_weights():
    proba = np.array([[[0.6, 0.3, 0.1]], [[0.2, 0.2, 0.6]]])
    stack = StackingWeights.from_priors("vote", np.array([3.0, 1.0]), np.zeros(3))
    np.testing.assert_allclose(
        stack.combine_evidence(CLASSES, np.log(proba)), [[0.5, 0.275, 0.225]]
    )


def test_regression_stacking_weights_the_less_noisy_learner_more():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=5000)
    evidence = rng.normal(targets, [[0.1], [0.2]])[..., None]
    start = StackingWeights.from_priors("stack", np.ones(2), np.zeros(1))
    stack = start.fit(NUMBERS, evidence, targets, np.ones(5000))
    np.testing.assert_allclose(stack.learner_weights, [0.8, 0.2], atol=0.03)


@pytest.mark.parametrize(
    ("stopping_rounds", "best", "evaluation_count"),
    [(20, [20, 50], 7), (40, [60, 50], 10), (0, [100, 100], 10)],
)
def test_early_stopping_is_independent_per_tuning_mask(stopping_rounds, best, evaluation_count):
    errors = np.array([[5, 3, 4, 4, 4, 1, 2, 2, 2, 2], [9, 8, 7, 6, 5, 6, 7, 8, 9, 9]]).T
    requested_rounds = []

    def add_rounds(rounds):
        requested_rounds.append(rounds)
        return errors[len(requested_rounds) - 1]

    assert find_best_rounds(add_rounds, 10 * EVALUATION_INTERVAL, stopping_rounds).tolist() == best
    assert requested_rounds == [EVALUATION_INTERVAL] * evaluation_count


def test_lightgbm_gets_the_right_rows_in_any_request_order():
    rows = np.arange(40.0).reshape(20, 2)
    stream = RowStream(lambda indices: iter(np.array_split(rows[indices], 3)), np.arange(0, 20, 2))
    for key in (slice(0, 3), slice(3, 10), slice(2, 5), 7, [4, 1], slice(0, 10, 3)):
        np.testing.assert_array_equal(stream[key], rows[::2][key])
