"""The manual's `bash` and `python` blocks run, and a titled block is an input file."""

import doctest
import inspect
import io
import json
import re
import runpy
import shlex
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import Ecg, write_twelve_lead_records
from tsclf.cli import main
from tsclf.core.config import SECTIONS
from tsclf.core.config.model import NetworkConfig
from tsclf.pipeline.stream import Stream

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
ADDRESS = "tcp://127.0.0.1:8786"


def write_phone_recordings(directory, people, rng):
    directory.mkdir()
    for person, kind in product(people, ("acc", "gyro")):
        samples = rng.normal(np.arange(1_200)[:, None] // 600, 1, (1_200, 3))
        np.savetxt(directory / f"{kind}_exp{person:02}_user{person:02}.txt", samples, "%.3f")
    spans = [(n, n, 1 + k, 600 * k, 600 * k + 599) for n in people for k in range(2)]
    np.savetxt(directory / "labels.txt", spans, "%d")


@pytest.fixture
def directory(beats, tmp_path, monkeypatch):
    """Create the input files that the examples refer to."""
    monkeypatch.chdir(tmp_path)
    for name in ("train.csv", "test.csv"):
        shutil.copy(beats / name, name)
    rng = np.random.default_rng(0)
    state = np.repeat(np.arange(12) % 2, 50)
    minutes = pd.date_range("2024-05-01", periods=600, freq="min")
    room = {"date": minutes, "Light": rng.normal(state), "Occupancy": state}
    pd.DataFrame(room).to_csv("room.csv", index=False)
    weeks = pd.date_range("2001-01-01", periods=300, freq="W")
    keys = pd.DataFrame({"city": np.repeat(["sj", "iq"], 300), "week_start": np.tile(weeks, 2)})
    keys.assign(rain=rng.normal(state)).to_csv("weather.csv", index=False)
    keys.assign(label=state).to_csv("outbreaks.csv", index=False)
    keys.assign(cases=rng.poisson(3 + 9 * state)).to_csv("cases.csv", index=False)
    for name, people in (("hapt", (1, 2, 3)), ("others", (4,))):
        write_phone_recordings(tmp_path / name, people, rng)
    for name in (100, 101, 106, 108, 109, 112):
        Ecg.simulate(name, seconds=60).save(tmp_path, str(name))
    (strips := tmp_path / "strips").mkdir()
    for number in range(12):
        strip = Ecg.simulate_steady(number, ["N", "fibrillating"][number % 2])
        strip.save(strips, f"r{number}", annotated=False)
    (strips / "REFERENCE.csv").write_text("".join(f"r{n},{'NA'[n % 2]}\n" for n in range(12)))
    Ecg.simulate_steady(0, seconds=90).save(tmp_path, "holter", annotated=False)
    write_twelve_lead_records(tmp_path / "ecgs", 16).to_csv(tmp_path / "diagnoses.csv", index=False)
    np.savetxt("recording.csv", Ecg.simulate(0, rate=250, seconds=60).samples)
    return tmp_path


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(bash|python)", p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, directory, request):
    text, names = page.read_text(), {"__name__": "example"}
    if ADDRESS in text:
        text = text.replace(ADDRESS, request.getfixturevalue("cluster").address)
    for language, title, code in BLOCK.findall(text):
        if title:
            (directory / title).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "bash":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                with pytest.raises(SystemExit) as exit_info:
                    main(arguments)
                assert (program, exit_info.value.code) == ("tsclf", 0), line


def test_the_example_script(directory, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["classify_heartbeats.py", "train.csv", "test.csv"])
    runpy.run_path(str(ROOT / "scripts/classify_heartbeats.py"))
    assert int(re.search(r"(\d+) errors in 200 beats", capsys.readouterr().out)[1]) < 20


def test_the_reference_has_every_setting_and_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    for section in (*SECTIONS.values(), NetworkConfig):
        for key, field in section.model_fields.items():
            assert re.search(rf"\| `{key}` \|.*\| {re.escape(field.description)} \|", reference), (
                key
            )
    assert [name for name in tsclf.__all__ if f"tsclf.{name}" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def list_public_callables():
    """List the public classes and functions, and the public methods of estimators and streams."""
    callables = {name: getattr(tsclf, name) for name in tsclf.__all__}
    owners = (tsclf.SignalClassifier, tsclf.SignalRegressor, Stream)
    methods = "fit predict predict_proba predict_interval predict_frame score explain saliency"
    for owner, name in product(owners, [*methods.split(), "stream", "save", "push", "close"]):
        if hasattr(owner, name):
            callables[f"{owner.__name__}.{name}"] = getattr(owner, name)
    return callables


@pytest.mark.parametrize(
    ("name", "member"), list_public_callables().items(), ids=list_public_callables()
)
def test_each_parameter_and_result_is_described(name, member):
    text = inspect.getdoc(member)
    if inspect.isclass(member) and issubclass(member, Exception):
        assert text == inspect.cleandoc(member.__doc__)
        return
    headings = re.findall(r"^([*\w][*\w, ]*?)(?: : .*)?\n    \S", text, re.MULTILINE)
    described = {word for heading in headings for word in re.findall(r"\w+", heading)}
    signature = inspect.signature(member)
    assert set(signature.parameters) - described - {"self"} == set()
    has_result = not inspect.isclass(member) and signature.return_annotation is not None
    assert "Returns\n-------" in text or not has_result


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("name", tsclf.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    member = getattr(tsclf, name)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(member), {}, name, None, 0)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(example)
    assert failed == 0
    assert attempted or issubclass(member, Exception)


def test_web_service_returns_predictions_and_errors(directory):
    model = tsclf.SignalClassifier(features="minimal")
    model.fit(tsclf.read("room.csv", label="Occupancy", window=10))
    names = {"tsclf": tsclf, "pd": pd, "model": model}
    exec(BLOCK.findall((ROOT / "docs/deploy.md").read_text())[-1][2], names)

    def send_request(rows):
        body, statuses = rows.to_json(orient="records").encode(), []
        request = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": len(body)}
        [response] = names["app"](request, lambda status, _: statuses.append(status))
        return statuses[0], json.loads(response)

    rows = pd.read_csv("room.csv")[:25]
    assert send_request(rows[:5]) == ("200 OK", [])
    assert send_request(rows[:5])[0] == "400 Bad Request"
    expected = tsclf.predict(model, rows[:20])["prediction"].tolist()
    assert [window["prediction"] for window in send_request(rows[5:])[1]] == expected
