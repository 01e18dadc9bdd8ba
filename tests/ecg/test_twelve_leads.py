import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import (
    LEAD_GAINS,
    Ecg,
    simulate_twelve_leads,
    write_twelve_lead_records,
    write_wfdb_record,
)
from tsclf import InputError, TsclfWarning
from tsclf.domains.ecg.calibration import STANDARD_LEADS, parse_lead_name
from tsclf.domains.ecg.detection import find_beats
from tsclf.domains.ecg.rhythm.descriptions import DESCRIPTIONS, STATISTICS
from tsclf.domains.ecg.rhythm.measurement_descriptions import MEASUREMENTS
from tsclf.domains.ecg.trace import RATE, Trace

QUICK_SETTINGS = {"lightgbm": {"num_iterations": 60, "learning_rate": 0.2}, "folds": 2}


@pytest.fixture(scope="module")
def labelled_records(tmp_path_factory):
    directory = tmp_path_factory.mktemp("twelve_leads")
    return directory, write_twelve_lead_records(directory, 40)


@pytest.fixture(scope="module")
def diagnosis_model(labelled_records, tmp_path_factory):
    (directory, labels), out = labelled_records, tmp_path_factory.mktemp("run")
    run = tsclf.train(directory, labels=labels, task="multilabel", out=out, **QUICK_SETTINGS)
    assert "by group" in run.summary()
    return tsclf.load(run.model)


def read_measurements(directory, leads, **options):
    header = write_wfdb_record(directory, "new", leads, **options)
    return tsclf.read(header, layout="rhythm").side.iloc[0]


def test_labels_that_differ_only_in_amplitude_or_sign_are_learned(diagnosis_model, tmp_path):
    expected = ["", "HYP", "HYP;MI", "MI"]
    for number, labels in enumerate(expected):
        leads = simulate_twelve_leads(100 + number, labels, rate=500)
        write_wfdb_record(tmp_path, f"n{number}", leads, rate=500)
    predictions = tsclf.predict(diagnosis_model, tmp_path)
    assert predictions["prediction"].tolist() == expected
    assert set(predictions["quality"]) == {"good"}
    np.testing.assert_allclose(
        diagnosis_model.predict_proba(tsclf.read(tmp_path, layout="rhythm")),
        predictions.filter(like="proba_"),
    )


def test_lead_order_spelling_unit_and_format_change_no_prediction(diagnosis_model, tmp_path):
    leads = {name: lead.round(3) for name, lead in simulate_twelve_leads(100, "MI").items()}
    renamed = {f"ECG {name.lower()}": leads[name] for name in reversed(leads)}
    write_wfdb_record(tmp_path, "plain", leads)
    write_wfdb_record(tmp_path, "renamed", renamed, stated_gain="1/uV")
    write_wfdb_record(tmp_path, "eight", {name: leads[name] for name in LEAD_GAINS})
    frame = 1000 * pd.DataFrame(leads)
    predictions = [
        tsclf.predict(diagnosis_model, tmp_path),
        tsclf.predict(diagnosis_model, frame.add_suffix(" (µV)"), rate=200),
    ]
    for data, options in ((frame, {}), (frame.to_numpy().T[None], {"lead": list(frame)})):
        with pytest.warns(TsclfWarning, match="no unit of voltage"):
            predictions.append(tsclf.predict(diagnosis_model, data, rate=200, **options))
    proba = pd.concat(predictions).filter(like="proba_").to_numpy()
    assert len(proba) == 6
    np.testing.assert_allclose(proba, proba[[0] * 6], atol=1e-3)


def test_record_without_a_required_lead_raises(diagnosis_model, tmp_path):
    leads = simulate_twelve_leads(100)
    del leads["V3"]
    header = write_wfdb_record(tmp_path, "new", leads)
    with pytest.raises(InputError, match=r"new\.hea lacks the lead 'V3'"):
        tsclf.predict(diagnosis_model, header)
    with pytest.raises(InputError, match=r"tsclf\.predict"):
        diagnosis_model.predict(tsclf.read(header, layout="rhythm"))


def test_series_of_another_feature_version_are_rejected(diagnosis_model, labelled_records):
    signals = tsclf.read(labelled_records[0] / "e0.hea", layout="rhythm")
    schema = replace(signals.schema, domain=replace(signals.schema.domain, feature_version=1))
    with pytest.raises(InputError, match="feature version 1"):
        diagnosis_model.predict(replace(signals, schema=schema))


def test_poor_records_get_a_prediction_and_their_quality(diagnosis_model, tmp_path):
    leads = simulate_twelve_leads(100)
    write_wfdb_record(tmp_path, "few_beats", {name: lead[:330] for name, lead in leads.items()})
    write_wfdb_record(tmp_path, "flat", {name: 0 * lead for name, lead in leads.items()})
    write_wfdb_record(tmp_path, "lost_lead", leads | {"II": np.nan * leads["II"]})
    write_wfdb_record(tmp_path, "wrong_unit", leads, stated_gain="1/mV")
    with pytest.warns(TsclfWarning, match="ECG strip"):
        predictions = tsclf.predict(diagnosis_model, tmp_path)
    assert predictions["quality"].tolist() == predictions["id"].tolist()
    assert predictions.filter(like="proba_").notna().all(axis=None)


def test_measurements_match_the_simulated_waves(tmp_path):
    leads = simulate_twelve_leads(0)
    actual = read_measurements(tmp_path, leads)
    gain = actual["qrs_high_II"]
    assert gain == pytest.approx(leads["II"].max(), rel=0.08)
    assert actual["q_depth_V1"] == pytest.approx(0.7 * gain, rel=0.05)
    assert actual["t_high_V5"] == pytest.approx(1.1 * 0.25 * gain, rel=0.1)
    assert actual["sokolow_lyon"] == pytest.approx((0.7 + 1.1) * gain, rel=0.05)
    assert actual["qrs_axis"] == pytest.approx(np.degrees(np.arctan(0.7 / 0.6 / 0.75**0.5)), abs=3)
    assert 70 < actual["qrs_duration_8"] < 110

    drift = np.linspace(0, 2, len(leads["II"]))
    drifting = read_measurements(tmp_path, {name: lead + drift for name, lead in leads.items()})
    assert drifting["st_t_2_V5"] == pytest.approx(actual["st_t_2_V5"], abs=0.01)
    lost = read_measurements(tmp_path, leads | {"V5": 0 * drift})
    assert np.isnan(lost["qrs_high_V5"]) and lost["qrs_high_II"] == pytest.approx(gain, rel=0.03)


def test_every_column_and_channel_has_one_description(labelled_records):
    signals = tsclf.read(labelled_records[0] / "e0.hea", layout="rhythm")
    assert sorted(signals.side) == sorted([*STATISTICS, *MEASUREMENTS])
    assert set(signals.channels) <= set(DESCRIPTIONS)
    assert list(signals.schema.units) == [f"beat_of_lead_{lead}" for lead in STANDARD_LEADS]


@pytest.mark.parametrize("seed", range(12))
def test_any_signal_gives_finite_channels_and_no_infinite_measurement(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape = (8, int(rng.choice([100, 700, 2000])))
    samples = [
        rng.normal(size=shape),
        rng.normal(0, 0.1, shape).cumsum(axis=1),
        1.0 * (rng.random(shape) < 0.01),
        np.sin(np.arange(shape[1]) * rng.uniform(0.01, 1, (8, 1))),
    ][seed % 4]
    samples[rng.random(8) < 0.3, rng.integers(shape[1]) :] = rng.choice([0, np.nan])
    header = write_wfdb_record(tmp_path, "new", dict(zip(LEAD_GAINS, samples, strict=True)))
    signals = tsclf.read(header, layout="rhythm")
    assert all(np.isfinite(channel.values).all() for channel in signals.channels.values())
    assert not np.isinf(signals.side).any(axis=None)


def test_labels_come_from_dx_comments(labelled_records, tmp_path):
    directory, labels = labelled_records
    headers = [directory / f"e{number}.hea" for number in range(4)]
    assert tsclf.read(headers, task="multilabel").labels.tolist() == labels["label"][:4].tolist()
    merged = tsclf.read(headers, task="multilabel", label_map={"MI": "X", "HYP": ""})
    assert merged.labels.tolist() == ["", "X", "", "X"]
    hidden = write_wfdb_record(tmp_path, "new", simulate_twelve_leads(0), comment="# Dx: Unknown")
    with pytest.warns(TsclfWarning, match="without a label: 'new'"):
        assert len(tsclf.read([*headers, hidden], task="multilabel")) == 4
    with pytest.raises(InputError, match="#Dx:"):
        tsclf.train(hidden, task="multilabel", out=tmp_path / "run")
    with pytest.raises(InputError, match="task='multilabel'"):
        tsclf.train(headers, out=tmp_path / "run")


def test_one_lead_is_uncalibrated_and_a_record_with_fewer_leads_is_named(tmp_path):
    leads = simulate_twelve_leads(0)
    header = write_wfdb_record(tmp_path, "all", leads)
    assert not tsclf.read(header, layout="rhythm", lead="II").schema.units
    assert len(tsclf.read(header, layout="rhythm", lead="V1,V5").schema.units) == 2
    write_wfdb_record(tmp_path, "few", {name: leads[name] for name in ("II", "V1", "V5")})
    with pytest.warns(TsclfWarning, match=r"few\.hea has only"):
        assert tsclf.read(tmp_path, layout="rhythm").schema.domain.leads == ("II", "V1", "V5")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("MDC_ECG_LEAD_AVR", ("aVR", "")),
        ("Lead III [mV]", ("III", "mv")),
        ("I (V)", ("I", "v")),
        ("IV", ("", "")),
        ("MLII", ("", "")),
        ("V7", ("", "")),
    ],
)
def test_lead_names_are_parsed(name, expected):
    assert parse_lead_name(name) == expected


def test_beats_are_detected_once_despite_a_noisy_lead_and_a_lost_lead():
    ecg = Ecg.simulate(0, seconds=30)
    samples = np.outer([1, -0.5, 0.8, 1], ecg.samples)
    samples[0], samples[2, 3000:] = np.random.default_rng(0).normal(size=len(ecg.samples)), np.nan
    actual = find_beats(Trace.from_samples(samples, ecg.rate)) / RATE
    np.testing.assert_allclose(actual, ecg.beats / ecg.rate, atol=0.05)


def test_report_draws_a_mistake_in_the_clinical_layout(diagnosis_model, tmp_path):
    header = write_wfdb_record(tmp_path, "new", simulate_twelve_leads(100), comment="#Dx: MI")
    run = tsclf.evaluate(diagnosis_model, header, out=tmp_path / "out")
    page = run.report.read_text(encoding="utf-8")
    assert "no medical device" in page
    content = json.loads(re.search(r'id="content"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    strip = content["gallery"]["cases"][0]["strip"]
    positions = [(mark["lead"], mark["time"]) for mark in strip["marks"] if "lead" in mark]
    assert positions[:4] == [("I", 0), ("aVR", 2.5), ("V1", 5), ("V4", 7.5)]
    assert positions[-2:] == [("V6", 7.5), ("II", 0)]
    assert len(strip["lines"]) == len(positions) == 13
