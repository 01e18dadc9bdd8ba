"""Exports of loggers and annotation tools are read correctly, or advise an option that works."""

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source

ROWS = np.arange(600)
SECONDS = ROWS / 50
SAMPLES = np.random.default_rng(0).normal(size=(2, 600)).round(3)
WINDOWS = SAMPLES.reshape(2, 6, 100).tolist()
START = pd.Timestamp("2024-01-31 23:59:55")
EPOCH = int(START.timestamp())
DATES = START + pd.to_timedelta(SECONDS, "s")
BOUNDS = np.array([0, 2, 6, 8, 12])
CLASSES = ["sit", "walk", "run", "walk"]
WINDOW_LABELS = ["sit", "walk", "walk", "run", "walk", "walk"]


def format_log(units="", header=True, offset=0, **columns):
    frame = pd.DataFrame(columns | {"ax": SAMPLES[0] + offset, "az": SAMPLES[1] + offset})
    return frame.to_csv(index=False, header=header).replace("az\n", f"az\n{units}\n")


LOGS = {
    "unit below the header": format_log("[min],[g],[g]", time=SECONDS / 60),
    "fractional ms below the header": format_log("ms,g,g", time=20 * ROWS + 0.5),
    "nominal rate in a title": "Sample rate: 100 Hz\n" + format_log(time=SECONDS),
    "record number": format_log("TS,RN,m/s,m/s", TIMESTAMP=DATES, RECORD=ROWS),
    "primary key": format_log(id=ROWS + 7, time=DATES),
    "nanoseconds since 1970": format_log(time=EPOCH * 10**9 + 20_000_000 * ROWS),
    "newest first": "".join(np.roll(format_log(time=DATES).splitlines(True)[::-1], 1)),
}


@pytest.mark.parametrize("text", LOGS.values(), ids=LOGS)
def test_log_needs_no_option(read, save, text):
    path = save(text)
    assert read(path, window="2s")["samples"] == WINDOWS
    schema = tsclf.read(path, window="2s").schema
    assert schema.sampling.rate == 50
    assert len(open_source(path, DataConfig(), schema=schema).read()) == 6


AMBIGUOUS_LOGS = {
    ".NET ticks": ((EPOCH + 62_135_596_800) * 10**7 + 200_000 * ROWS, "rate=", {"rate": 50}),
    "uptime in ns": (49_105_962_326_000 + 20_000_000 * ROWS, "time_unit=", {"time_unit": "ns"}),
    "MATLAB datenum": (739_325.9 + SECONDS / 86_400, "time_unit=", {"time_unit": "days"}),
    "equal times in a packet": (1000 * EPOCH + ROWS // 5 * 100, "5 rows.*rate=50", {"rate": 50}),
    "whole seconds": (DATES.floor("s"), "50 rows.*rate=50", {"rate": 50}),
}


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("times", "advice", "options"), AMBIGUOUS_LOGS.values(), ids=AMBIGUOUS_LOGS
)
def test_ambiguous_log_advises_an_option_that_works(read, save, times, advice, options):
    with pytest.raises(tsclf.InputError, match=advice):
        tsclf.read(path := save(format_log(timestamp=times)), window="2s")
    assert read(path, window="2s", **options)["samples"] == WINDOWS
    schema = tsclf.read(path, window="2s", **options).schema
    assert len(open_source(path, DataConfig(), schema=schema).read()) == 6


@pytest.mark.parametrize(
    ("unit", "pattern"), [("D", "%Y%m%d"), ("h", "%Y%m%d%H"), ("min", "%Y%m%d%H%M")]
)
def test_dates_written_as_integers_have_no_outages(read, save, unit, pattern):
    path = save(format_log(date=(START + pd.to_timedelta(ROWS, unit)).strftime(pattern)))
    assert read(path, window=f"100{unit.lower()}")["samples"] == WINDOWS
    frame = pd.read_csv(path)
    labels = frame.loc[[0, 300], ["date"]].assign(label=[*"ab"])
    result = read(frame, window=100, labels=labels)
    assert (result["samples"], result["labels"]) == (WINDOWS, [*"aaabbb"])


@pytest.mark.parametrize(("preamble", "offset"), [("50,50", 0), ("600,600", 70), ("1,1", 70)])
def test_small_numeric_preamble_advises_skip_rows(read, save, preamble, offset):
    path = save(f"{preamble}\n{format_log(header=False, offset=offset)}")
    with pytest.raises(tsclf.InputError, match=r"may be metadata.*skip_rows="):
        tsclf.read(path, window=100)
    np.testing.assert_allclose(
        read(path, window=100, skip_rows=1)["samples"], np.add(WINDOWS, offset)
    )


def test_windows_of_rows_need_one_rate():
    slow, fast = (
        pd.DataFrame({"id": rate, "time": ROWS / rate, "x": SAMPLES[0]}) for rate in (25, 50)
    )
    with pytest.raises(tsclf.InputError, match=r"25 to 50 Hz.*rate=25"):
        tsclf.read(data := pd.concat([slow, fast], ignore_index=True), window=100)
    keys = tsclf.read(data, window=100, rate=25).keys
    np.testing.assert_allclose(keys["end"] - keys["start"], [99 / 25] * 9)


def test_labels_only_where_they_change_advise_a_label_file(read):
    data = pd.DataFrame({"time": SECONDS, "x": SAMPLES[0]})
    labelled = data.assign(label=pd.Series(CLASSES, 50 * BOUNDS[:-1]))
    with pytest.raises(tsclf.InputError, match=r"No window.*labels="):
        tsclf.read(labelled, window="2s")
    labels = labelled.dropna()[["time", "label"]]
    assert read(data, labels=labels, window="2s")["labels"] == WINDOW_LABELS


CLOCKS = (START + pd.to_timedelta(BOUNDS, "s")).strftime("%H:%M:%S")
ELAPSED = [f"00:00:{seconds:02}" for seconds in BOUNDS]
LABEL_FILES = {
    "times of day past midnight": ({"start": CLOCKS[:-1], "end": CLOCKS[1:]}, DATES),
    "time of day and duration": ({"Time": CLOCKS[:-1], "Duration[s]": np.diff(BOUNDS)}, DATES),
    "elapsed times": ({"start": ELAPSED[:-1], "end": ELAPSED[1:]}, DATES),
    "start since 1970 and duration in s": (
        {"start": 1000 * (EPOCH + BOUNDS[:-1]), "duration_s": np.diff(BOUNDS)},
        1000 * EPOCH + 20 * ROWS,
    ),
}


@pytest.mark.parametrize(("columns", "times"), LABEL_FILES.values(), ids=LABEL_FILES)
def test_label_times_in_another_form_than_the_data(read, save, columns, times):
    labels = save(pd.DataFrame(columns | {"label": CLASSES}).to_csv(index=False), "labels.csv")
    assert read(save(format_log(time=times)), labels=labels, window="2s")["labels"] == WINDOW_LABELS


def test_spreadsheet_serial_days_label_data_with_dates(read, save):
    days = (START - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D") + BOUNDS / 86_400
    labels = pd.DataFrame({"start": days[:-1], "end": days[1:], "label": CLASSES})
    with pytest.raises(tsclf.InputError, match="label_time_unit="):
        tsclf.read(path := save(format_log(time=DATES)), labels=labels, window="2s")
    assert read(path, labels=labels, window="2s", label_time_unit="days")["labels"] == WINDOW_LABELS


def test_infinite_first_sample_is_no_preamble(read, save):
    path = save("".join(f"{value}\n" for value in ["inf", *SAMPLES[0]]))
    assert read(path, window=3)["samples"][0][0] == [np.inf, *SAMPLES[0, :2]]


def test_label_time_unit_leaves_the_named_unit_of_a_duration(read, save):
    labels = pd.DataFrame({"start": BOUNDS[:-1], "duration_ms": 1000 * np.diff(BOUNDS)})
    options = {"labels": labels.assign(label=CLASSES), "window": "2s"}
    with pytest.raises(tsclf.InputError, match="label_time_unit="):
        tsclf.read(path := save(format_log(time=SECONDS)), **options)
    assert read(path, label_time_unit="s", **options)["labels"] == WINDOW_LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,label,status\n0,sit,START\n2,sit,STOP\n", "one row for each interval"),
        ("id,interval,label\ndata,6-8,run\n", "'interval'.*no role"),
        ("id,sec,label\ndata,6,run\n", "'sec'.*no role"),
        ("start,finish,score,label\n0,2,0.5,sit\n6,8,0.2,run\n", "'finish'.*no role"),
        ("stage,duration\nsit,2\nrun,4\n", "needs a column of ids or times"),
    ],
)
def test_label_times_without_a_role_are_rejected(save, text, message):
    with pytest.raises(tsclf.InputError, match=message):
        tsclf.read(save(format_log(time=SECONDS)), labels=save(text, "labels.csv"), window="2s")


def test_wfdb_annotations_label_windows(read, tmp_path):
    (SAMPLES[0] * 1000).round().astype("<i2").tofile(tmp_path / "rec.dat")
    (header := tmp_path / "rec.hea").write_text("rec 1 50 600\nrec.dat 16 1000 16 0 0 0 0 II\n")
    notes = ["(N", "", "(AFIB"]
    marks = wfdb.Annotation("rec", "atr", np.array([0, 70, 400]), [*"+N+"], aux_note=notes)
    wfdb.write_annotations(tmp_path / "rec.atr", marks)
    assert read(header, window="4s")["labels"] == ["N", "N", "AFIB"]
    assert read(header, window="4s", label="none")["labels"] is None
    marks = wfdb.Annotation("rec", "apn", np.array([0, 200, 400]), [*"NAN"])
    wfdb.write_annotations(tmp_path / "rec.apn", marks)
    assert read(header, window="4s", annotator="apn")["labels"] == [*"NAN"]


def test_pauses_advise_outage(read):
    data = pd.DataFrame({"time": SECONDS + ROWS // 50 / 10, "ax": SAMPLES[0]})
    with pytest.raises(tsclf.InputError, match=r"no run of 100 samples.*outage="):
        tsclf.read(data, window=100)
    assert read(data, window=100, outage=10)["samples"] == WINDOWS[:1]


def test_matrix_of_one_recording_advises_axes(read):
    with pytest.raises(tsclf.InputError, match=r"600 recording.*axes="):
        tsclf.read(SAMPLES.T, window=100)
    assert read(SAMPLES.T, window=100, axes="time,channel")["samples"] == WINDOWS


def test_label_file_without_a_header_advises_label_columns(read, save):
    text = pd.DataFrame([BOUNDS[:-1], BOUNDS[1:], CLASSES]).T.to_csv(index=False, header=False)
    options = {"labels": save(text, "labels.txt"), "window": "2s"}
    with pytest.raises(tsclf.InputError, match="label_columns='start,end,label'"):
        tsclf.read(path := save(format_log(time=SECONDS)), **options)
    assert read(path, label_columns="start,end,label", **options)["labels"] == WINDOW_LABELS


@pytest.mark.parametrize(
    ("space", "newline"), [(" ", "\n"), ("  ", "\n"), (" ", " \n"), (" ", "\r\n")]
)
def test_large_file_with_spaces(read, save, space, newline):
    text = 4 * format_log(header=False).replace(",", space).replace("\n", newline)
    assert read(save(text), window=100)["samples"] == [4 * channel for channel in WINDOWS]


@pytest.mark.parametrize("pattern", ["%F %T", "%T"])
def test_label_times_without_a_zone_are_local(read, save, pattern):
    starts = (START + pd.to_timedelta(BOUNDS[:-1], "s")).strftime(pattern)
    options = {"labels": pd.DataFrame({"start": starts, "label": CLASSES}), "window": "2s"}
    path = save(format_log(time=DATES.tz_localize("Asia/Tokyo")))
    assert read(path, **options)["labels"] == WINDOW_LABELS


@pytest.mark.parametrize("starts", [CLOCKS[:-1], ELAPSED[:-1]], ids=["clock", "elapsed"])
def test_undated_label_times_for_an_edf_file(read, tmp_path, starts):
    edfio.Edf([edfio.EdfSignal(SAMPLES[0], 50)], starttime=START.time()).write(tmp_path / "a.edf")
    labels = pd.DataFrame({"start": starts, "label": CLASSES})
    assert read(tmp_path / "a.edf", labels=labels, window="2s")["labels"] == WINDOW_LABELS


def test_recording_that_misses_its_labels_is_named(read):
    logs = (pd.DataFrame({"id": n, "time": SECONDS + n, "x": SAMPLES[0]}) for n in (0, 1200))
    data = pd.concat(logs, ignore_index=True)
    spans = pd.DataFrame({"start": BOUNDS[:-1], "end": BOUNDS[1:], "label": CLASSES})
    options = {"labels": spans.merge(pd.DataFrame({"id": [0, 1200]}), "cross"), "window": "2s"}
    with pytest.warns(tsclf.TsclfWarning, match=r"'1200' lie outside.*label_time_unit="):
        tsclf.read(data, **options)
    assert read(data, label_time_unit="s", **options)["labels"] == 2 * WINDOW_LABELS
