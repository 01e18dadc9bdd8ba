"""`fit` and `train` build one model, and `model.predict` and `predict` give one answer."""

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import Ecg
from tsclf.core.signals import Schema

pytestmark = pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")

QUICK = {"features": "minimal,samples", "folds": 2, "lightgbm": {"num_iterations": 5}}


def series(rng, lengths):
    labels = rng.integers(3, size=len(lengths))
    return [rng.normal(y, 3, n).round(3) for y, n in zip(labels, lengths, strict=True)], labels


def packed(rng):
    # The short series come first, so a plan from the first part would be the wrong one.
    samples, labels = series(rng, np.sort(rng.integers(10, 200, 60)))
    cells = [",".join(map(str, each)) for each in samples]
    return pd.DataFrame({"id": rng.permutation(60), "signal": cells, "label": labels}), {}


def wide(rng):
    samples, labels = series(rng, [24] * 60)
    frame = pd.DataFrame(samples, columns=[f"{c}_{k}" for c in "xy" for k in range(12)])
    return frame.assign(patient=np.arange(60) % 6, label=labels), {}


def long(rng):
    samples, labels = series(rng, lengths := rng.integers(15, 30, 60))
    columns = {"id": np.arange(60), "label": labels, "age": rng.normal(labels).round(1)}
    frame = pd.DataFrame({name: np.repeat(values, lengths) for name, values in columns.items()})
    frame = frame.assign(time=frame.groupby("id").cumcount(), x=np.concatenate(samples))
    return frame.sample(frac=1, random_state=0), {"side": "age"}


def windows(rng):
    state = np.repeat(rng.integers(3, size=30), 50)
    x = np.where(rng.random(1500) < 0.02, -999, rng.normal(state, 3).round(3))
    frame = pd.DataFrame({"id": np.repeat([*"abc"], 500), "x": x, "label": state})
    return frame, {"window": 20, "step": 10, "sentinels": [-999]}


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("layout", [packed, wide, long, windows])
def test_fit_and_train_agree(layout, task, tmp_path, monkeypatch):
    monkeypatch.setattr("tsclf.io.source.PART_SAMPLES", 1_000)
    frame, options = layout(np.random.default_rng(len(task)))
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    run = tsclf.train(path, out=tmp_path / "run", task=task, **options, **QUICK)

    kind = tsclf.SignalRegressor if task == "regression" else tsclf.SignalClassifier
    signals = tsclf.read(path, task=task, **options)
    fitted = kind(**QUICK).fit(signals)
    fitted.save(tmp_path / "fitted.tsclf")
    assert fitted.schema_ == tsclf.load(run.model).schema_
    expected = tsclf.predict(run.model, path)
    pd.testing.assert_frame_equal(tsclf.predict(tmp_path / "fitted.tsclf", path), expected)
    pd.testing.assert_frame_equal(fitted.predict_frame(signals), expected)
    assert fitted.predict(signals).tolist() == pytest.approx(expected["prediction"].tolist())


def test_fit_and_train_agree_on_ecg_with_a_flat_lead(tmp_path):
    (records := tmp_path / "records").mkdir()
    for seed in range(3):
        Ecg.simulate(seed, seconds=90).save(records, str(seed))
    new = Ecg.simulate(9, seconds=40)
    new.samples[5_000:9_000] = 0
    header = new.save(tmp_path)

    expected = tsclf.predict(tsclf.train(records, out=tmp_path / "run").model, header)
    fitted, beats = tsclf.SignalClassifier().fit(tsclf.read(records)), tsclf.read(header)
    np.testing.assert_allclose(fitted.predict_proba(beats), expected.filter(like="proba_"))
    assert fitted.predict(beats).tolist() == expected["prediction"].tolist()
    assert set(fitted.predict(beats)[beats.keys["quality"] == "flat"]) == {"Q"}


def test_explicit_setting_overrides_domain_default():
    schema = Schema(layout="ecg")
    assert not tsclf.SignalClassifier().config_for(schema).calibrate
    chosen = tsclf.SignalClassifier(calibrate=True, lightgbm={"num_leaves": 3}).config_for(schema)
    assert chosen.calibrate and chosen.lightgbm["num_leaves"] == 3 and len(chosen.lightgbm) > 1


def test_fit_and_train_agree_on_rhythms_and_episodes(tmp_path):
    (strips := tmp_path / "strips").mkdir()
    kinds = ["N", "fibrillating"] * 6
    for seed, kind in enumerate(kinds):
        Ecg.simulate_steady(seed, kind).save(strips, f"r{seed}", annotated=False)
    labels = pd.Series(kinds, pd.Index([f"r{seed}" for seed in range(12)], name="id"), name="label")
    labels.to_csv(path := tmp_path / "labels.csv")
    run = tsclf.train(strips, labels=path, out=tmp_path / "run", features="minimal")

    signals = tsclf.read(strips, layout="rhythm")
    fitted = tsclf.SignalClassifier(features="minimal").fit(signals, labels)
    pd.testing.assert_frame_equal(fitted.predict_frame(signals), tsclf.predict(run.model, strips))

    halves = [Ecg.simulate_steady(20, kind, seconds=90) for kind in kinds[:2]]
    reference = halves[0]._replace(samples=np.concatenate([half.samples for half in halves]))
    holter = reference.save(tmp_path, annotated=False)
    actual = tsclf.predict(fitted, holter, window="30s", step="5s", episodes=True)
    assert actual["prediction"].tolist() == kinds[:2]
    assert actual["start"].tolist() == pytest.approx([0, 90], abs=12)
