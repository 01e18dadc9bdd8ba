"""`tsclf predict -` with malformed lines."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.streams.logs import FAST_SETTINGS, ChunkedPipe, assert_batch_result, fit_model, make_log
from tsclf.cli import main

BAD_LINES = {
    "text": b"a,1700000029.98,abc",
    "too few cells": b"a,17000",
    "two lines joined": b"a,1700000029.96,0.a,1700000029.98,0.5",
    "stray quote": b'a,1700000029.98,"0.5',
    "invalid bytes": b"a,1700000029.98,\xff\xfe5",
    "null bytes": b"\0\0\0a,1700000029.98,0.5",
    "repeated time": b"a,1700000029.94,0.5",
}


@pytest.fixture
def run_pipe(model, tmp_path, monkeypatch, capsys):
    def run(lines, *flags, chunk_size=2**20, model=model):
        """Return the exit status, the predictions and the messages."""
        model.save(tmp_path / "model.tsclf")
        stdin = SimpleNamespace(buffer=ChunkedPipe(b"\n".join(lines), chunk_size))
        monkeypatch.setattr("sys.stdin", stdin)
        out = tmp_path / "out.parquet"
        out.unlink(missing_ok=True)
        with pytest.raises(SystemExit) as exit:
            main(["predict", str(tmp_path / "model.tsclf"), "-", "--out", str(out), *flags])
        predictions = pd.read_parquet(out) if out.exists() else None
        return exit.value.code, predictions, capsys.readouterr().err

    return run


def format_csv(log):
    return log.to_csv(index=False).encode().splitlines()


def format_json(log):
    return log.to_json(orient="records", lines=True).encode().splitlines()


def test_parquet_output_survives_an_id_that_turns_to_text(run_pipe):
    lines = format_csv(make_log(100, id="1")) + format_csv(make_log(100, id="b"))[1:]
    status, predictions, _ = run_pipe(lines, chunk_size=300)
    assert (status, predictions["id"].unique().tolist()) == (0, ["1", "b"])


def test_parquet_output_survives_a_time_that_turns_fractional(run_pipe):
    log = make_log(200, rate=1).assign(time=np.arange(200))
    model = fit_model(log.assign(time=log["time"] + 1.7e9))
    lines = format_csv(log[:100]) + format_csv(log[100:].assign(time=log["time"] + 0.5))[1:]
    status, predictions, _ = run_pipe(lines, chunk_size=300, model=model)
    assert (status, predictions["start"].iloc[0], predictions["end"].iloc[-1]) == (0, 0, 199.5)


@pytest.mark.parametrize("fault", BAD_LINES)
def test_bad_line_keeps_complete_windows_and_can_be_skipped(model, run_pipe, fault):
    log = make_log(2_000)
    lines = format_csv(log)
    lines.insert(1499, BAD_LINES[fault])
    status, predictions, messages = run_pipe(lines)
    assert status == 2
    assert "line 1500" in messages and "--skip-bad-rows" in messages
    assert_batch_result(predictions, model, log[:1490])
    status, predictions, messages = run_pipe(lines, "--skip-bad-rows")
    assert status == 3
    assert "Skipped 1 row" in messages
    assert_batch_result(predictions, model, log)


@pytest.mark.parametrize("format_lines", [format_csv, format_json])
def test_truncated_last_line(model, run_pipe, format_lines):
    log = make_log(46)
    *lines, last = format_lines(log)
    status, predictions, _ = run_pipe([*lines, last[:9]])
    assert (status, len(predictions)) == (2, 4)
    status, predictions, _ = run_pipe([*lines, last[:9]], "--skip-bad-rows")
    assert status == 3
    assert_batch_result(predictions, model, log[:45])


def test_row_may_omit_an_unused_last_cell(model, run_pipe):
    log = make_log(30)
    lines = [line.removesuffix(b",ok") for line in format_csv(log.assign(note=["new", "ok"] * 15))]
    status, predictions, _ = run_pipe(lines)
    assert status == 0
    assert_batch_result(predictions, model, log)


@pytest.mark.parametrize(
    ("preamble", "options"),
    [([b"Logger v1", b"Date: 2020", b""], {}), ([b"1,2,3", b"4,5,6"], {"skip_rows": 2})],
)
def test_pipe_is_read_with_the_options_of_the_model(run_pipe, tmp_path, preamble, options):
    log = make_log(400).assign(label=np.arange(400) // 100 % 2)
    lines = preamble + format_csv(
        log.assign(x=log["x"].astype(str).mask(log.index % 17 == 5, "off"))
    )
    (path := tmp_path / "log.csv").write_bytes(b"\n".join(lines))
    signals = tsclf.read(path, window=10, sentinels="off", **options)
    model = tsclf.SignalClassifier(**FAST_SETTINGS).fit(signals)
    status, predictions, _ = run_pipe(lines[:53], chunk_size=12, model=model)
    assert status == 0
    pd.testing.assert_frame_equal(predictions[:4], tsclf.predict(model, path)[:4])


def test_valid_input_has_status_0_with_skip_bad_rows(run_pipe):
    assert run_pipe(format_csv(make_log(30)), "--skip-bad-rows")[0] == 0


def test_input_without_a_window_writes_nothing(run_pipe):
    status, predictions, messages = run_pipe(format_csv(make_log(5)))
    assert (status, predictions) == (2, None)
    assert "ended before" in messages


@pytest.mark.parametrize("seed", range(10))
def test_corrupted_lines_are_skipped_at_any_position_and_chunk_size(model, run_pipe, seed):
    rng, log = np.random.default_rng(seed), make_log(83, seed=seed)
    lines = [format_csv, format_json][seed % 2](log)
    first_row = 1 - seed % 2
    for index in sorted([first_row, *rng.integers(first_row, len(lines), 5)], reverse=True):
        line = lines[index]
        corrupted = [line[:8], line[-4:], line + line, b'"' + line, b"\xff" + line, b"\0" * 9]
        lines.insert(index, corrupted[rng.integers(len(corrupted))])
    chunk_size = int(rng.choice([16, 100, 10_000]))
    status, predictions, _ = run_pipe(lines, "--skip-bad-rows", chunk_size=chunk_size)
    assert status == 3
    assert_batch_result(predictions, model, log)
