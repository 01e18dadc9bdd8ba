import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split

from tsclf import FeatureExtractor, InputError, read
from tsclf.core.signals import Channel, Schema, SeriesMetadata, Signals
from tsclf.core.signals.limits import MAX_CHANNELS, MAX_LENGTH
from tsclf.io import to_signals

many_series = st.lists(st.lists(st.floats(-9, 9), max_size=6), min_size=1, max_size=6)


def make_signals(series):
    ids = np.arange(len(series))
    channels = {"value": Channel.from_series(series)}
    return Signals(ids, channels, labels=ids % 2, side=pd.DataFrame({"age": ids * 10.0}))


@given(many_series, st.data())
def test_subsets_keep_each_series_with_its_label_and_side_columns(series, data):
    rows = data.draw(st.lists(st.integers(0, len(series) - 1), min_size=1))
    original = make_signals(series)
    joined = Signals.concat([original[rows].pack(), original[rows]])
    assert [samples.tolist() for samples in joined] == [series[row] for row in rows * 2]
    assert joined.labels.tolist() == [row % 2 for row in rows * 2]
    assert joined.side["age"].tolist() == [row * 10 for row in rows * 2]


@given(many_series)
def test_metadata_has_lengths_and_extremes(series):
    metadata = SeriesMetadata.from_signals(make_signals(series))
    assert metadata.lengths["value"].tolist() == [len(s) for s in series]
    np.testing.assert_equal(metadata.lows["value"].values, [min(s, default=np.nan) for s in series])
    np.testing.assert_equal(
        metadata.highs["value"].values, [max(s, default=np.nan) for s in series]
    )


def test_digests_match_only_for_equal_samples():
    digests = SeriesMetadata.from_signals(make_signals([[1, 2], [1, 2], [2, 1], [1, 2, 0]])).digests
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_scikit_learn_splits_signals():
    signals = make_signals([[i, i] for i in range(8)])
    train, test = train_test_split(signals, test_size=2, random_state=0)
    assert sorted([*train.ids, *test.ids]) == list(range(8))
    assert [samples[0] for samples in test] == test.ids.tolist()


@pytest.mark.parametrize(
    "form", [np.asarray, list, pd.DataFrame, pd.Series, lambda X: np.array(X, np.int16)[:, None]]
)
def test_every_form_of_x_gives_the_same_series(form):
    X = [[1, 2, 3], [4, 5, 6]]
    assert [samples.tolist() for samples in to_signals(form(X))] == X


def test_unequal_lengths_with_several_channels():
    signals = to_signals([np.ones((2, 3)), np.zeros((2, 5))])
    assert list(signals.channels) == ["channel_0", "channel_1"]
    assert signals[1].shape == (2, 5)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(5.0), "Reshape"),
        ([["1", "x"]], "only numbers"),
        (pd.DataFrame({"t0": [1], "Label": [0]}), "'Label', which would be taken for samples"),
        ([np.ones((2, 3)), np.ones((3, 3))], "same channels"),
        (np.zeros((1, MAX_LENGTH + 1)), "limit is 1,000,000"),
        (np.zeros((1, MAX_CHANNELS + 1, 600)), "limit is 1,024"),
    ],
)
def test_invalid_x_is_rejected(X, message):
    with pytest.raises(InputError, match=message):
        to_signals(X)


def test_channels_are_matched_to_the_models_by_name():
    signals = to_signals(
        np.arange(4.0).reshape(1, 2, 2),
        Schema(
            channels=(
                "a",
                "b",
            )
        ),
    )
    assert to_signals(signals, Schema(channels=("b", "a")))[0].tolist() == [[2, 3], [0, 1]]
    with pytest.raises(InputError, match="'0' lacks the channel 'c'"):
        to_signals(
            signals,
            Schema(
                channels=(
                    "a",
                    "c",
                )
            ),
        )


MASKED = np.ma.masked_equal([[1, -999, 3], [4, 5, 6]], -999)


@pytest.mark.parametrize("X", [MASKED, list(MASKED), [[1, pd.NA, 3], [4, 5, 6]]])
def test_masked_and_missing_samples_are_gaps(X):
    for signals in (to_signals(X), read(X)):
        np.testing.assert_array_equal(list(signals), [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize("X", [{1, 2}, np.array(1.0), [[[1, 2], [1, 2, 3]]] * 2])
def test_non_array_input_is_rejected(X):
    with pytest.raises(InputError, match=r"Cannot read a|only numbers"):
        read(X)


@pytest.mark.parametrize("columns", [["s"], ["s", "t"], [0], [0, 1]])
def test_column_transformer_passes_columns_of_arrays(columns):
    X = np.random.default_rng(0).normal(size=(6, 2, 20))
    frame = pd.DataFrame({"s": list(X[:, 0]), "t": list(X[:, 1]), "age": range(6)})
    data = frame if "s" in columns else frame.to_numpy()
    transformer = make_column_transformer((FeatureExtractor(features="minimal"), columns))
    expected = FeatureExtractor(features="minimal").fit_transform(X[:, : len(columns)])
    np.testing.assert_array_equal(transformer.fit(data).transform(data), expected)
