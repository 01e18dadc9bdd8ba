import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.errors import TsclfWarning
from tsclf.core.signals import SeriesMetadata
from tsclf.validation.splits import make_splits
from tsclf.validation.units import find_independent_units


@pytest.fixture
def windows(metadata):
    """Metadata of windows from a row of labels for each recording."""

    def build(labels):
        recordings, start = np.indices(labels.shape).reshape(2, -1)
        return metadata(labels.size, id=recordings, label=labels.ravel(), start=start, end=start)

    return build


def create_metadata(X, **columns):
    return SeriesMetadata(SeriesMetadata.from_signals(tsclf.read(X)).frame.assign(**columns))


def find_shared_values(splits, values):
    return {value for a, b in splits.pairs for value in set(values[a]) & set(values[b])}


RNG = np.random.default_rng(0)
ONE_EACH = np.repeat(np.arange(20)[:, None] % 2, 60, axis=1)
LABELS = {
    "one label each": ONE_EACH,
    "four recordings": ONE_EACH[:4],
    "one change each": ONE_EACH ^ (np.arange(60) > RNG.integers(10, 50, (20, 1))),
    "a flickering label": ONE_EACH ^ (RNG.random((20, 60)) < 0.15),
    "cycles to failure": np.minimum(np.arange(60.0)[::-1], 45) + 0 * ONE_EACH,
    "a noisy trend": np.arange(60) + RNG.normal(0, 3, (20, 60)),
    "frequent changes": RNG.integers(2, size=(6, 60)),
    "two long recordings": np.sin(np.arange(400) / 8) + np.array([[0], [1.0]]),
    "a noisy number each": RNG.normal(size=(20, 1)) + RNG.normal(0, 0.5, (20, 60)),
}


@pytest.mark.parametrize("method", ["auto", "holdout", "kfold"])
@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_several_recordings_are_split_by_recording_regardless_of_labels(windows, labels, method):
    series, strata = windows(labels), (labels.ravel() > labels.mean()).astype(int)
    splits = make_splits(series, strata, method=method, are_classes=labels.dtype.kind != "f")
    assert splits.description.endswith("by recording")
    assert not find_shared_values(splits, series.ids)
    assert find_independent_units(series).tolist() == series.ids.tolist()


def test_the_folds_of_recordings_are_stratified(windows):
    splits = make_splits(windows(ONE_EACH), ONE_EACH.ravel())
    assert [ONE_EACH.ravel()[test_rows].mean() for _, test_rows in splits.pairs] == [0.5] * 5


@pytest.mark.parametrize(("recording_count", "method"), [(1, "auto"), (6, "time")])
def test_forward_validation_needs_one_recording_or_the_option(windows, recording_count, method):
    labels = RNG.integers(2, size=(recording_count, 200)).repeat(5, axis=1)
    splits = make_splits(windows(labels), labels.ravel(), method=method)
    assert splits.is_forward
    assert splits.units.max() > 50


def test_a_trending_recording_has_few_independent_blocks(windows):
    labels = RNG.normal(np.arange(1000), 30)[None]
    assert 2 <= find_independent_units(windows(labels)).max() + 1 <= 5


def test_one_recording_per_class_warns(windows):
    with pytest.warns(TsclfWarning, match="too few recordings"):
        splits = make_splits(windows(ONE_EACH[:2]), ONE_EACH[:2].ravel())
    assert splits.description.endswith("within the same recordings")
    assert find_independent_units(windows(ONE_EACH[:2])).max() == 1


@pytest.mark.parametrize("method", ["auto", "holdout", "time"])
@pytest.mark.parametrize("grouped", [False, True])
def test_duplicates_are_never_in_both_train_and_test(method, grouped):
    originals = RNG.permutation(np.arange(150) % 60)
    columns = {"group": np.arange(150) // 5} if grouped else {}
    series = create_metadata(RNG.normal(size=(60, 8))[originals], **columns)
    splits = make_splits(series, originals % 2, method=method)
    assert not find_shared_values(splits, originals)
    assert not (grouped and find_shared_values(splits, series.groups))


def test_copies_and_copied_groups_count_as_one_unit():
    X = np.tile(RNG.normal(size=(30, 8)), (2, 1))
    assert find_independent_units(create_metadata(X[:30])) is None
    assert find_independent_units(create_metadata(X)).tolist() == [*range(30)] * 2
    assert find_independent_units(create_metadata(X, group=np.arange(60) // 5)).max() == 5


def test_one_original_per_class_warns():
    labels = np.arange(40) % 2
    series = create_metadata(RNG.normal(size=(2, 8))[labels])
    with pytest.warns(TsclfWarning, match="copies of a few"):
        assert make_splits(series, labels).description.endswith("copies on both sides")
    assert find_independent_units(series).max() == 1


def test_constant_series_are_not_duplicates():
    labels = np.arange(60) % 2
    series = create_metadata(RNG.normal(size=(60, 8)) * labels[:, None])
    assert find_independent_units(series) is None
    test_rows = np.concatenate([test_rows for _, test_rows in make_splits(series, labels).pairs])
    assert pd.Series(labels[test_rows]).value_counts().tolist() == [30, 30]


def test_a_rare_class_in_each_recording_does_not_prevent_holding_them_out(windows):
    labels = RNG.integers(2, size=(3, 60))
    labels[:, 0] = [2, 3, 4]
    splits = make_splits(windows(labels), labels.ravel())
    assert splits.description == "3-fold cross-validation by recording"
