import json
import sys
from datetime import date, datetime, time

import edfio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import wfdb
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

import tsclf
from tests.io.formats.savers import (
    FRAME,
    LEFT,
    RATE,
    RIGHT,
    SAVERS,
    save_book,
    save_edf,
    save_mat,
    save_mat_73,
    save_wfdb,
)
from tsclf import InputError
from tsclf.core.errors import TsclfWarning
from tsclf.io.formats import compute_stamp, find_inputs


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_gives_the_features_of_the_same_numbers_in_a_csv(read_columns, tmp_path, name):
    SAVERS[name](tmp_path / name)
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    assert read_columns(tmp_path / name) == FRAME.to_dict("list")
    actual, expected = (
        tsclf.extract_features(tsclf.read(tmp_path / each, window=20)) for each in (name, "a.csv")
    )
    assert list(actual) == list(expected)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("damage", ["cut off", "something else", "empty"])
@pytest.mark.parametrize("name", SAVERS)
def test_corrupt_file_raises_with_its_name(read_columns, tmp_path, name, damage):
    SAVERS[name](tmp_path / name)
    path = tmp_path / (name.replace(".hea", ".dat") if damage == "cut off" else name)
    contents = {"cut off": path.read_bytes()[:-30], "something else": b"hello, world\n" * 40}
    path.write_bytes(contents.get(damage, b""))
    with pytest.raises(InputError, match=name):
        read_columns(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.edf", "edfio", "edf"),
        ("a.xlsx", "python_calamine", "excel"),
        ("v73.mat", "h5py", "matlab"),
    ],
)
def test_missing_extra_raises_with_its_install_command(
    read_columns, tmp_path, monkeypatch, name, module, extra
):
    SAVERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        read_columns(tmp_path / name)


def test_multirate_edf_has_one_row_per_sample(read_columns, open_single_table, tmp_path):
    path = save_edf(tmp_path / "a.edf", {"EEG 1": (LEFT, RATE), "pulse": (RIGHT[:12], 2)})
    rows = pd.DataFrame(read_columns(path))
    pulse = rows[rows["kind"] == "pulse"]
    assert (len(rows), rows["time"].is_monotonic_increasing) == (72, True)
    assert (list(pulse["time"]), list(pulse["value"])) == ([*np.arange(12) / 2], [*RIGHT[:12]])
    one = open_single_table(path, channels="eeg*")
    assert (one.rate, list(one.head)) == (RATE, ["time", "EEG 1"])


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_edf_annotations_are_collected_from_all_records(
    open_single_table, tmp_path, monkeypatch, name
):
    monkeypatch.setattr("tsclf.io.formats.edf._SCAN_BYTES", 1)
    annotations = [(0, 2, "W"), (1, None, "lights off"), (3.5, 2, "é")]
    table = open_single_table(save_edf(tmp_path / name, annotations=annotations))
    assert [tuple(row.values()) for row in table.raw_annotations.to_pylist()] == annotations


def test_a_hypnogram_is_a_table_of_labels(read_columns, tmp_path):
    path = save_edf(tmp_path / "a.edf", {}, [(0, 30, "W"), (30, 60, "N1")])
    assert read_columns(path) == {"onset": [0, 30], "duration": [30, 60], "label": ["W", "N1"]}


def test_discontinuous_edf_has_a_gap_in_its_times(read_columns, write_file, tmp_path):
    data = save_edf(tmp_path / "a.edf", annotations=[(0, 1, "W")]).read_bytes()
    data = data.replace(b"EDF+C", b"EDF+D").replace(b"+5\x14\x14", b"+9\x14\x14")
    assert read_columns(write_file(data, "b.edf.gz"))["time"][49:52] == [4.9, 9, 9.1]


def test_wfdb_signals_keep_every_sample_of_a_frame(read_columns, write_file, tmp_path):
    np.column_stack([LEFT[::2], LEFT[1::2], RIGHT[:30]]).astype("<i2").tofile(tmp_path / "a.dat")
    path = write_file(
        "a 2 5\na.dat 16x2 1/mV 16 0 0 0 0 fast\na.dat 16 1/mV 16 0 0 0 0 slow\n", "a.hea"
    )
    assert read_columns(path, channels="fast") == {"time": [*FRAME["time"]], "fast": [*LEFT]}
    assert len(read_columns(path)["value"]) == 90


@pytest.mark.filterwarnings("error::tsclf.core.errors.TsclfWarning")
def test_a_wfdb_record_in_segments_is_read_once(read_columns, write_file, tmp_path):
    save_wfdb(tmp_path / "one.hea", slice(25))
    save_wfdb(tmp_path / "two.hea", slice(25, 60))
    write_file(f"unchunked/2 2 {RATE} 60\none 25\ntwo 35\n", "unchunked.hea")
    write_file("unchunked\n", "RECORDS")
    write_file("", "unchunked.atr")
    assert wfdb.read_header(tmp_path / "unchunked").n_frames == 60
    assert read_columns(tmp_path) == FRAME.to_dict("list")
    before = compute_stamp(find_inputs(tmp_path)[0])
    write_file(b"\0" * 144, "two.dat")
    assert compute_stamp(find_inputs(tmp_path)[0]) != before


@pytest.mark.parametrize("save", [save_mat, save_mat_73])
def test_a_wildcard_gives_one_channel_across_matlab_files(
    read_columns, open_single_table, tmp_path, save
):
    for number, samples in ((97, LEFT), (105, RIGHT)):
        variables = {f"X{number:03}_DE_time": samples, f"X{number:03}_FE_time": samples[:9]}
        path = save(tmp_path / f"{number}.mat", variables | {"Fs": 12e3, "RPM": 1.0, "label": "ok"})
    assert read_columns(tmp_path, channels="*_DE_time") == {
        "*_DE_time": [*LEFT, *RIGHT],
        "label": ["ok"] * 120,
    }
    table = open_single_table(path, channels="*_DE_time")
    assert (table.rate, set(table.unread)) == (12_000, {"X105_FE_time", "RPM"})
    with pytest.raises(InputError, match=r"different lengths.*channels="):
        open_single_table(path)


@pytest.mark.parametrize("transform", [np.asarray, np.transpose])
def test_a_matlab_matrix_is_a_recording_or_a_set_of_series(read_columns, tmp_path, transform):
    matrix = transform(np.array([LEFT, RIGHT]))
    path = save_mat(tmp_path / "a.mat", {"trial": {"data": matrix, "fs": RATE}})
    assert list(read_columns(path).values()) == [[*LEFT], [*RIGHT]]
    assert read_columns(path, columns="left,right") == {"left": [*LEFT], "right": [*RIGHT]}
    assert read_columns(path, channels="data_2") == {"data_2": [*RIGHT]}
    path = save_mat(tmp_path / "b.mat", {"X": matrix, "y": [3, 4]})
    assert read_columns(path) == {"value": [[*LEFT], [*RIGHT]], "y": [3, 4]}


def test_matlab_cell_array_has_variable_length_series(read_columns, tmp_path):
    cells = {
        "beats": np.fromiter([LEFT, RIGHT[:9]], object),
        "label": np.array(["a", "bc"], object),
    }
    result = read_columns(save_mat(tmp_path / "a.mat", cells))
    assert result == {"beats": [[*LEFT], [*RIGHT[:9]]], "label": ["a", "bc"]}


def test_ambiguous_matlab_matrix_raises(read_columns, tmp_path):
    path = save_mat(tmp_path / "a.mat", {"X": np.ones((20, 30))})
    with pytest.raises(InputError, match="axes='series,time'"):
        read_columns(path)
    assert np.shape(read_columns(path, layout="wide")["value"]) == (20, 30)


def test_a_sheet_is_read_without_its_titles_and_totals(read_columns, tmp_path):
    rows = [[None, "007", datetime(2024, 1, 1, hour), hour + 0.5] for hour in range(3)]
    rows = [[None, "Readings"], [], [None, "id", "time", "x"], *rows, [None, "Total", None, 4.5]]
    path = save_book(tmp_path / "a.xlsx", Notes=[["Made in May"]], Data=rows, Empty=[])
    with pytest.warns(TsclfWarning, match="'Notes'"):
        result = read_columns(path)
    times = [f"2024-01-01 0{hour}:00:00" for hour in range(3)]
    assert result == {"id": ["007"] * 3, "time": times, "x": [0.5, 1.5, 2.5]}


def test_sheets_with_equal_columns_are_concatenated_and_others_need_a_name(read_columns, tmp_path):
    sheets = {"A": [["x"], [0.5]], "B": [["x"], [1.5]]}
    assert read_columns(save_book(tmp_path / "a.xlsx", **sheets)) == {"x": [0.5, 1.5]}
    path = save_book(tmp_path / "b.xlsx", **sheets, Labels=[["id", "label"], ["A", 1]])
    with pytest.raises(InputError, match=r"b.xlsx/A"):
        read_columns(path)
    assert read_columns(f"{path}/B") == {"x": [1.5]}
    assert [f.relative_path for f in find_inputs(path, f"{path}/Labels")] == [
        "b/A.xlsx",
        "b/B.xlsx",
    ]


def test_merged_cell_applies_to_each_row(read_columns, tmp_path):
    frame = pd.DataFrame({"id": ["a", "a", "b", "b"], "time": [0, 1, 0, 1], "x": 0.5})
    frame.set_index(["id", "time"]).to_excel(tmp_path / "a.xlsx")
    assert read_columns(tmp_path / "a.xlsx") == frame.to_dict("list")


def test_json_lines_may_nest_lack_keys_and_mix_types(read_columns, write_file):
    timestamp = "2024-01-01T00:00:00+02:00"
    rows = [{"id": "007", "time": timestamp, "acc": {"x": 0.5}, "s": [1, 2.5]}] * 20
    rows += [{"s": [3], "id": 8, "time": timestamp}]
    result = read_columns(write_file("\n\n".join(map(json.dumps, rows)), "a.jsonl"))
    assert [cells[0] for cells in result.values()] == ["007", timestamp, 0.5, [1, 2.5]]
    assert [cells[-1] for cells in result.values()] == ["8", timestamp, None, [3]]


def test_json_key_that_is_absent_from_the_head_raises(read_columns, write_file):
    with pytest.raises(InputError, match="line 1201 has the key 'y'"):
        read_columns(write_file('{"x": 1}\n' * 1200 + '{"x": 1, "y": 2}\n', "a.jsonl"))


def test_hidden_sheet_is_excluded_and_can_be_read_by_name(read_columns, tmp_path):
    path = save_book(tmp_path / "a.xlsx", Backup=[["x"], [9.5]], Data=[["x"], [0.5]])
    book = openpyxl.load_workbook(path)
    book.active, book["Backup"].sheet_state = 1, "hidden"
    book.save(path)
    with pytest.warns(TsclfWarning, match=r"hidden.*a.xlsx/Backup"):
        assert read_columns(path) == {"x": [0.5]}
    assert read_columns(f"{path}/Backup") == {"x": [9.5]}


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
@pytest.mark.parametrize("first_second", [86_394, 86_400, 2 * 86_400 - 6])
def test_excel_time_past_midnight_is_elapsed_time(tmp_path, epoch, first_second):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["time", "x"])
    for index, value in enumerate(LEFT[:12]):
        book.active.append([(first_second + index) / 86_400, value])
        book.active.cell(index + 2, 1).number_format = "h:mm:ss"
    book.save(tmp_path / "a.xlsx")
    signals = tsclf.read(tmp_path / "a.xlsx", window="4s")
    assert (len(signals), signals.schema.sampling.rate) == (3, 1)
    assert list(signals.channels["x"].pack().values) == [*LEFT[:12]]


def test_skip_rows_counts_the_rows_of_a_sheet(read_columns, tmp_path):
    path = save_book(tmp_path / "a.xlsx", Data=[[], [4, 4], ["x", "y"], [0.5, 1], [1.5, 2]])
    assert read_columns(path, skip_rows=2) == {"x": [0.5, 1.5], "y": [1, 2]}


@pytest.mark.parametrize("leading_gap", [0, 3000])
def test_wfdb_null_segment_is_an_outage(write_file, tmp_path, leading_gap):
    save_wfdb(tmp_path / "one.hea", slice(20))
    save_wfdb(tmp_path / "two.hea", slice(20, 60))
    segments = [f"~ {leading_gap}"] * bool(leading_gap) + ["one 20", "~ 45", "two 40"]
    header = f"all/{len(segments)} 2 {RATE} {leading_gap + 105}"
    signals = tsclf.read(write_file("\n".join([header, *segments, ""]), "all.hea"), window=20)
    assert len(signals) == 3
    assert list(signals.channels["left"].pack().values) == [*LEFT]


@pytest.mark.parametrize("signal_count", [0, 1])
def test_edf_exposes_its_start_time_and_raw_annotations(open_single_table, tmp_path, signal_count):
    annotations = [(0, 2, "W"), (1, None, "lights off"), (1, 0, "tone")]
    edfio.Edf(
        [edfio.EdfSignal(LEFT, RATE, label="left")] * signal_count,
        recording=edfio.Recording(startdate=date(2021, 3, 4)),
        starttime=time(23, 59, 30, 250_000),
        annotations=[edfio.EdfAnnotation(*annotation) for annotation in annotations],
    ).write(tmp_path / "a.edf")
    table = open_single_table(tmp_path / "a.edf")
    assert table.start_time == datetime(2021, 3, 4, 23, 59, 30, 250_000)
    assert [tuple(row.values()) for row in table.raw_annotations.to_pylist()] == annotations
