import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf import InputError

QUICK = {"features": "minimal", "folds": 2}


def read_directory(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_a_run_holds_its_model_report_and_held_out_predictions(run):
    names = {"model.tsclf", "report.html", "metrics.json", "held_out.parquet", "config.toml"}
    assert names <= {path.name for path in run.folder.iterdir()}
    assert sorted(pd.read_parquet(run.folder / "held_out.parquet")["id"]) == list(range(500))
    assert json.loads((run.folder / "metrics.json").read_text())["accuracy"] > 0.85


def test_the_resolved_config_repeats_the_run(run, beats, tmp_path):
    again = tsclf.train(beats / "train.csv", out=tmp_path, config=run.folder / "config.toml")
    first, second = (tsclf.predict(each.model, beats / "test.csv") for each in (run, again))
    pd.testing.assert_frame_equal(first, second)


def test_predict_evaluate_and_the_estimator_agree(run, beats, tmp_path):
    signals = tsclf.read(beats / "test.csv")
    actual = tsclf.predict(run.model, beats / "test.csv")
    assert list(actual) == ["id", "prediction", "proba_F", "proba_N", "proba_S", "proba_V"]
    assert actual["id"].tolist() == signals.ids.tolist()
    np.testing.assert_allclose(actual.iloc[:, 2:], tsclf.load(run.model).predict_proba(signals))
    scored = tsclf.evaluate(run.model, beats / "test.csv", out=tmp_path)
    accuracy = np.mean(actual["prediction"] == signals.labels)
    assert scored.metrics["accuracy"] == run.metrics["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_model_reads_another_layout_and_loses_no_sample(run, beats, tmp_path, has_labels):
    signals = tsclf.read(beats / "test.csv")
    wide = pd.DataFrame(list(signals))
    wide = wide.assign(label=np.arange(200) % 4) if has_labels else wide
    wide.to_csv(tmp_path / "wide.csv", header=False, index=False)
    actual, expected = (tsclf.predict(run.model, x) for x in (tmp_path / "wide.csv", signals))
    pd.testing.assert_frame_equal(actual.drop(columns="id"), expected.drop(columns="id"))


def test_explanations_name_features_of_the_model(run, beats):
    actual = tsclf.predict(run.model, beats / "test.csv", explain=2)
    assert set(actual["feature_2"]) <= set(tsclf.load(run.model).plan_.names)
    assert (actual["contribution_1"] >= actual["contribution_2"]).all()


def test_extract_writes_what_extract_features_returns(beats, tmp_path):
    stored = pd.read_parquet(tsclf.extract(beats / "test.csv", out=tmp_path / "features"))
    expected = tsclf.extract_features(tsclf.read(beats / "test.csv"))
    pd.testing.assert_frame_equal(stored.set_index("id"), expected, check_names=False)


def test_shared_store_avoids_a_second_extraction(beats, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tsclf")
    for name, sampler in (("first", "none"), ("second", "over")):
        assert "Reusing" not in caplog.text
        tsclf.train(
            beats / "train.csv", out=tmp_path / name, store=tmp_path / "s", sampler=sampler, **QUICK
        )
    assert "Reusing the stored features" in caplog.text


def test_a_failed_run_damages_no_earlier_one(run, beats, tmp_path):
    directory = shutil.copytree(run.folder, tmp_path / "run")
    before = read_directory(directory)
    pd.read_csv(beats / "train.csv").assign(label="N").to_csv(tmp_path / "one.csv", index=False)
    with pytest.raises(InputError, match=r"only one class"):
        tsclf.train(tmp_path / "one.csv", out=directory, **QUICK)
    assert before.items() <= read_directory(directory).items()


def test_unmanaged_files_are_not_replaced(run, beats, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="which tsclf did not write"):
        tsclf.train(beats / "train.csv", out=tmp_path)
    with pytest.raises(InputError, match="among the inputs"):
        tsclf.predict(run.model, beats / "test.csv", out=beats / "test.csv")
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_run_s_config_is_not_rewritten_while_it_is_an_input(run, beats, tmp_path):
    directory = shutil.copytree(run.folder, tmp_path / "run")
    with pytest.raises(InputError, match="among the inputs"):
        tsclf.train(beats / "train.csv", out=directory, config=directory / "config.toml", folds=2)


def test_a_tuned_rule_is_stored_and_used(run, beats, tmp_path):
    tuned = tsclf.tune_thresholds(run, out=tmp_path / "tuned.tsclf", recall={"S": 0.9})
    before, after = (tsclf.predict(m, beats / "test.csv") for m in (run.model, tuned.model))
    assert (after["prediction"] == "S").sum() > (before["prediction"] == "S").sum()
    scored = tsclf.evaluate(tuned.model, beats / "test.csv", out=tmp_path / "scored")
    labels = tsclf.read(beats / "test.csv").labels
    assert scored.metrics["accuracy"] == pytest.approx(np.mean(after["prediction"] == labels))
    with pytest.raises(InputError, match=r"class F.*too few examples"):
        tsclf.tune_thresholds(run, out=tmp_path / "never.tsclf", precision={"F": 0.99})
    assert not (tmp_path / "never.tsclf").exists()


def test_costs_and_abstention(run, beats, tmp_path):
    (tmp_path / "costs.csv").write_text(
        "true;N;S;V;F\nN;0;1;1;1\nS;1;0;1;1\nV;1;1;0;1\nF;50,5;50;50;0"
    )
    costly = tsclf.tune_thresholds(run, out=tmp_path / "a.tsclf", costs=tmp_path / "costs.csv")
    careful = tsclf.tune_thresholds(run, out=tmp_path / "b.tsclf", abstain=0.97)
    plain, costly, careful = (
        tsclf.predict(each.model, beats / "test.csv") for each in (run, costly, careful)
    )
    assert (costly["prediction"] == "F").sum() > (plain["prediction"] == "F").sum()
    assert 0 < careful["review"].mean() < 0.5


def test_tuning_resumes_and_writes_a_config_that_train_takes(beats, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tsclf")
    how = {"out": tmp_path / "tuned.toml", "metric": "macro_f1", **QUICK}
    tsclf.tune(beats / "train.csv", trials=2, **how)
    tuned = tsclf.tune(beats / "train.csv", trials=3, **how)
    assert "Resuming after 2 trials" in caplog.text
    assert (tuned.trials, tuned.comparison.series) == (3, 100)
    run = tsclf.train(beats / "train.csv", out=tmp_path / "run", config=tuned.config)
    assert tsclf.load(run.model).lightgbm == tuned.lightgbm


def test_the_profile_finds_duplicates_across_files_and_constant_series(beats, tmp_path):
    training = pd.read_csv(beats / "train.csv")[:200]
    training.loc[7, "heartbeat_signals"] = ",".join(["0.5"] * 160)
    page = tsclf.profile(training, test=training[:30], out=tmp_path / "profile.html")
    assert "Constant series. 1" in page.summary()
    assert "a copy of 29" in page.summary()
    assert (tmp_path / "profile.html").read_text() == page.html


@pytest.mark.parametrize(
    "config", sorted(Path(__file__).parents[2].glob("configs/*.toml")), ids=lambda path: path.name
)
def test_the_example_configs(config, waves, tmp_path):
    X, y = waves(150)
    run = tsclf.train(pd.DataFrame(X).assign(label=y), out=tmp_path, config=config)
    assert run.metrics["accuracy"] > 0.9


PUBLIC = {
    "tianchi": ("tianchi/train.csv", "tianchi/testA.csv", {}, 100),
    "kaggle": ("kaggle/mitbih_train_sample.csv", "kaggle/mitbih_test_sample.csv", {}, 500),
    "ucr": ("ucr/CBF/CBF_TRAIN.tsv", "ucr/CBF/CBF_TEST.tsv", {}, 900),
    "ts": ("ucr/Epilepsy/Epilepsy_TRAIN.ts", "ucr/Epilepsy/Epilepsy_TEST.ts", {}, 138),
    "occupancy": (
        "occupancy/datatraining.txt",
        "occupancy/datatest.txt",
        {"window": 30, "label": "Occupancy"},
        89,
    ),
    "dengue": (
        "dengue/dengue_features_train.csv",
        "dengue/dengue_features_train.csv",
        {"window": 8, "labels": "dengue/outbreak_labels.csv"},
        182,
    ),
}


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize(("training", "new", "options", "count"), PUBLIC.values(), ids=PUBLIC)
def test_public_data_trains_and_predicts(
    real_data, tmp_path, monkeypatch, training, new, options, count
):
    monkeypatch.chdir(real_data)
    run = tsclf.train(training, out=tmp_path, **options, **QUICK)
    actual = tsclf.predict(run.model, new)
    assert len(actual) == count
    assert ("start" in actual and "end" in actual) == ("window" in options)
