import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import map_serially, open_source, to_signals

CHANNELS = ["left", "right"]


def join_samples(samples, separator=","):
    return separator.join(map(repr, samples.tolist()))


def make_long_frame(series, labels):
    rows = [
        (number, step, *pair, label)
        for number, (samples, label) in enumerate(zip(series, labels, strict=True))
        for step, pair in enumerate(samples.T.tolist())
    ]
    return pd.DataFrame(rows, columns=["id", "time", *CHANNELS[: len(series[0])], "label"])


def iter_layouts(series, labels, directory, rng):
    """The series, each as (channel, time), saved in each layout that can hold them."""
    names, longest = CHANNELS[: len(series[0])], max(s.shape[1] for s in series)
    metadata = pd.DataFrame({"id": range(len(series)), "label": labels})
    padded = np.array(
        [np.pad(s, [(0, 0), (0, longest - s.shape[1])], constant_values=np.nan) for s in series]
    )

    def write_csv(frame, name, **options):
        frame.to_csv(directory / name, index=False, **options)
        return directory / name

    packed = metadata.assign(
        **{n: [join_samples(s[c]) for s in series] for c, n in enumerate(names)}
    )
    yield write_csv(packed, "packed.csv")
    yield write_csv(packed, "packed.csv.gz")
    yield [write_csv(packed[:3], "first.csv"), write_csv(packed[3:], "second.csv")]
    lists = metadata.assign(**{n: [s[c] for s in series] for c, n in enumerate(names)})
    lists.to_parquet(directory / "lists.parquet")
    yield directory / "lists.parquet"

    long = make_long_frame(series, labels)
    yield long
    yield write_csv(long, "long.tsv", sep="\t")
    yield write_csv(long.sample(frac=1, random_state=rng), "shuffled.csv")
    yield write_csv(long.melt(["id", "time", "label"], var_name="kind"), "stacked.csv")
    yield dd.from_pandas(long.sort_values("time", kind="stable", ignore_index=True), 3)

    columns = [f"{name}_{step}" for name in names for step in range(longest)]
    wide = metadata.join(pd.DataFrame(padded.reshape(len(series), -1), columns=columns))
    yield wide
    yield write_csv(wide, "wide.csv", sep=";", decimal=",")
    if len(names) == 1:
        yield write_csv(wide[[*columns, "label"]], "label_last.csv", header=False)
        yield write_csv(wide[["label", *columns]], "label_first.tsv", header=False, sep="\t")

    lines = [
        ":".join([*map(join_samples, s), str(label)])
        for s, label in zip(series, labels, strict=True)
    ]
    (directory / "series.ts").write_text("\n".join(["@classLabel true 0 1 2", "@data", *lines]))
    yield directory / "series.ts"
    np.savez(directory / "arrays.npz", X=padded, y=labels)
    yield directory / "arrays.npz"


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1), st.integers(1, 2), st.booleans())
def test_every_layout_gives_identical_features(tmp_path_factory, seed, channels, is_ragged):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(8, 30, 9) if is_ragged else [rng.integers(8, 30)] * 9
    series = [rng.normal(size=(channels, n)) * 10.0 ** rng.integers(-6, 6) for n in lengths]
    labels = np.arange(9) % 3
    expected = tsclf.extract_features(series).to_numpy()
    for data in iter_layouts(series, labels, tmp_path_factory.mktemp("layouts"), rng):
        signals = tsclf.read(data)
        signals = signals[np.argsort(signals.ids)]
        np.testing.assert_array_equal(signals.labels, labels, str(data))
        np.testing.assert_array_equal(tsclf.extract_features(signals), expected, str(data))


@pytest.mark.parametrize("channels", [1, 2])
def test_parts_never_split_a_series(read, small_parts, tmp_path, channels):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(channels, n)) for n in rng.integers(20, 90, 40)]
    for data in iter_layouts(series, np.arange(40) % 3, tmp_path, rng):
        result = read(data)
        order = np.argsort(result["ids"])
        assert [result["samples"][-1][i] for i in order] == [s[-1].tolist() for s in series], data


def test_series_come_in_the_order_in_which_their_ids_first_appear(read, save):
    result = read(save("id,time,value\nb,2,20\na,1,1\nb,1,10\n007,1,7\na,2,2\n7,1,8\n"))
    assert result["ids"] == ["b", "a", "007", "7"]
    assert result["samples"] == [[[10, 20], [1, 2], [7], [8]]]


def test_file_names_are_the_ids_in_a_directory(read, save, tmp_path):
    for number in (10, 2):
        save(f"time,x\n0,{number}\n1,0.5\n", f"run{number}.csv")
    assert read(tmp_path)["ids"] == ["run2", "run10"]


def test_labels_from_a_second_file_are_joined_by_id(read, save):
    data = save('id,signal\na,"1,2,3"\nb,"4,5,6"\nc,"7,8,9"\n')
    labels = save("id,label\nc,up\nz,down\na,up\nb,down\n", "labels.csv")
    assert read(data, labels=labels)["labels"] == ["up", "down", "up"]


def test_keys_and_a_saved_index_never_become_samples(tmp_path):
    frame = make_long_frame([np.full((1, 6), 0.5)] * 4, [0, 1, 0, 1]).assign(
        patient=lambda f: f.id // 2
    )
    frame.to_csv(tmp_path / "data.csv")
    signals = tsclf.read(tmp_path / "data.csv")
    assert list(signals.channels) == ["left"]
    assert signals.side is None
    assert signals.groups.tolist() == [0, 0, 1, 1]


def test_side_columns_are_numbers_categories_and_calendar_parts(save):
    data = save('id,age,site,seen,signal\n1,40,x,2024-03-05,"1,2,3"\n2,,y,2024-12-31,"4,5,6"\n')
    side = tsclf.read(data, side="age,site,seen").side
    np.testing.assert_array_equal(side["age"], [40, np.nan])
    assert side["site"].tolist() == ["x", "y"]
    assert side["seen month"].tolist() == [3, 12]


def test_gaps_are_filled_inside_their_series_and_counted(read, save):
    data = save("id,x_0,x_1,x_2,x_3,x_4\n1,1,,3,-999,5\n2,9,8,7,,\n")
    assert read(data, sentinels=[-999])["samples"] == [[[1, 2, 3, 4, 5], [9, 8, 7]]]
    assert sum(tsclf.read(data, sentinels=[-999]).notes.values()) == 2
    with pytest.raises(tsclf.InputError, match="gap"):
        tsclf.read(data, gaps="refuse")


@pytest.mark.parametrize(
    ("name", "count", "length", "channels", "classes"),
    [
        ("tianchi/train.csv", 100, 205, 1, 4),
        ("kaggle/mitbih_train_sample.csv", 500, 187, 1, 5),
        ("ucr/GunPoint/GunPoint_TRAIN.tsv", 50, 150, 1, 2),
        ("ucr/Epilepsy/Epilepsy_TRAIN.ts", 137, 206, 3, 4),
    ],
)
def test_public_files_need_no_options(real_data, name, count, length, channels, classes):
    signals = tsclf.read(real_data / name)
    assert (len(signals), len(signals.channels)) == (count, channels)
    assert set(signals.sizes) == {length * channels}
    assert len(set(signals.labels)) == classes


def test_arrays_that_fit_no_series_are_reported(read, tmp_path, caplog):
    np.savez(tmp_path / "a.npz", X=np.eye(4), y=[0, 1, 0, 1], ids=[7, 8, 9], fs=50)
    assert read(tmp_path / "a.npz")["labels"] == [0, 1, 0, 1]
    assert "Not read: 'ids', 'fs'." in caplog.messages
    np.save(tmp_path / "b.npy", np.zeros((5, 0)))
    with pytest.raises(tsclf.InputError, match="has no rows"):
        tsclf.read(tmp_path / "b.npy")


@pytest.mark.parametrize("role", ["id", "label", "group"])
@pytest.mark.parametrize(
    ("cells", "message"),
    [([[1, 2], [3]], "holds lists"), (np.array(["1500", "1501"], "M8[s]"), "between 1678")],
)
def test_column_that_cannot_hold_keys_is_reported(role, cells, message):
    frame = pd.DataFrame({"odd": cells, "signal": [[1.0, 2, 4], [4.0, 5, 7]]})
    with pytest.raises(tsclf.InputError, match=f"column 'odd'.*{message}"):
        tsclf.read(frame, **{role: "odd"})


def test_many_channels_are_not_read_a_few_series_at_a_time(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 256, 200))
    np.savez(path := tmp_path / "a.npz", X=X)
    parts = open_source(path, DataConfig()).get_parts(map_serially, str(tmp_path / "scratch"))
    assert len(parts) == 2
    np.testing.assert_array_equal([series for part in parts for series in part.load()], X)


INSTANTS = np.arange(40)
SAMPLE_TABLES = {
    "counter first": np.column_stack(
        [INSTANTS + 1, *np.outer([1, 1, 0, 0], np.ones(40)), 500 + INSTANTS**2 % 37]
    ),
    "label last": np.column_stack(
        [*(3 * n + np.sin(INSTANTS / 9 + n) for n in range(8)), 1 + INSTANTS // 20]
    ),
    "noise with offsets": np.random.default_rng(0).normal([0, 0, 9.8, 0, 0, 0], 0.1, (40, 6)),
}


@pytest.mark.parametrize("name", SAMPLE_TABLES)
def test_rows_of_instants_are_not_read_as_series(tmp_path, name):
    np.savetxt(path := tmp_path / "log.txt", SAMPLE_TABLES[name], "%.3g", "\t")
    options = {"label": "last"} if name == "label last" else {}
    with pytest.raises(tsclf.InputError, match=r"layout=.*window="):
        tsclf.read(path, **options)
    assert len(tsclf.read(path, window=10, **options)) == 4
    assert len(tsclf.read(path, layout="wide", **(options or {"label": "none"}))) == 40


def test_empty_columns_give_no_series(save):
    rows = "".join(f"{n / 1000}\t{n % 3}.5\t{n % 5}.1\t\t\t\n" for n in range(8))
    path = save(f"X_Value\tforce\tspeed\tUntitled 1\tUntitled 2\tUntitled 3\n{rows}", "log.txt")
    with pytest.raises(tsclf.InputError, match="layout="):
        tsclf.read(path)
    with pytest.raises(tsclf.InputError, match="no samples of any channel"), pytest.warns():
        tsclf.read(path, layout="wide")


def test_one_file_for_each_channel(read, tmp_path):
    X = np.random.default_rng(0).normal(size=(2, 4, 8)).round(2)
    for name, matrix in zip(("acc_x", "acc_y"), X, strict=True):
        np.savetxt(tmp_path / f"{name}_train.txt", matrix, "%g")
    result = read(tmp_path, path_pattern="{kind}_train.txt", layout="wide", label="none")
    assert (result["ids"], result["samples"]) == ([0, 1, 2, 3], X.tolist())


def test_settings_next_to_the_samples_are_no_channel():
    settings = np.append([2500, 1e-6], np.full(38, np.nan))
    frame = pd.DataFrame({"setting": settings, "time": INSTANTS / 10, "x": np.sin(INSTANTS)})
    with pytest.warns(tsclf.TsclfWarning, match="'setting'"):
        assert list(tsclf.read(frame, window=10).channels) == ["x"]


def test_side_column_keeps_its_training_type():
    frame = pd.DataFrame({"ward": [*"123" * 20, *"AB"], "signal": "1,2,4"})
    schema = tsclf.read(frame, side="ward").schema
    assert schema.roles.side == {"ward": "category"}
    later = frame[:3].astype({"ward": int})
    for signals in (
        open_source(later, DataConfig(), schema=schema).read(),
        to_signals(tsclf.read(later, side="ward"), schema),
    ):
        assert signals.side["ward"].tolist() == [*"123"]


def test_array_with_trailing_channel_axis_requires_axes():
    X = np.random.default_rng(0).normal(size=(4, 500, 1))
    for convert in (tsclf.read, to_signals):
        with pytest.raises(tsclf.InputError, match="axes='series,time,channel'"):
            convert(X)
    np.testing.assert_array_equal(list(tsclf.read(X, axes="series,time,channel")), X[..., 0])
