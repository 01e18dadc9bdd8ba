import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsclf.core.config.sizes import LARGE
from tsclf.core.errors import InputError, TsclfWarning
from tsclf.validation.assignment import MANY_UNITS
from tsclf.validation.splits import make_splits

METHODS = ["auto", "holdout", "kfold", "group", "time"]


def get_test_rows(splits):
    return np.concatenate([test_rows for _, test_rows in splits.pairs])


def test_folds_hold_each_row_out_once_and_share_each_class_evenly(metadata):
    codes = np.repeat([0, 1, 2], [83, 21, 7])
    splits = make_splits(metadata(len(codes)), codes)
    assert splits.description == "5-fold cross-validation stratified by class"
    assert sorted(get_test_rows(splits)) == list(range(len(codes)))
    counts = np.array([np.bincount(codes[test_rows]) for _, test_rows in splits.pairs])
    assert np.ptp(counts, axis=0).max() == 1
    for train, test_rows in splits.pairs:
        assert sorted([*train, *test_rows]) == list(range(len(codes)))


def test_large_data_sets_one_part_aside_unless_folds_are_asked_for(metadata):
    codes = np.arange(LARGE.min_series_count) % 10 // 9
    [(_, test_rows)] = make_splits(metadata(LARGE.min_series_count), codes, holdout=0.1).pairs
    assert np.bincount(codes[test_rows]).tolist() == [900, 100]
    assert len(make_splits(metadata(LARGE.min_series_count), codes, folds=3).pairs) == 3


def test_the_seed_decides_the_split(metadata):
    codes = np.arange(50) % 2
    first, again, other = (
        get_test_rows(make_splits(metadata(50), codes, seed=s)) for s in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("options", [{}, {"folds": 2}, {"method": "holdout", "holdout": 0.8}])
@pytest.mark.parametrize("seed", range(3))
def test_every_model_learns_classes_of_one_or_two_members(metadata, options, seed):
    codes = np.repeat([0, 1, 2, 3], [12, 1, 2, 9])
    for train, _ in make_splits(metadata(len(codes)), codes, seed=seed, **options).pairs:
        assert set(codes[train]) == {0, 1, 2, 3}


@given(st.integers(0, 999), st.sampled_from([2, 3, 7, 40]), st.sampled_from(METHODS))
def test_group_is_never_in_both_train_and_test(metadata, seed, count, method):
    rng = np.random.default_rng(seed)
    codes, groups = rng.integers(3, size=200), rng.integers(count, size=200).astype(str)
    splits = make_splits(metadata(200, group=groups), codes, method=method, seed=seed)
    assert "by group" in splits.description
    assert len(set(get_test_rows(splits))) == len(get_test_rows(splits)) > 0
    for train, test_rows in splits.pairs:
        assert not set(groups[train]) & set(groups[test_rows])


def test_round_robin_assignment_keeps_groups_together(metadata):
    groups = np.arange(3 * MANY_UNITS + 3) // 3
    codes = (groups % 50 == 0).astype(int)
    for train, test_rows in make_splits(metadata(len(groups), group=groups), codes).pairs:
        assert not set(groups[train]) & set(groups[test_rows])
        assert codes[test_rows].mean() == pytest.approx(0.02, abs=0.002)


def test_groups_are_spread_so_that_each_fold_has_the_rare_class(metadata):
    groups = np.arange(400) // 20
    codes = ((groups < 5) & (np.arange(400) % 2 == 0)).astype(int)
    splits = make_splits(metadata(400, group=groups), codes)
    assert [(len(test_rows), codes[test_rows].sum()) for _, test_rows in splits.pairs] == [
        (80, 10)
    ] * 5


def test_a_hold_out_leaves_the_only_group_of_a_class_in_training(metadata):
    groups = np.arange(100) // 10
    codes = np.where(groups == 3, 2, np.arange(100) % 2)
    series = metadata(100, group=groups)
    [(train, _)] = make_splits(series, codes, method="holdout", holdout=0.7).pairs
    assert 2 in codes[train]


@given(
    st.integers(1, 12), st.integers(1, 15), st.sampled_from(["auto", "holdout", "kfold", "time"])
)
def test_forward_validation_leaves_a_gap_within_each_id(metadata, window, step, method):
    order = np.random.default_rng(0).permutation(300)
    ids = np.repeat(["a", "b"], [200, 100] if method == "time" else [245, 55])[order]
    start = pd.Timestamp("2020") + pd.to_timedelta(order * step, "min")
    end = start + pd.Timedelta(minutes=window - 1)
    splits = make_splits(metadata(300, id=ids, start=start, end=end), order % 2, method=method)
    assert "forward in time, with a gap" in splits.description
    for train, test_rows in splits.pairs:
        for name in "ab":
            past, future = train[ids[train] == name], test_rows[ids[test_rows] == name]
            between = (start > end[past].max()) & (end < start[future].min()) & (ids == name)
            assert 1 <= between.sum() <= 2


def test_windows_that_overlap_another_group_are_not_learned_from(metadata):
    start = np.arange(120)
    series = metadata(120, id=0, group=start // 30, start=start, end=start + 9)
    for train, test_rows in make_splits(series, start % 2).pairs:
        assert abs(train[:, None] - test_rows).min() > 9


def test_short_recordings_are_split_by_recording(metadata):
    ids, start = np.arange(60) // 3, np.arange(60) % 3
    splits = make_splits(metadata(60, id=ids, start=start, end=start + 9), ids % 2)
    assert splits.description.endswith("by recording")
    assert not any(set(ids[train]) & set(ids[test_rows]) for train, test_rows in splits.pairs)


def test_time_without_windows_follows_the_rows(metadata):
    [(train, test_rows)] = make_splits(
        metadata(50), np.arange(50) % 2, method="time", folds=1
    ).pairs
    assert (train.tolist(), test_rows.tolist()) == (list(range(40)), list(range(40, 50)))


def test_one_group_is_split_with_a_warning_unless_groups_were_asked_for(metadata):
    series, codes = metadata(20, group="a"), np.arange(20) % 2
    with pytest.warns(TsclfWarning, match="one group"):
        assert "group" not in make_splits(series, codes).description
    with pytest.raises(InputError, match="two groups"):
        make_splits(series, codes, method="group")


def test_a_class_for_each_of_two_groups_cannot_be_validated(metadata):
    codes = np.arange(20) % 2
    with pytest.raises(InputError, match="no split leaves two classes"):
        make_splits(metadata(20, group=codes), codes)
