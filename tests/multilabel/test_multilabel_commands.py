import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import multilabel_confusion_matrix, roc_auc_score

import tsclf
from tsclf import InputError
from tsclf.cli import main
from tsclf.core.label_sets import build_indicators

LABELS = ["drift", "hum", "spike"]
QUICK = {"task": "multilabel", "features": "samples", "members": ["linear"]}


def run_command(arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code == 0


def test_metrics_match_the_held_out_predictions(multilabel_run):
    metrics = json.loads((multilabel_run.folder / "metrics.json").read_text())
    table = pd.read_parquet(multilabel_run.folder / "held_out.parquet")
    truth, predicted = (build_indicators(table[name], LABELS) for name in ("label", "prediction"))
    assert (metrics["task"], metrics["classes"]) == ("multilabel", LABELS)
    assert metrics["series"] == metrics["training"]["series"] == 240
    assert metrics["split"] == "5-fold cross-validation stratified by label"
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(truth, table.filter(like="proba_")))
    assert metrics["roc_auc"] > 0.97
    counts = [[metrics["per_class"][n][key] for key in ("tn", "fp", "fn", "tp")] for n in LABELS]
    assert counts == multilabel_confusion_matrix(truth, predicted).reshape(3, 4).tolist()
    mistakes = pd.read_csv(multilabel_run.folder / "tables" / "mistakes.csv")
    assert len(mistakes) == metrics["errors"] == (truth != predicted).any(axis=1).sum()
    pairs = multilabel_run.figures["cooccurrence"].frame().query("view == 'True labels'")
    count = pairs.set_index(["row", "column"])["count"]["hum", "spike"]
    assert count == truth[:, 1:].all(axis=1).sum()


def test_the_command_predicts_as_the_estimator_does(multilabel_run, make_table, tmp_path):
    table = make_table(50, seed=1).drop(columns="label")
    table.to_csv(new := tmp_path / "new.csv", index=False)
    run_command(
        ["predict", str(multilabel_run.model), str(new), "--out", str(tmp_path / "out.csv")]
    )
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    expected = tsclf.load(multilabel_run.model).predict_frame(table)
    assert written["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(written.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-5)
    with pytest.raises(InputError, match="does not apply to multilabel"):
        tsclf.predict(multilabel_run.model, table, episodes=True)


def test_tuned_targets_are_stored_and_checked(multilabel_run, make_table, tmp_path):
    targets = {"recall": {"spike": 0.85}, "precision": {"hum": 0.9}}
    tuned = tsclf.tune_thresholds(multilabel_run, **targets, out=tmp_path / "tuned.tsclf")
    assert tsclf.load(tuned.model).rule_ == tuned.estimator.rule_
    assert [row["class"] for row in tuned.metrics["tuning"]["targets"]] == ["hum", "spike"]
    scores = tsclf.evaluate(tuned.model, make_table(600, seed=1), out=tmp_path / "scores")
    assert [row["verdict"] for row in scores.metrics["targets"]] == ["held", "held"]

    manual = tsclf.tune_thresholds(multilabel_run.model, threshold={"drift": 0}).estimator
    assert manual.predict(make_table(20).drop(columns="label"))[:, 0].all()
    with pytest.raises(InputError, match=r"abstain=0\.9 does not apply to multilabel"):
        tsclf.tune_thresholds(multilabel_run, abstain=0.9)


def test_evaluation_counts_an_unseen_label_as_missed(multilabel_run, make_table, tmp_path):
    table = make_table(100, seed=1)
    table.loc[:9, "label"] += ";hiss"
    metrics = tsclf.evaluate(multilabel_run.model, table, out=tmp_path).metrics
    assert metrics["classes"] == [*LABELS, "hiss"]
    assert metrics["per_class"]["hiss"]["fn"] == 10
    assert "unseen_class" in [finding["kind"] for finding in metrics["findings"]]


def test_compare_finds_the_better_run(multilabel_run, make_table, tmp_path):
    weaker = tsclf.train(make_table(), out=tmp_path, **QUICK | {"features": {"mean": None}})
    table = tsclf.compare(weaker, multilabel_run).table
    assert table["verdict"].tolist() == ["", "better"] * 4
    expected = [run.metrics["roc_auc"] for run in (weaker, multilabel_run)]
    assert table["score"][:2].tolist() == pytest.approx(expected)


def test_validation_is_by_group(make_table, tmp_path):
    table = make_table().assign(patient=np.arange(240) // 8)
    metrics = tsclf.train(table, out=tmp_path, group="patient", **QUICK).metrics
    assert metrics["split"] == "5-fold cross-validation by group"
    assert sum(group["errors"] for group in metrics["per_group"].values()) == metrics["errors"]


def test_the_task_option_applies_to_signals_in_memory(make_table, tmp_path):
    run = tsclf.train(tsclf.read(make_table().replace("", "none")), out=tmp_path, **QUICK)
    assert run.metrics["classes"] == ["drift", "hum", "none", "spike"]
    assert 'class_weight = "none"' in (tmp_path / "config.toml").read_text()


def test_tune_optimizes_roc_auc(make_table, tmp_path):
    options = QUICK | {"members": ["lightgbm"], "folds": 2, "lightgbm": {"num_iterations": 20}}
    tuned = tsclf.tune(make_table(), out=tmp_path / "t.toml", trials=1, metric="roc_auc", **options)
    assert tuned.comparison.series == 48
    assert tuned.comparison.after > 0.9


def test_profile_and_inspect_count_each_label(make_faults, make_table, tmp_path, capsys):
    counts, test = make_faults()[1].sum().to_dict(), make_table(60, seed=1).assign(label="hiss")
    page = tsclf.profile(make_table(), test=test, out=tmp_path / "profile.html", **QUICK)
    assert page.tables["labels"].frame.set_index("label")["series"].to_dict() == counts | {
        "hiss": 0
    }
    assert {"unseen_class", "class_shift"} <= {finding.kind for finding in page.findings}
    make_table().to_csv(tmp_path / "data.csv", index=False)
    run_command(["inspect", str(tmp_path / "data.csv"), "--task", "multilabel", "--json"])
    assert json.loads(capsys.readouterr().out)["classes"] == counts


def test_a_stream_predicts_as_a_file_does():
    rng = np.random.default_rng(0)
    states = (rng.random((60, 2)) < 0.5).repeat(20, axis=0)
    log = pd.DataFrame(rng.normal(4 * states), columns=["light", "sound"])
    cells = np.array(["", "lit", "loud", "lit;loud"])[states @ [1, 2]]
    signals = tsclf.read(log.assign(label=cells), window=10, task="multilabel")
    model = tsclf.SignalClassifier(features="minimal").fit(signals)
    assert model.score(signals) > 0.95
    stream = model.stream()
    frames = [*(stream.push(log[i : i + 70]) for i in range(0, len(log), 70)), stream.close()]
    expected = tsclf.predict(model, log)
    pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), expected, check_dtype=False)
