"""A Series is joined by id where it can only mean that, and nothing is ever paired on a guess."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, train_test_split

from tsclf import InputError, Signals
from tsclf.core.signals import Schema
from tsclf.estimators.pairing import align_values


def create_named_signals(ids, labels=None):
    return Signals(
        np.array(ids), {}, labels=labels and np.array(labels), schema=Schema.from_dict({"id": "id"})
    )


def create_numbered_signals(count):
    return Signals(np.arange(count), {}, schema=Schema.from_dict({"id": None}))


def align_letters(X, index, name=None):
    """The values a, b, c... under `index`, in the order in which they reach the series of `X`."""
    y = pd.Series([*"abcdef"][: len(index)], pd.Index(index, name=name))
    signals = X if isinstance(X, Signals) else create_numbered_signals(len(X))
    return "".join(align_values(y, "y", X, signals))


@pytest.mark.parametrize(
    ("X", "index", "expected"),
    [
        (create_named_signals([*"xyz"]), [*"zxy"], "bca"),
        (create_named_signals([0, 1, 2]), [2, 0, 1], "bca"),
        (create_named_signals([*"zx"]), [*"xyz"], "ca"),
        (create_named_signals(["10", "2", "1"]), [1, 2, 10], "cba"),
        (create_named_signals(["007", "010"]), [10.0, 7.0], "ba"),
        (create_named_signals([1, 2]), ["2", "1"], "ba"),
        (create_named_signals([*"xxyyy"]), [*"yx"], "bbaaa"),
        (create_named_signals([1, 1, 0]), range(2), "bba"),
        (pd.DataFrame(index=[*"xyz"]), [*"zxy"], "bca"),
        (pd.DataFrame(index=[5, 3, 4]), [3, 4, 5], "cab"),
    ],
)
def test_by_id(X, index, expected):
    assert align_letters(X, index) == expected


@pytest.mark.parametrize(
    ("X", "index"),
    [
        (np.zeros((3, 2)), [2, 0, 1]),
        (create_numbered_signals(3), [40, 2, 17]),
        (create_numbered_signals(3), [*"xyz"]),
        (create_named_signals([*"xyz"]), range(3)),
        (create_named_signals([*"xyz"]), [40, 2, 17]),
        (create_named_signals([3, 1, 2]), range(3)),
        (create_named_signals([41, 3, 18]), [40, 2, 17]),
        (create_named_signals([1, 1, 0, 0]), range(4)),
        (create_named_signals([1, 1, 0, 0]), [0, 1, 5, 6]),
        (create_named_signals([*"xxy"]), [*"xxy"]),
        (create_named_signals([1, 2, 3, 4]), [0, 1, 0, 1]),
        (create_named_signals([2, 0, 1], labels=[*"abc"]), range(3)),
        (pd.DataFrame(index=[5, 5, 4]), [5, 5, 4]),
    ],
)
def test_by_position(X, index):
    assert align_letters(X, index) == "abcd"[: len(index)]


@pytest.mark.parametrize(
    ("X", "index", "message"),
    [
        (create_named_signals([2, 0, 1]), range(3), "may only hold row numbers"),
        (create_numbered_signals(3), [2, 0, 1], "may only hold row numbers"),
        (pd.DataFrame(index=[2, 0, 1]), range(3), "may only hold row numbers"),
        (create_named_signals([*"xyz"]), [*"yxq"], "lacks the ids 'z'"),
        (create_named_signals([*"xyz"]), [*"yx"], "lacks the ids 'z'"),
        (create_named_signals([*"xy"]), ["y.csv", "x.csv"], "lacks the ids 'x'"),
        (create_named_signals([*"xxy"]), [*"yxx"], "different values for one id"),
        (create_named_signals([0, 1]), range(6), "2 series, but y has 6"),
        (create_named_signals([*"xyz"]), range(2), "3 series, but y has 2"),
    ],
)
def test_ambiguous_index_raises(X, index, message):
    with pytest.raises(InputError, match=message):
        align_letters(X, index)


def test_index_name_or_long_table_resolves_ambiguity():
    assert align_letters(create_named_signals([2, 0, 1]), range(3), name="id") == "cab"
    assert align_letters(create_named_signals([2, 0]), range(3), name="id") == "ca"
    assert (
        align_letters(
            replace(
                create_named_signals([2, 0, 1]),
                schema=Schema.from_dict({"id": "id", "layout": "long"}),
            ),
            range(3),
        )
        == "cab"
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_split_by_position_never_pairs_wrongly(seed):
    ids = np.random.default_rng(seed).permutation(30)
    X = replace(create_named_signals(ids), schema=Schema.from_dict({"id": "id", "layout": "long"}))
    by_id = pd.Series(np.arange(30) * 10)
    parts = [*train_test_split(np.arange(30), random_state=seed), *next(KFold(2).split(ids))]
    for rows in parts:
        assert (align_values(by_id.loc[ids].iloc[rows], "y", X, X[rows]) == ids[rows] * 10).all()
        with pytest.raises(InputError, match="splits by position"):
            align_values(by_id.iloc[rows], "y", X, X[rows])
