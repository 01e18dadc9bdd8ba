"""Saliency and explanations on signals with a known discriminative segment."""

import numpy as np
import pytest

import tsclf
from tsclf.explain import Occlusion

FAST_SETTINGS = {"features": ["minimal", "samples", "intervals"], "folds": 2, "n_jobs": 1}
LENGTH, SEGMENT = 96, slice(56, 68)


def make_signals(sizes, channels=3, seed=0):
    """Return noise, plus a bump of each of `sizes` in one segment of the second channel."""
    X = np.random.default_rng(seed).normal(size=(len(sizes), channels, LENGTH))
    X[:, 1, SEGMENT] += np.multiply.outer(sizes, np.hanning(14)[1:-1])
    return X


def find_peaks(saliency):
    return np.unravel_index(saliency.reshape(len(saliency), -1).argmax(axis=1), saliency.shape[1:])


def compute_hit_rate(saliency):
    channel, time = find_peaks(saliency)
    return np.mean((channel == 1) & (time >= SEGMENT.start) & (time < SEGMENT.stop))


@pytest.fixture(scope="module")
def classifier():
    y = np.arange(120) % 2
    return tsclf.SignalClassifier(**FAST_SETTINGS).fit(
        make_signals(5 * y), np.array(["flat", "bump"])[y]
    )


@pytest.mark.parametrize("size", [5, 0], ids=["present", "absent"])
def test_saliency_peaks_in_discriminative_segment(classifier, size):
    saliency = classifier.saliency(make_signals(np.full(20, size), seed=1))
    assert saliency.shape == (20, 3, LENGTH)
    assert compute_hit_rate(saliency) >= 0.9


def test_regression_saliency_peaks_in_segment_for_high_and_low_targets():
    y = np.linspace(0, 10, 120)
    model = tsclf.SignalRegressor(**FAST_SETTINGS).fit(make_signals(y), y)
    X = make_signals(np.repeat([0.5, 9.5], 10), seed=1)
    assert compute_hit_rate(model.saliency(X)) >= 0.9
    first = model.explain(X).iloc[-1]
    assert first["low_typical_1"] != first["high_typical_1"] and first["contribution_1"] > 0


def test_saliency_identifies_offset_in_one_of_many_channels():
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(size=(80, 70, 36))
    X[:, 41] += 3 * y[:, None]
    model = tsclf.SignalClassifier(**FAST_SETTINGS | {"features": "minimal"}).fit(X[:70], y[:70])
    assert (model.saliency(X[70:]).sum(axis=2).argmax(axis=1) == 41).all()
    assert Occlusion(model).count_predictions(1024) < 250


def test_saliency_is_independent_of_batch_and_serialization(classifier, tmp_path):
    X = make_signals(np.arange(6), seed=2)
    classifier.save(tmp_path / "model.tsclf")
    single = tsclf.load(tmp_path / "model.tsclf").saliency(X[4:5])
    np.testing.assert_allclose(single[0], classifier.saliency(X)[4], atol=1e-4)


def test_a_shorter_series_is_padded_with_nan():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = [rng.normal(3 * label, 1, rng.integers(5, 40)) for label in y]
    saliency = tsclf.SignalClassifier(features="minimal", folds=2).fit(X, y).saliency(X[:5])
    assert np.isfinite(saliency).sum(axis=(1, 2)).tolist() == [len(x) for x in X[:5]]


def test_explanation_has_description_and_class_medians():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(10 * y[:, None], 1, (60, 30))
    model = tsclf.SignalClassifier(features={"mean": None}, folds=2).fit(X, np.array([*"ab"])[y])
    row = model.explain(X[1:2], 1).iloc[0]
    assert (row["rival"], row["meaning_1"][:23]) == ("a", "The mean of the samples")
    expected = [X[1].mean(), *(np.median(X[y == c].mean(axis=1)) for c in (1, 0))]
    actual = row[["value_1", "typical_1", "rival_typical_1"]].tolist()
    np.testing.assert_allclose(actual, expected, atol=0.03)


def test_shared_padding_has_no_saliency():
    y = np.arange(80) % 2
    X = np.pad(3 + make_signals(5 * y)[:, 1], ((0, 0), (0, 64)))
    saliency = tsclf.SignalClassifier(**FAST_SETTINGS).fit(X, y).saliency(X[:10])
    assert abs(saliency[..., LENGTH + 20 :]).max() < 1e-4 < saliency.max()
