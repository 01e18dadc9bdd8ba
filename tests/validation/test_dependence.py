"""Near-duplicates and overlapping windows are found, and merely similar series are not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import tsclf
from tsclf.core.signals import SeriesMetadata
from tsclf.validation.fingerprint import TrainingFingerprint
from tsclf.validation.splits import make_splits
from tsclf.validation.units import annotate_dependence, find_independent_units
from tsclf.workflow.simulation import simulate_beats

SEEDS = st.integers(0, 10_000)
COPIES = {
    "5 decimals": lambda X, rng: X.round(5),
    "2 decimals": lambda X, rng: X.round(2),
    "float32": lambda X, rng: X.astype(np.float32),
    "jitter": lambda X, rng: rng.normal(X, 0.002),
    "another unit": lambda X, rng: 1000 * X + 273.15,
}


def annotate(X, batch_count=3):
    signals = tsclf.read(X)
    batches = [signals[rows] for rows in np.array_split(np.arange(len(signals)), batch_count)]
    return annotate_dependence(
        SeriesMetadata.from_signals(signals), lambda function: [*map(function, batches)]
    )


def assert_same_partition(units, expected):
    assert len(set(zip(units, expected, strict=True))) == len(set(units)) == len(set(expected))


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("shape", [(200, 50), (200, 3, 40), (20, 5000)])
def test_a_near_duplicate_shares_the_unit_of_its_original(copy, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    units = find_independent_units(annotate(np.concatenate([X, copy(X, rng)])))
    assert units.tolist() == [*range(len(X))] * 2


def test_many_jittered_copies_are_one_unit():
    rng = np.random.default_rng(0)
    originals = np.arange(30).repeat(40)
    X = rng.normal(rng.normal(size=(30, 60)).cumsum(axis=1)[originals], 0.002)
    assert_same_partition(find_independent_units(annotate(X)), originals)


TIME = np.linspace(0, 4 * np.pi, 64, endpoint=False)
SIMILAR = {
    "beats": lambda rng: simulate_beats(2000)[0],
    "one template": lambda rng: rng.normal(np.sin(TIME), 0.02, (2000, 64)),
    "amplitudes": lambda rng: np.linspace(1, 2, 50)[:, None] * np.sin(TIME),
    "levels": lambda rng: np.arange(50.0)[:, None] + TIME,
    "small integers": lambda rng: rng.integers(3, size=(2000, 40)).astype(float),
    "zero padding": lambda rng: np.pad(rng.normal(size=(500, 20)), ((0, 0), (15, 15))),
    "common prefix": lambda rng: np.hstack(
        [np.tile(rng.random(30), (500, 1)), rng.random((500, 30))]
    ),
}


@pytest.mark.parametrize("simulate", SIMILAR.values(), ids=SIMILAR)
def test_similar_series_stay_independent(simulate):
    assert find_independent_units(annotate(simulate(np.random.default_rng(0)))) is None


@pytest.mark.parametrize("length", [3, 64])
def test_a_dense_family_does_not_chain_into_large_units(length):
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (3000, 1))
    units = find_independent_units(annotate(np.sin(TIME[:length] + phases)))
    assert np.bincount(units).max() <= 10


@given(SEEDS, st.integers(1, 38), st.booleans(), st.sampled_from([1, 3]))
def test_shuffled_overlapping_windows_are_traced_to_their_walk(seed, step, standardize, channels):
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(6, channels, 300)).cumsum(axis=2)
    windows = sliding_window_view(walks, 50, axis=2)[:, :, ::step].swapaxes(1, 2)
    if standardize:
        windows = (windows - windows.mean(3, keepdims=True)) / windows.std(3, keepdims=True)
    walk_ids, indices = np.indices(windows.shape[:2]).reshape(2, -1)
    order = rng.permutation(len(walk_ids))
    series = annotate(windows.reshape(-1, channels, 50)[order])
    assert_same_partition(find_independent_units(series), walk_ids[order])
    starts = series.frame["overlap:start"] - step * indices[order]
    assert (starts.groupby(walk_ids[order]).nunique() == 1).all()


def test_a_crop_shares_the_unit_of_the_series_that_contains_it():
    originals = list(np.random.default_rng(0).normal(size=(20, 100)))
    crops = [series[i : 60 + 2 * i] for i, series in enumerate(originals)]
    assert find_independent_units(annotate(originals + crops)).tolist() == [*range(20)] * 2


def test_windows_of_a_single_walk_are_split_forward_with_a_gap():
    rng = np.random.default_rng(0)
    order = rng.permutation(200)
    windows = sliding_window_view(rng.normal(size=1035).cumsum(), 40)[::5][order]
    splits = make_splits(annotate(windows), order % 2)
    assert splits.is_forward
    assert all(order[test].min() - order[train].max() >= 8 for train, test in splits.pairs)


def test_a_fingerprint_recognizes_series_rounded_copies_and_groups():
    X = np.random.default_rng(0).normal(size=(300, 40))
    training = SeriesMetadata(annotate(X[:200]).frame.assign(group=np.arange(200) // 20))
    scored = annotate(np.vstack([X[:30], X[30:50].round(6), X[200:]]))
    scored = SeriesMetadata(scored.frame.assign(group=(np.arange(150) // 10 + 7).astype(str)))
    overlap = TrainingFingerprint.from_series(training).find_overlap(scored)
    assert overlap.is_training_series.tolist() == [True] * 50 + [False] * 100
    assert overlap.is_training_group.tolist() == [True] * 30 + [False] * 120
    assert (overlap.series_count, overlap.group_count, overlap.is_exact) == (50, 3, True)


def test_a_fingerprint_has_a_bounded_size_and_estimates_the_overlap():
    series = annotate(np.random.default_rng(0).normal(size=(6000, 20)))
    fingerprint = TrainingFingerprint.from_series(series.take(slice(4000)), max_count=500)
    assert len(fingerprint.digests) == len(fingerprint.sketch_hashes) == 500
    assert fingerprint.find_overlap(series.take(slice(4000))).series_count == 4000
    assert fingerprint.find_overlap(series.take(slice(4000, None))).series_count == 0
    overlap = fingerprint.find_overlap(series.take(slice(2000, None)))
    assert overlap.series_count == pytest.approx(2000, rel=0.15)
