import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import PULSE, Ecg
from tsclf import InputError, TsclfWarning

WAVES = {"N": "N", "A": "fibrillating"}
LABELS = {f"r{number}": "NA"[number % 2] for number in range(24)}


@pytest.fixture(scope="module")
def strips(tmp_path_factory):
    directory = tmp_path_factory.mktemp("strips")
    for seed, (name, label) in enumerate(LABELS.items()):
        Ecg.simulate_steady(seed, WAVES[label]).save(directory, name, annotated=False)
    pd.Series(LABELS).to_csv(directory / "REFERENCE.csv", header=False)
    return directory


@pytest.fixture(scope="module")
def rhythms(strips, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return tsclf.load(tsclf.train(strips, labels=strips / "REFERENCE.csv", out=out).model)


def test_a_record_of_another_rate_and_lead_gets_one_row(rhythms, tmp_path):
    for label, waves in WAVES.items():
        ecg = Ecg.simulate_steady(99, waves, rate=360, seconds=30)
        ecg.save(tmp_path, label, leads={"V2": -ecg.samples, "V5": ecg.samples})
    predictions = tsclf.predict(rhythms, tmp_path)
    assert predictions["id"].tolist() == predictions["prediction"].tolist() == ["A", "N"]
    assert set(predictions["quality"]) == {"good"}
    assert predictions["heart_rate"][1] == pytest.approx(
        60 * 360 / np.diff(Ecg.simulate_steady(99, rate=360).beats).mean(), abs=1
    )


def test_fit_on_read_signals_equals_train(rhythms, strips):
    signals = tsclf.read(strips, labels=strips / "REFERENCE.csv")
    assert dict(zip(signals.ids, signals.labels, strict=True)) == LABELS
    proba = (
        tsclf.SignalClassifier()
        .fit(signals)
        .predict_proba(tsclf.read(strips / "*.hea", layout="rhythm"))
    )
    np.testing.assert_allclose(
        proba, tsclf.predict(rhythms, strips / "*.hea").filter(like="proba_")
    )
    with pytest.raises(InputError, match="layout='rhythm'"):
        rhythms.predict(tsclf.read(strips / "r0.hea"))


def test_plain_files_with_two_leads_and_labels_from_their_directories(tmp_path):
    for label, waves in WAVES.items():
        (tmp_path / label).mkdir()
        samples = Ecg.simulate_steady(0, waves).samples
        pd.DataFrame({"I": samples, "II": -samples}).to_csv(tmp_path / label / "1.csv", index=False)
    signals = tsclf.read(tmp_path, layout="ecg", rate=200, path_pattern="{label}/{}.csv")
    assert dict(zip(signals.ids, signals.labels, strict=True)) == {"A/1": "A", "N/1": "N"}
    assert "beat_of_lead_2" in signals.channels
    options = {"path_pattern": "{label}/{}.csv", "label_map": {"A": "AF"}}
    assert tsclf.read(tmp_path, layout="ecg", rate=200, **options).labels.tolist() == ["AF", "N"]


def test_label_map_renames_and_drops_record_labels(strips):
    options = {"labels": {"r0": "N", "r1": "A", "r2": "O"}, "label_map": {"A": "AF", "O": ""}}
    with pytest.warns(TsclfWarning, match="without a label: 'r2'"):
        signals = tsclf.read([strips / f"r{index}.hea" for index in range(3)], **options)
    assert signals.labels.tolist() == ["N", "AF"]


def test_records_without_a_label_are_named(strips):
    with pytest.warns(TsclfWarning, match="22 record.* without a label: 'r2'"):
        assert len(tsclf.read(strips / "*.hea", labels={"r0": "N", "r1": "A"})) == 2


def test_a_record_with_few_or_no_beats_gets_a_prediction_and_its_quality(rhythms, tmp_path):
    ecg = Ecg.simulate_steady(0)
    samples_by_grade = {
        "few_beats": ecg.samples[:350],
        "flat": 0 * ecg.samples,
        "missing": np.nan * ecg.samples,
        "noisy": np.random.default_rng(0).normal(size=4000),
        "not_ecg": Ecg.simulate_steady(0, PULSE).samples,
    }
    for name, samples in samples_by_grade.items():
        ecg._replace(samples=samples).save(tmp_path, name, annotated=False)
    with pytest.warns(TsclfWarning, match="ECG strip"):
        predictions = tsclf.predict(rhythms, tmp_path)
    assert predictions["quality"].tolist() == predictions["id"].tolist() == list(samples_by_grade)
    assert set(predictions["prediction"]) <= {*WAVES}


def test_windows_along_a_long_record_give_its_episodes(rhythms, tmp_path, caplog):
    parts = [Ecg.simulate_steady(50, WAVES[label], seconds=60).samples for label in "NAN"]
    record = Ecg.simulate_steady(0)._replace(samples=np.concatenate(parts)[:-1000])
    header = record.save(tmp_path, "long", annotated=False)
    with pytest.warns(TsclfWarning, match="window='20s'"):
        assert len(tsclf.predict(rhythms, header)) == 1
    windows = tsclf.predict(rhythms, header, window="20s")
    assert windows["start"].tolist() == [*range(0, 160, 20), 155]
    assert windows["end"].iloc[-1] == pytest.approx(175, abs=0.01)
    with caplog.at_level("INFO", "tsclf"):
        episodes = tsclf.predict(rhythms, header, window="20s", episodes=True)
    assert episodes["prediction"].tolist() == [*"NAN"]
    np.testing.assert_allclose(episodes["start"], [0, 60, 120], atol=0.01)
    assert "A 34.3%" in caplog.text

    spans = pd.DataFrame(
        {"id": "long", "start": [0, 60, 120], "end": [60, 120, 175], "label": [*"NAN"]}
    )
    run = tsclf.evaluate(rhythms, header, window="20s", labels=spans, out=tmp_path / "out")
    assert run.metrics["errors"] == 0


def test_the_report_draws_a_mistake_with_its_intervals(rhythms, strips, tmp_path):
    headers = [strips / f"r{number}.hea" for number in range(4)]
    labels = {"r0": "A", "r1": "A", "r2": "N", "r3": "A"}
    run = tsclf.evaluate(rhythms, headers, labels=labels, out=tmp_path)
    assert run.metrics["errors"] == 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no medical device" in page
    assert "MLII" in page


def test_a_number_for_each_record(strips):
    numbers = {name: 1.0 + (label == "A") for name, label in LABELS.items()}
    signals = tsclf.read(strips / "*.hea", labels=numbers, task="regression")
    model = tsclf.SignalRegressor(lightgbm={"num_iterations": 60}).fit(signals[:20])
    np.testing.assert_allclose(model.predict(signals[20:]), [1, 2, 1, 2], atol=0.25)


def test_a_number_in_a_path_is_read_and_text_is_rejected(tmp_path):
    options = {"path_pattern": "{label}_{id}.hea", "task": "regression"}
    Ecg.simulate_steady(0).save(tmp_path, "61_a", annotated=False)
    assert tsclf.read(tmp_path, **options).labels.tolist() == [61.0]
    Ecg.simulate_steady(1).save(tmp_path, "old_b", annotated=False)
    with pytest.raises(InputError, match=r"record 'b'.*'old'"):
        tsclf.read(tmp_path, **options)


def test_changed_labels_are_not_served_from_the_store(rhythms, strips, tmp_path):
    headers, labels = [strips / "r0.hea", strips / "r1.hea"], tmp_path / "labels.csv"
    for text, errors in (("r0,N\nr1,A\n", 0), ("r0,A\nr1,N\n\n", 2)):
        labels.write_text(text)
        run = tsclf.evaluate(rhythms, headers, labels=labels, out=tmp_path / "out")
        assert run.metrics["errors"] == errors
