import numpy as np
import pandas as pd
import pytest
import wfdb

import tsclf
from tests.ecg_records import PULSE, Ecg
from tsclf import InputError, TsclfWarning


def test_every_beat_gets_a_row_and_an_annotation(model, ecg, tmp_path):
    predictions = tsclf.predict(model, ecg.save(tmp_path), annotations=tmp_path / "marks")
    assert set(predictions["record"]) == {"100"}
    assert predictions["sample"].tolist() == ecg.beats.tolist()
    np.testing.assert_allclose(predictions["time"], ecg.beats / 360)
    assert np.mean(predictions["prediction"] == ecg.classes) > 0.98
    annotations = wfdb.read_annotations(tmp_path / "marks/100", annotator="tsclf")
    assert annotations.sample.tolist() == ecg.beats.tolist()
    assert annotations.symbol == predictions["prediction"].tolist()


def test_the_labels_in_the_annotation_file_change_no_prediction(model, ecg, tmp_path):
    expected = tsclf.predict(model, ecg.save(tmp_path))
    other = ecg._replace(symbols=[{"N": "V", "V": "A", "A": "/"}[s] for s in ecg.symbols])
    pd.testing.assert_frame_equal(tsclf.predict(model, other.save(tmp_path)), expected)


@pytest.mark.parametrize(("rate", "gain"), [(128, 50), (250, 5000), (360, -200)])
def test_any_rate_gain_and_polarity(model, tmp_path, rate, gain):
    ecg = Ecg.simulate(99, rate)
    predictions = tsclf.predict(model, ecg.save(tmp_path, leads={"ECG1": ecg.samples}, gain=gain))
    assert np.mean(predictions["prediction"] == ecg.classes) > 0.97


def test_beats_are_detected_in_an_unannotated_record_and_in_a_plain_file(model, ecg, tmp_path):
    pd.Series(ecg.samples, name="ecg").to_csv(tmp_path / "plain.csv")
    for predictions in (
        tsclf.predict(model, ecg.save(tmp_path, annotated=False)),
        tsclf.predict(model, tmp_path / "plain.csv", rate=360),
    ):
        np.testing.assert_allclose(predictions["sample"], ecg.beats, atol=0.05 * 360)
        assert np.mean(predictions["prediction"] == ecg.classes) > 0.97
    with pytest.raises(InputError, match="rate="):
        tsclf.predict(model, tmp_path / "plain.csv")


def test_evaluation_counts_missed_and_false_beats(model, ecg, tmp_path):
    beats = ecg.beats.copy()
    beats[[20, 40, 60]] += 90  # 250 ms from where the beat is
    scored = tsclf.evaluate(
        model, ecg._replace(beats=beats).save(tmp_path), out=tmp_path / "out", detect=True
    )
    detection = scored.metrics["ecg"]["detection"]
    assert (detection["missed"], detection["false"]) == (3, 3)
    assert scored.metrics["ecg"]["records"]["100"]["V"]["sensitivity"] > 0.85
    assert "ecg_strip" in scored.figures


def test_leads_are_chosen_by_name(model, ecg, tmp_path):
    other = np.roll(ecg.samples, 3) / 2
    first, second = (
        tsclf.predict(model, ecg.save(tmp_path, leads=leads))
        for leads in ({"MLII": ecg.samples, "V5": other}, {"V5": other, "MLII": ecg.samples})
    )
    pd.testing.assert_frame_equal(first, second)
    with pytest.raises(InputError, match="no lead 'V2'"):
        tsclf.predict(model, tmp_path / "100.hea", lead="V2")


@pytest.mark.parametrize("fault", ["flat", "missing", "noisy"])
def test_beats_in_unusable_signal_are_unclassified(model, ecg, tmp_path, fault):
    samples = ecg.samples.copy()
    noise = np.random.default_rng(0).normal(0, 2, 20 * 360)
    samples[40 * 360 : 60 * 360] = {"flat": 0, "missing": np.nan, "noisy": noise}[fault]
    with pytest.warns(TsclfWarning, match=f"lie in {fault} signal"):
        predictions = tsclf.predict(model, ecg._replace(samples=samples).save(tmp_path))
    inside, outside = predictions["time"].between(43, 57), ~predictions["time"].between(37, 63)
    assert set(predictions["prediction"][inside]) == {"Q"}
    assert np.mean((predictions["prediction"] == ecg.classes)[outside]) > 0.97


@pytest.mark.parametrize("level", [0, np.nan])
def test_constant_or_missing_record_raises(model, ecg, tmp_path, level):
    header = ecg._replace(samples=np.full(len(ecg.samples), level)).save(tmp_path, annotated=False)
    with pytest.raises(InputError, match="no beat"):
        tsclf.predict(model, header)


def test_segmenting_a_long_record_loses_no_beat(model, tmp_path):
    ecg = Ecg.simulate(5, rate=128, seconds=4000)
    predictions = tsclf.predict(model, ecg.save(tmp_path), detect=True)
    np.testing.assert_allclose(predictions["sample"], ecg.beats, atol=0.05 * 128)


def test_interval_without_signal_is_reported(model, tmp_path):
    ecg = Ecg.simulate(5, rate=128, seconds=4000)
    ecg.samples[1000 * 128 :] = 0
    with pytest.warns(TsclfWarning) as caught:
        scored = tsclf.evaluate(model, ecg.save(tmp_path), out=tmp_path / "out", detect=True)
    assert any("have no beat" in str(warning.message) for warning in caught)
    assert scored.metrics["ecg"]["detection"]["sensitivity"] == pytest.approx(0.25, abs=0.01)


def test_a_real_record_has_all_its_beats(model, real_data):
    assert len(tsclf.predict(model, real_data / "mitdb/100.hea")) == 2273


@pytest.mark.parametrize("detect", [False, True])
def test_fit_on_read_signals_equals_train(records, ecg, tmp_path, detect):
    beats = ecg.beats.copy()
    beats[[20, 40]] += 90  # so that two detections are false
    training_records = [*records[:2], ecg._replace(beats=beats).save(tmp_path, "moved")]
    run = tsclf.train(training_records, out=tmp_path / "run", detect=detect, folds=2)
    fitted = tsclf.SignalClassifier(folds=2).fit(tsclf.read(training_records, detect=detect))
    assert list(fitted.classes_) == [*"NSV"]
    samples = ecg.samples.copy()
    samples[40 * 360 : 60 * 360] = 0
    new = ecg._replace(samples=samples).save(tmp_path)
    with pytest.warns(TsclfWarning):
        expected = tsclf.predict(run.model, new, detect=detect)
    signals = tsclf.read(new, detect=detect)
    np.testing.assert_array_equal(fitted.predict_proba(signals), expected.filter(like="proba_"))
    assert fitted.predict(signals).tolist() == expected["prediction"].tolist()


def test_edited_annotation_file_invalidates_the_store(model, ecg, tmp_path):
    (directory := tmp_path / "ecg [2024]").mkdir()
    options = {"out": tmp_path / "out", "store": tmp_path / "store"}
    before = tsclf.evaluate(model, ecg.save(directory), **options).metrics["ecg"]["classes"]
    annotations = wfdb.Annotation("100", "atr", ecg.beats, ["V"] * len(ecg.beats))
    wfdb.write_annotations(directory / "100.atr", annotations)
    after = tsclf.evaluate(model, directory / "100.hea", **options).metrics["ecg"]["classes"]
    assert before["V"]["beats"] < after["V"]["beats"] == len(ecg.beats)


def test_truncated_last_beat_is_flagged(model, ecg, tmp_path):
    last = ecg.beats[np.flatnonzero(ecg.classes == "N")[25]]
    for after in (1, 12, 40, 100, 115, 150):
        cut = ecg._replace(samples=ecg.samples[: last + after]).save(tmp_path, annotated=False)
        beat = tsclf.predict(model, cut).iloc[-1]
        if abs(beat["sample"] - last) < 50:
            expected = ("cut", "Q") if after < 108 else ("good", "N")
            assert (beat["quality"], beat["prediction"]) == expected


@pytest.mark.parametrize(("waves", "grade"), [("V", "wide"), (PULSE, "not_ecg")])
def test_record_without_normal_beats_is_unclassified(model, tmp_path, waves, grade):
    with pytest.warns(TsclfWarning, match="too wide|too smooth"):
        predictions = tsclf.predict(
            model, Ecg.simulate_steady(0, waves).save(tmp_path, annotated=False)
        )
    assert set(predictions["prediction"]) == {"Q"}
    assert (predictions["quality"] == grade).mean() > 0.9


def test_paced_records_are_flagged_and_bundle_branch_blocks_are_not(real_data):
    for name, grade in {"102": "wide", "107": "wide", "109": "good", "118": "good"}.items():
        quality = tsclf.read(real_data / f"mitdb/{name}.hea").keys["quality"]
        assert (quality == grade).mean() > 0.9


def test_every_table_counts_the_missed_and_false_beats(model, ecg, tmp_path):
    beats = ecg.beats.copy()
    beats[np.flatnonzero(ecg.classes == "V")[:3]] += 70
    record = ecg._replace(beats=beats).save(tmp_path)
    run = tsclf.evaluate(model, record, out=tmp_path / "out", detect=True)
    aami, mistakes = (
        run.metrics["ecg"]["classes"],
        pd.read_csv(tmp_path / "out/tables/mistakes.csv"),
    )
    assert run.metrics["errors"] == len(mistakes) >= 6
    assert (mistakes["predicted"] == "none").sum() == (mistakes["true_class"] == "none").sum() == 3
    for name in "NSV":
        common = run.metrics["per_class"][name]
        assert common["precision"] == pytest.approx(aami[name]["positive_predictivity"])
        assert common["recall"] == pytest.approx(aami[name]["sensitivity"])
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "no medical device" in page
    assert "MLII" in page


@pytest.mark.parametrize("gain", [200, -200])
def test_large_frequent_ventricular_beats_do_not_invert_the_lead(tmp_path, gain):
    normal, ventricular = (Ecg.simulate_steady(0, waves, seconds=60) for waves in "NV")
    is_ventricular = np.arange(len(normal.beats)) % 5 % 2 == 1
    nearest = np.searchsorted(normal.beats + 90, np.arange(len(normal.samples)))
    samples = np.where(
        is_ventricular.take(nearest, mode="clip"), 2 * ventricular.samples, normal.samples
    )
    symbols = np.where(is_ventricular, "V", "N").tolist()
    beats = tsclf.read(normal._replace(samples=samples, symbols=symbols).save(tmp_path, gain=gain))
    median_beat = np.median(list(beats[beats.labels == "N"]), axis=0)
    assert median_beat.max() > -2 * median_beat.min()
    assert bool(beats.notes) == (gain < 0)


def test_record_200_is_upright(real_data):
    beats = tsclf.read(real_data / "mitdb/200.hea")
    median_beat = np.median(list(beats[beats.labels == "N"]), axis=0)
    assert median_beat.max() > -median_beat.min()
    assert not any("inverted" in note for note in beats.notes)
