import io
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import tsclf
from tsclf.cli import main
from tsclf.cli.commands import app
from tsclf.core.config import SECTIONS


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs the command in an empty directory, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        with pytest.raises(SystemExit) as exit_request:
            main([str(word) for word in words])
        return exit_request.value.code, *capfd.readouterr()

    return call


@pytest.fixture
def closed_port():
    """A bound port, on which nothing listens."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def test_demo_says_that_it_is_simulated_and_prints_only_results(command, tmp_path):
    status, out, messages = command("demo")
    assert status == 0
    assert "simulated" in messages
    assert "packed layout" in messages and "4 classes" in messages
    assert out.startswith("Data:")
    assert (tmp_path / "demo-run/report.html").exists()


def test_submission_has_the_competition_s_columns(command, beats):
    frame = pd.read_csv(beats / "train.csv")
    frame["label"] = frame["label"].map({"N": 0.0, "S": 1.0, "V": 2.0, "F": 3.0})
    frame.to_csv("train.csv", index=False)
    command("train", "train.csv", "--out", "run", "--features", "minimal")
    predict = ("predict", "run/model.tsclf", beats / "test.csv", "--out")
    command(*predict, "plain.parquet")
    command(*predict, "hard.csv", "--submission", "--hard")
    plain, hard = pd.read_parquet("plain.parquet"), pd.read_csv("hard.csv", index_col="id")
    assert list(hard) == ["label_0", "label_1", "label_2", "label_3"]
    assert set(hard.to_numpy().ravel()) == {0, 1}
    assert hard.to_numpy().argmax(axis=1).tolist() == plain["prediction"].tolist()
    assert plain["prediction"].dtype == "int64"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train absent.csv --out run", "There is no file absent.csv"),
        ("train {train} --out run --label lable", "no column 'lable'"),
        ("train {train} --out run --folds many", "folds = 'many'"),
        ("train {train} --out run --config bad.toml", "'fold' under [model] in bad.toml"),
        ("train empty.csv --out run", "empty.csv is empty"),
        ("train text.csv --out run", "text.csv, line 3, column 'heartbeat_signals': sample 2: 'x'"),
        ("train {train} --out run --scheduler tcp://127.0.0.1:{port}", "scheduler"),
        ("predict empty.csv {train} --out kept.csv", "empty.csv is damaged"),
        ("predict {model} text.csv --out kept.csv", "text.csv, line 3"),
        ("thresholds . --out m --recall V=0.9", "is not a finished run"),
        ("thresholds {run} --out m --recall X=0.9", "'X'"),
        ("train {train} --out -", "Only predict writes to standard output"),
        ("extract {train} --out -", "Only predict writes to standard output"),
        ("thresholds {run} --out - --threshold V=0.3", "Only predict writes to standard output"),
        ("extract {train} --out .", "files that tsclf did not write"),
    ],
)
def test_input_error_prints_one_message(command, beats, run, tmp_path, closed_port, words, message):
    files = {
        "bad.toml": "[model]\nfold = 3",
        "empty.csv": "",
        "text.csv": 'id,heartbeat_signals,label\n1,"1,2,3",a\n2,"1,x,3",b\n',
        "kept.csv": "id,prediction\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    indices = {"train": beats / "train.csv", "model": run.model, "run": run.folder}
    status, out, messages = command(*words.format(**indices, port=closed_port).split())
    assert (status, out, messages.count("error:")) == (2, "", 1)
    assert message in messages.splitlines()[-1]
    assert (tmp_path / "kept.csv").read_text() == "id,prediction\n"


@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        ("--help", {"pandas", "numpy", "rich", "pydantic"}),
        (
            "predict {model} {test} --out {out}",
            {"tsfresh", "statsmodels", "distributed", "vl_convert"},
        ),
    ],
)
def test_command_imports_only_what_it_needs(run, beats, tmp_path, words, unneeded):
    words = words.format(model=run.model, test=beats / "test.csv", out=tmp_path / "out.csv")
    command = [sys.executable, "-X", "importtime", "-m", "tsclf", *words.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not unneeded & imported


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """A directory with a labelled log of two rooms, a row a second, and a run on its windows."""
    directory, rng = tmp_path_factory.mktemp("room"), np.random.default_rng(0)
    state = np.arange(2_400) // 200 % 2
    times = np.tile(pd.date_range("2024-05-01 23:50:01", periods=1_200, freq="s"), 2)
    log = {"id": np.repeat(["hall, east", "007"], 1_200), "time": times}
    log |= {"light": rng.normal(state, 1.5).round(3), "label": np.array(["empty", "busy"])[state]}
    pd.DataFrame(log).to_csv(directory / "log.csv", index=False)
    how = {"window": "10s", "step": "5s", "features": "minimal", "folds": 2}
    tsclf.train(directory / "log.csv", out=directory / "run", **how)
    return directory


def test_episodes_are_fewer_than_runs_of_windows_and_are_scored(command, room):
    model, log = room / "run/model.tsclf", room / "log.csv"
    command("predict", model, log, "--out", "windows.csv")
    status, _, messages = command(
        "predict", model, log, "--episodes", "--min-duration", "1min", "--out", "episodes.csv"
    )
    windows, episodes = (pd.read_csv(f"{name}.csv") for name in ("windows", "episodes"))
    assert status == 0 and "Share of the time (007)" in messages
    assert (windows["prediction"] != windows["prediction"].shift()).sum() > 30
    assert episodes["prediction"].tolist() == ["empty", "busy"] * 6
    assert episodes["id"].tolist() == ["hall, east"] * 6 + ["007"] * 6

    command("evaluate", model, log, "--min-duration", "1min", "--out", "scores")
    scores = json.loads(Path("scores/metrics.json").read_text())["episodes"]
    assert [scores[key] for key in ("true", "found", "false_alarms")] == [12, 12, 0]
    assert scores["accuracy"]["episodes"] > scores["accuracy"]["windows"]


def test_pipe_writes_before_end_of_input_and_matches_the_file(command, room):
    model, log = room / "run/model.tsclf", room / "log.csv"
    lines = log.read_bytes().splitlines(keepends=True)
    words = [sys.executable, "-m", "tsclf", "predict", model, "-", "--out", "-"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as pipe:
        pipe.stdin.write(b"".join(lines[:11]))
        early = pipe.stdout.readline() + pipe.stdout.readline()
        later, _ = pipe.communicate(b"".join(lines[11:]))
    command("predict", model, log, "--out", "whole.csv")
    assert pipe.returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(early + later)), pd.read_csv("whole.csv"))


def test_every_model_reads_standard_input(command, run, beats, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO((beats / "test.csv").read_bytes()))
    )
    status, out, _ = command("predict", run.model, "-", "--out", "-")
    assert status == 0
    expected = tsclf.predict(run.model, beats / "test.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, check_dtype=False)


def test_skipped_files_are_listed_with_exit_status_3(command, room):
    Path("night").mkdir()
    shutil.copy(room / "log.csv", "night/good.csv")
    words = ("predict", room / "run/model.tsclf", "night", "--out", "out.csv")
    assert command(*words, "--skip-bad-files")[0] == 0
    expected = Path("out.csv").read_text()
    Path("night/empty.csv").touch()
    assert command(*words)[0] == 2
    status, _, messages = command(*words, "--skip-bad-files")
    assert status == 3 and "empty.csv is empty" in messages
    assert Path("out.csv").read_text() == expected


def test_numbers_are_predicted_with_bounds_and_scored(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal((level := rng.uniform(0, 9, 500))[:, None], 1, (500, 12)))
    frame = frame.add_prefix("x_").assign(level=level)
    frame[:200].to_csv("train.csv", index=False)
    frame[200:].to_csv("test.csv", index=False)
    train = ("train", "train.csv", "--label", "level", "--features", "minimal", "--out", "run")
    assert "--task regression" in command(*train)[2]
    assert "does not apply" in command(*train, "--task", "regression", "--sampler", "over")[2]
    assert command(*train, "--task", "regression")[0] == 0
    assert command("train", "train.csv", "--config", "run/config.toml", "--out", "again")[0] == 0

    predict = ("predict", "run/model.tsclf", "test.csv", "--out", "out.csv")
    command(*predict, "--interval", "0.9")
    result = pd.read_csv("out.csv")
    assert list(result) == ["id", "prediction", "lower", "upper"]
    assert (
        0.85 < ((result["lower"] <= level[200:]) & (level[200:] <= result["upper"])).mean() < 0.97
    )
    for flags in (["--hard"], ["--episodes"], ["--submission"], ["--interval", "90"]):
        assert command(*predict, *flags)[0] == 2
    command("evaluate", "run/model.tsclf", "test.csv", "--out", "scores")
    error = json.loads(Path("scores/metrics.json").read_text())["mae"]
    assert error == pytest.approx(np.abs(result["prediction"] - level[200:]).mean())


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_help_has_an_example_that_parses_and_its_options_by_topic(command, name):
    text = command(name, "--help")[1]
    examples = re.findall(rf"^  .*tsclf {name} (.*)", text, re.MULTILINE)
    assert examples
    for words in examples:
        get_command(app).commands[name].make_context(name, shlex.split(words))
    general_options = text.partition("\nOptions:\n")[2].partition("\n\n")[0]
    settings = {key for section in SECTIONS.values() for key in section.model_fields}
    assert (
        not {flag.replace("-", "_") for flag in re.findall(r"\n  --(\S+)", general_options)}
        & settings
    )


def test_help_shows_the_default_of_each_command(command):
    for name, default in (("train", "auto"), ("extract", "comprehensive")):
        text = " ".join(command(name, "--help")[1].split())
        assert re.search(r"--features A,B .*?\[default: (\w+)\]", text)[1] == default


def test_labels_are_printed_without_escape_sequences(command, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 8))).add_prefix("x_")
    frame.assign(label=["\u5fc3\u5ba4", "a\x1b[2J"] * 20).to_csv("train.csv", index=False)
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(out := io.BytesIO(), "cp1252"))
    status, _, messages = command("train", "train.csv", "--features", "minimal", "--out", "run")
    sys.stdout.flush()
    assert status == 0 and rb"\u5fc3\u5ba4" in out.getvalue()
    assert "a [2J (20)" in messages


def test_version(command):
    assert command("--version")[1] == f"tsclf {tsclf.__version__}\n"
