import logging
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source, to_signals
from tsclf.io.formats import find_inputs, open_table

ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=(4, 120)).round(3)


def make_log(**columns):
    keys = {"id": ROWS // 40, "time": ROWS % 40 / 50}
    return pd.DataFrame(keys | {"x": NOISE[0]} | columns)


CLOCKS = {
    "epoch (ms)": 1_700_000_000_000 + 20 * ROWS,
    "n": ROWS,
    "packet": ROWS % 16,
    "left": 39 - ROWS % 40,
    "uptime": 12.3 + np.cumsum(0.02 + 0.002 * NOISE[1]),
    "tenths": ROWS % 40 // 5,
    "whole seconds": ROWS // 10,
    "packets with losses": np.cumsum(1 + (NOISE[2] > 0.9)),
    "weekday": ROWS // 20 % 7,
    "year": 2024,
}


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_clock_is_no_channel_under_any_name(name, is_shuffled):
    frame = make_log(**{name: CLOCKS[name]})
    frame = frame.sample(frac=1, random_state=0, ignore_index=True) if is_shuffled else frame
    with pytest.warns(tsclf.TsclfWarning, match=r"only counts rows or time"):
        assert list(tsclf.read(frame).channels) == ["x"]
    assert list(tsclf.read(frame, channels=["x", name]).channels) == ["x", name]


def test_clock_is_no_channel_in_any_layout():
    times, samples = np.tile(np.arange(40) / 50, (3, 1)), NOISE[0].reshape(3, 40)
    packed = pd.DataFrame({"offsets": list(times), "x": list(samples)})
    wide = pd.DataFrame(times).add_prefix("q_").join(pd.DataFrame(samples).add_prefix("x_"))
    for frame in (packed, wide):
        with pytest.warns(tsclf.TsclfWarning, match="only counts"):
            np.testing.assert_array_equal(list(tsclf.read(frame)), samples)


def test_counter_with_an_unknown_name_is_the_time():
    frame = pd.DataFrame({"uhr": [*range(0, 600, 20), *range(9000, 9600, 20)], "x": NOISE[0, :60]})
    assert tsclf.read(frame, window=20).keys["start"].tolist() == [0, 9000]


MEASUREMENTS = {
    "T": 20 + NOISE[1],
    "step": (NOISE[1] > 1).astype(int),
    "door": NOISE[1] > 0,
    "index": np.abs(NOISE[1]),
    "group": NOISE[1],
    "hour": NOISE[1],
    "energy": np.cumsum(np.abs(NOISE[1])),
    "late": np.where(ROWS < 100, np.nan, NOISE[1]),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_column_name_alone_does_not_exclude_a_channel(tmp_path, name, monkeypatch):
    monkeypatch.setattr("tsclf.io.formats.text.HEAD_ROWS", 50)
    make_log(**{name: MEASUREMENTS[name]}).to_csv(tmp_path / "log.csv", index=False)
    [file] = find_inputs(tmp_path / "log.csv")
    assert len(open_table(file, DataConfig()).head[name]) <= 50  # before the first "late" value
    with warnings.catch_warnings(action="error"):
        assert list(tsclf.read(tmp_path / "log.csv").channels) == ["x", name]


def test_column_that_counts_only_at_first_is_a_channel(monkeypatch):
    monkeypatch.setattr("tsclf.io.infer.inputs._PREVIEW_ROWS", (30, 40))
    assert list(tsclf.read(make_log(ramp=np.where(ROWS < 40, ROWS, NOISE[1]))).channels) == [
        "x",
        "ramp",
    ]


def test_unused_columns_are_reported_with_the_roles(caplog):
    frame = make_log(label=ROWS // 40, mode="on")
    with pytest.warns(tsclf.TsclfWarning, match=r"'mode'.*label 'label'"):
        tsclf.read(frame)
    with warnings.catch_warnings(action="error"), caplog.at_level(logging.INFO, "tsclf"):
        tsclf.read(frame, ignore="mode")
    assert "id 'id'; label 'label'; time 'time'; samples 'x'" in caplog.text


def test_file_for_each_patient_gives_the_groups(tmp_path):
    for n in range(3):
        rows = "".join(f'{n}{k},p{n},"1,2,{k}",{k % 2}\n' for k in range(4))
        (tmp_path / f"{n}.csv").write_text(f"id,patient,signal,label\n{rows}")
    assert tsclf.read(tmp_path).groups.tolist() == [f"p{n}" for n in range(3) for _ in range(4)]


def test_long_table_without_a_header_requires_columns(tmp_path):
    block = np.column_stack([1 + ROWS // 40, 1 + ROWS % 40, *NOISE, *NOISE])
    np.savetxt(tmp_path / "engines.txt", block, "%g")
    with pytest.raises(tsclf.InputError, match="columns="):
        tsclf.read(tmp_path / "engines.txt")
    signals = tsclf.read(tmp_path / "engines.txt", columns="id,time,a,b,c,d,_,_,_,_")
    assert (len(signals), list(signals.channels)) == (3, [*"abcd"])


def test_copy_of_the_label_or_of_the_group_is_no_channel():
    frame = make_log(
        label=np.array([*"uvu"])[ROWS // 40], label_code=ROWS // 40 % 2, subj=ROWS // 80
    )
    with pytest.warns(tsclf.TsclfWarning, match="'label_code'"):
        signals = tsclf.read(frame)
    assert (list(signals.channels), signals.groups.tolist()) == (["x"], [0, 0, 1])


@pytest.mark.parametrize("variant", ["WALK", "walk.", "\uff57alk"])
def test_two_spellings_of_a_class_are_reported(variant):
    with pytest.raises(tsclf.InputError, match="Spell them alike"):
        tsclf.read(make_log(label=np.array(["walk", "run", variant])[ROWS // 40]))
    assert len(set(tsclf.read(make_log(label=np.array([*"aAj"])[ROWS // 40])).labels)) == 3


def test_sensor_column_is_a_kind_only_if_a_recording_has_several():
    both = pd.concat(
        [make_log(z=NOISE[1], sensor=name) for name in ("acc", "gyro")], ignore_index=True
    )
    assert list(tsclf.read(both).channels) == ["acc_x", "acc_z", "gyro_x", "gyro_z"]
    with pytest.warns(tsclf.TsclfWarning, match="'sensor'"):
        assert list(
            tsclf.read(make_log(z=NOISE[1], sensor=np.array([*"aab"])[ROWS // 40])).channels
        ) == ["x", "z"]


def test_ids_are_verbatim(read, save):
    ids = ["1", "1,000", "1.000", "1.0", "01", "1.10", "1.1"]
    assert (
        read(save("id,x\n" + "".join(f'"{id}",{k}.5\n' for id in ids for k in (1, 2))))["ids"]
        == ids
    )
    assert read(save("id,x\n1.0,0.5\n1.0,0.7\n2.0,0.1\n2.0,0.2\n"))["ids"] == [1, 2]


def test_na_is_a_class_only_among_words(read, save, small_parts):
    def read_labels(first, second):
        cells = [first] * 40 + ["NA"] * 400 + [second] * 40
        path = save("x,label\n" + "".join(f"{k % 7}.5,{c}\n" for k, c in enumerate(cells)))
        return read(path, window=40)["labels"]

    assert read_labels(0, 1) == [0, 1]
    assert read_labels("EU", "SA") == ["EU", *["NA"] * 10, "SA"]


AXES = {
    "clock": pd.date_range("2020-01-01 20:00", periods=30, freq="15min").strftime("%H:%M"),
    "dates": pd.date_range("2020-01-20", periods=30).strftime("%d.%m.%Y"),
    "unclear dates": pd.date_range("2020-01-01", periods=12).strftime("%m/%d/%Y"),
    "year/month": pd.date_range("2021-04", periods=30, freq="MS").strftime("%Y/%m"),
    "month/year": pd.date_range("2021-04", periods=30, freq="MS").strftime("%m/%Y"),
    "named dates": pd.date_range("2020-01-20", periods=30).strftime("load_%Y-%m-%d"),
    "months": pd.date_range("2019-06", periods=30, freq="MS").strftime("%b-%y"),
    "quarters": pd.period_range("2019Q3", periods=30, freq="Q").astype(str),
    "seconds": [repr(k * 5e-05) for k in range(30)],
    "spoken hours": pd.date_range("2020-01-01", periods=24, freq="h").strftime("%I %p"),
    "mixed units": ["0s", "30s", "1min", "90s", "2min", "150s"],
    "before and after": [str(k) for k in range(-10, 20)],
}


@pytest.mark.parametrize("axis", AXES.values(), ids=AXES)
def test_header_of_times_is_one_channel(read, tmp_path, axis):
    samples = NOISE[:, : len(axis)]
    frame = pd.DataFrame(samples, columns=axis).assign(label=[*"uvuv"])
    frame.rename_axis("id").to_csv(tmp_path / "wide.csv")
    assert read(tmp_path / "wide.csv")["samples"] == [samples.tolist()]


@pytest.mark.parametrize(
    "columns", [[f"x_{k}" for k in range(40)], [a + b for a in "abcde" for b in "efghijkl"]]
)
def test_wide_table_is_matched_by_name(columns):
    frame = pd.DataFrame(NOISE[:, :40], columns=columns)
    schema, shuffled = tsclf.read(frame).schema, frame.sample(frac=1, axis=1, random_state=0)
    for result in (
        open_source(shuffled, DataConfig(), schema=schema).read(),
        to_signals(shuffled, schema),
        to_signals(pa.table(shuffled), schema),
        to_signals(tsclf.read(shuffled), schema),
    ):
        np.testing.assert_array_equal(list(result), frame)
    for other in (frame.drop(columns=columns[7]), frame.add_prefix("other_")):
        with pytest.raises(tsclf.InputError, match="lacks"):
            open_source(other, DataConfig(), schema=schema)
        with pytest.raises(tsclf.InputError, match="lacks"):
            to_signals(other, schema)


def test_frame_has_the_channels_that_read_finds():
    frame = pd.DataFrame(NOISE[:, :10], columns=[f"{c}_{k}" for k in range(5) for c in "xy"])
    assert list(to_signals(frame).channels) == list(tsclf.read(frame).channels) == ["x", "y"]


def test_only_unnamed_channels_match_by_position(save, tmp_path):
    temp, humidity = (
        make_log().rename(columns={"x": "temp"}),
        make_log().rename(columns={"x": "hum"}),
    )
    schema = tsclf.read(temp).schema
    with pytest.raises(tsclf.InputError, match=r"lacks the channel 'temp'.*channels="):
        open_source(humidity, DataConfig(), schema=schema)
    with pytest.raises(tsclf.InputError, match="lacks the channel 'temp'"):
        to_signals(tsclf.read(humidity), schema)
    assert open_source(humidity, DataConfig(channels="hum"), schema=schema).schema.channels == (
        "temp",
    )
    assert list(to_signals(NOISE, schema).channels) == ["temp"]
    save("time,temp\n0,1.5\n1,2.5\n", "a.csv")
    save("time,hum\n0,1.5\n1,2.5\n", "b.csv")
    with pytest.raises(tsclf.InputError, match="has no column 'hum'"):
        tsclf.read(tmp_path)


def make_table(layout, rng):
    """Sorted by patient and class, so that the first rows are unrepresentative."""
    count, length = 24, 12
    metadata = pd.DataFrame(
        {"id": [f"s{k}" for k in range(count)], "patient": np.arange(count) // 12}
    )
    metadata["label"], samples = np.arange(count) // 8, rng.normal(size=(2, count, length)).round(3)
    if layout == "packed":
        cells = [[",".join(map(str, row)) for row in channel] for channel in samples]
        return metadata.assign(x=cells[0], z=cells[1])
    if layout == "wide":
        return metadata.join(
            [pd.DataFrame(s).add_prefix(f"{c}_") for c, s in zip("xz", samples, strict=True)]
        )
    times = np.tile(
        pd.date_range("2024-01-02", periods=length, freq="D").strftime("%d/%m/%Y"), count
    )
    rows = metadata.loc[metadata.index.repeat(length)].reset_index(drop=True)
    return rows.assign(time=times, x=samples[0].ravel(), z=samples[1].ravel())


@settings(max_examples=15)
@given(
    st.sampled_from(["packed", "wide", "long"]),
    st.sampled_from([".csv", ".csv.gz", ".parquet", "pandas", "arrow", "dask"]),
    st.integers(1, 4),
    st.sampled_from([100, 700, 500_000]),
    st.integers(0, 2**32 - 1),
)
def test_result_is_independent_of_the_storage_format(
    read, tmp_path_factory, layout, form, files, part, seed
):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("forms")
    frame = make_table(layout, rng)
    expected = tsclf.read(frame)
    cuts = [0, *sorted(rng.choice(np.arange(1, len(frame)), files - 1, replace=False)), len(frame)]
    pieces = [
        frame.iloc[cuts[k] : cuts[k + 1], rng.permutation(frame.shape[1])].reset_index(drop=True)
        for k in range(files)
    ]
    data = {"pandas": pieces, "arrow": [pa.table(piece) for piece in pieces]}.get(form, directory)
    if form == "dask":
        data = dd.from_pandas(frame, files)
    for number, piece in enumerate(pieces if data is directory else ()):
        write = piece.to_parquet if form == ".parquet" else piece.to_csv
        write(directory / f"{number}{form}", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tsclf.io.source.PART_SAMPLES", part)
        read(data)
        result = to_signals(tsclf.read(data), expected.schema)
    for name in ("ids", "labels", "groups"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))
    np.testing.assert_array_equal(list(result), list(expected))
