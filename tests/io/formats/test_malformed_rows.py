"""Preambles, short rows, corrupt rows and text sentinels."""

import csv
import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf import InputError
from tsclf.core.errors import SkippedFilesWarning, TsclfWarning

SAMPLES = np.random.default_rng(0).normal(size=(24, 2)).round(2)
X, Y = SAMPLES.T.tolist()


def format_rows(template):
    return "".join(template.format(i=i, x=x, y=y) + "\n" for i, (x, y) in enumerate(SAMPLES))


def read_samples(data, **options):
    channels = tsclf.read(data, **{"window": 4} | options).channels
    return {name: channel.pack().values.tolist() for name, channel in channels.items()}


def test_reading_a_long_quoted_cell_leaves_the_csv_field_limit_unchanged(write_file):
    limit = csv.field_size_limit()
    path = write_file(f'id,signal\na,"{",".join(["0.5", "1.5"] * 50_000)}"\n')
    program = (
        "import csv, sys, tsclf; print(*tsclf.read(sys.argv[1]).sizes, csv.field_size_limit())"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert output.split() == ["100000", str(limit)]


@pytest.mark.parametrize(
    ("preamble", "template", "expected"),
    [
        ("1700000000.000000\n4.000000\n", "{x}", [X]),
        ("64\n1700000000123\n", "{x}", [X]),
        ("1700000000.0, 1700000000.0\n32.0, 32.0\n", "{x}, {y}", [X, Y]),
        ("20240314\n1\n", "{x}", [X]),
        ("1,2\n1700000000,4\n", "{x},{y}", [X, Y]),
        ("a\tb\n60000\t60000\n", "{x}\t{y}", [X, Y]),
    ],
)
def test_numeric_preamble_raises_until_it_is_skipped(write_file, preamble, template, expected):
    path = write_file(preamble + format_rows(template))
    with pytest.raises(InputError, match="skip_rows="):
        read_samples(path)
    assert list(read_samples(path, skip_rows=2).values()) == expected


def test_skipped_lines_need_not_be_valid_text(write_file):
    path = write_file(b"\xff\x00 boot\nx\n" + format_rows("{x}").encode())
    assert read_samples(path, skip_rows=1) == {"x": X}


def test_short_title_does_not_turn_a_channel_into_row_names(write_file):
    path = write_file("rst:POWERON,boot:SPI\n" + format_rows("{x},{y},{x}"))
    assert list(read_samples(path).values()) == [X, Y, X]


def test_skip_rows_zero_keeps_a_large_first_sample(write_file):
    path = write_file("9000\n" + format_rows("{x}"))
    assert read_samples(path, skip_rows=0, window=25) == {"value": [9000, *X]}


def test_skipped_lines_may_hold_anything_and_still_provide_the_rate(write_file):
    preamble = f'{X[3]}\nsize,"5\nSample rate: 2 Hz\n' + "1,2,3\n" * 30_000
    path = write_file(preamble + format_rows("{x}"))
    assert read_samples(path, skip_rows=30_003, window="2s") == {"value": X}
    with pytest.raises(InputError, match="empty after skip_rows=40000"):
        read_samples(path, skip_rows=40_000)


LABVIEW_HEADER = (
    "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\t\nChannels\t2\t\t\n"
    "Samples\t24\t24\t\nDate\t2024/03/14\t2024/03/14\t\nDelta_X\t0.001\t0.001\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tforce\tspeed\tComment\n"
)


@pytest.mark.parametrize("time", ["", "{i}"])
def test_labview_file_is_read_with_or_without_options(write_file, time):
    path = write_file(LABVIEW_HEADER + format_rows(time + "\t{x}\t{y}"), "a.lvm")
    expected = {"force": X, "speed": Y}
    assert read_samples(path, ignore="X_Value,Comment") == expected
    assert read_samples(path, skip_rows=10, columns="_,force,speed") == expected


@pytest.mark.filterwarnings("ignore:.*Increment:tsclf.core.errors.TsclfWarning")
def test_header_that_does_not_describe_the_rows_names_the_options_that_work(write_file):
    header = "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-2.0e-03,1.0e-04,\n"
    path = write_file(header + format_rows("{i},{x},{y},"))
    with pytest.raises(InputError, match=r"skip_rows=2 and name the columns with columns=\.$"):
        read_samples(path)
    assert read_samples(path, skip_rows=2, columns="_,a,b") == {"a": X, "b": Y}


def test_missing_last_cell_is_valid_only_in_an_unused_column(write_file):
    rows = format_rows("{i},{x},{y}").replace("\n", ",blink\n", 1)
    path = write_file("time,x,y,event\n" + rows)
    with pytest.warns(TsclfWarning, match="'event'"):
        assert read_samples(path) == {"x": X, "y": Y}
    path = write_file("time,x,y,event,comment\n" + format_rows("{i},{x},{y}"))
    with pytest.warns(TsclfWarning, match="'event', 'comment'"):
        assert read_samples(path) == {"x": X, "y": Y}
    with pytest.raises(InputError, match="line 26: found 2 cell"):
        read_samples(write_file(f"time,x,y,event\n{rows}24,0.5\n"), ignore="event")


def test_cut_first_line_is_skipped_by_either_advised_option(write_file):
    path = write_file("98\n" + format_rows("{x},{y}"))
    with pytest.raises(InputError, match=r"line 1: .*skip_bad_rows=True.*skip_rows="):
        read_samples(path, columns="x,y")
    assert read_samples(path, skip_rows=1, columns="x,y") == {"x": X, "y": Y}
    with pytest.warns(SkippedFilesWarning, match=r"Skipped 1 malformed.*line 1"):
        assert read_samples(path, skip_bad_rows=True, columns="x,y") == {"x": X, "y": Y}


BAD_LINES = {
    "cut": b"0.5",
    "merged": b"0.5,0.25,0.75",
    "text": b"0.5,oops",
    "message": b"Sensor timeout",
    "stray quote": b'"0.5,0.25',
    "stray quote in the last cell": b'0.5,"0.25',
    "undecodable": b"0.5,0.\xff\xfe",
    "NUL": b"0.5,0.2\0\0\0",
}


@pytest.mark.parametrize("bad_line", BAD_LINES.values(), ids=BAD_LINES)
@pytest.mark.parametrize("header", [b"", b"x,y\n"], ids=["headerless", "header"])
@pytest.mark.parametrize("head_bytes", [100, 2**17])
def test_bad_rows_raise_or_are_skipped_and_counted(
    write_file, monkeypatch, bad_line, header, head_bytes
):
    monkeypatch.setattr("tsclf.io.formats.text._HEAD_BYTES", head_bytes)
    block = format_rows("{x},{y}").encode()
    path = write_file(header + block * 4 + (bad_line + b"\n" + block) * 2)
    with pytest.raises(InputError):
        read_samples(path, columns="x,y")
    with pytest.warns(SkippedFilesWarning, match=f"Skipped 2 malformed.*line {97 + bool(header)}"):
        assert read_samples(path, columns="x,y", skip_bad_rows=True) == {"x": X * 6, "y": Y * 6}


@pytest.mark.parametrize("seed", range(4))
def test_random_bad_rows_leave_exactly_the_valid_rows(read, small_parts, tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.arange(600) // 30, "time": np.arange(600) % 30})
    frame["x"] = rng.normal(size=600).round(3)
    lines = frame.to_csv(index=False, header=False).encode().splitlines()
    bad_lines = [b"3,7", b"3,7,0.5,1", b"3,7,oops", b",7,0.5", b"3,seven,0.5", b'3,7,"0.5']
    for index in rng.integers(5, 590, 25):
        lines.insert(index, bad_lines[rng.integers(len(bad_lines))])
    data = b"\n".join([b"id,time,x", *lines, b"19,3"])
    path = tmp_path / ("a.csv.gz" if seed % 2 else "a.csv")
    path.write_bytes(gzip.compress(data) if seed % 2 else data)
    with pytest.warns(SkippedFilesWarning, match="Skipped 26 malformed") as warnings:
        result = read(path, skip_bad_rows=True)
    assert (result, len(warnings)) == (read(frame), 2)


def test_stray_quotes_in_an_unused_column_do_not_merge_rows(write_file, monkeypatch):
    monkeypatch.setattr("tsclf.io.formats.text._HEAD_BYTES", 100)
    block = format_rows("{x},ok")
    path = write_file("x,note\n" + block * 4 + f'0.5,"a\n{block}' * 2)
    with pytest.raises(InputError, match="line 98: a quote is never closed"):
        read_samples(path, ignore="note")


def test_json_lines_support_skip_rows_and_skip_bad_rows(write_file):
    lines = [json.dumps({"x": x}) for x in X]
    lines[10:10] = ['{"x": 0.', '{"x": "oops"}']
    path = write_file("\n".join(['{"device": "A"}', *lines]), "a.jsonl")
    with pytest.raises(InputError, match=r"line 12: .*skip_bad_rows=True"):
        read_samples(path, skip_rows=1)
    with pytest.warns(SkippedFilesWarning, match="Skipped 2 malformed"):
        assert read_samples(path, skip_rows=1, skip_bad_rows=True) == {"x": X}


def test_repeated_names_are_numbered(write_file):
    path = write_file("time, Other, Other\n" + format_rows("{i}, {x}, {y}"))
    frame = pd.DataFrame(SAMPLES, columns=["Other", "Other"])
    assert read_samples(path) == read_samples(frame) == {"Other_1": X, "Other_2": Y}


def test_repeated_role_name_raises_and_the_advice_works(write_file):
    path = write_file("time,x,time,y\n" + format_rows("{i},{x},{i},{y}"))
    with pytest.raises(InputError, match=r"2 columns called 'time'.*skip_rows= and columns="):
        read_samples(path)
    assert read_samples(path, skip_rows=1, columns="time,x,_,y") == {"x": X, "y": Y}


@pytest.mark.parametrize("footer", ["Total,,4.75,3.75,", "Mean,,1.2,0.9,\nStd,,1,0.4,"])
def test_totals_below_ids_with_spaces_are_skipped(write_file, footer):
    rows = ["rec one,0,0.5,1.5,walk", "rec one,1,0.25,1,walk", "rec two,0,2.5,0.5,run"]
    rows += ["rec two,1,1.5,0.75,run"]
    signals = tsclf.read(write_file("\n".join(["id,time,x,y,label", *rows, footer])))
    assert list(signals.ids) == ["rec one", "rec two"]


def test_text_sentinel_is_advised_and_then_interpolated(write_file):
    path = write_file("time,x\n0,1\n1,2\n2,unavailable\n3,4\n")
    with pytest.raises(InputError, match="sentinels='unavailable'"):
        read_samples(path)
    assert read_samples(path, sentinels="unavailable") == {"x": [1, 2, 3, 4]}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_text_sentinels_apply_to_samples_and_not_to_labels(tmp_path, suffix):
    cells = ["off", "1", "off", "no signal", "-999", "off", "off", "7"]
    frame = pd.DataFrame({"id": "a", "time": range(8), "x": cells, "label": "off"})
    path = tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    signals = tsclf.read(path, sentinels="off,no signal,-999")
    assert list(signals.channels["x"].values) == [1, 1, 2, 3, 4, 5, 6, 7]
    assert list(signals.labels) == ["off"]


def test_text_sentinels_apply_inside_packed_cells(write_file):
    signals = tsclf.read(write_file('id,x\na,"1,ERR,ERR,ERR,5"\nb,"2,4,8"\n'), sentinels="ERR")
    assert list(signals.channels["x"].values) == [1, 2, 3, 4, 5, 2, 4, 8]
