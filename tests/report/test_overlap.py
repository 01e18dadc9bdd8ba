"""Reports on data that shares series or groups with the training data."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.signals import SeriesMetadata
from tsclf.validation.fingerprint import TrainingFingerprint

FAST_SETTINGS = {"features": "minimal", "members": ["linear"], "folds": 2}


def make_table(seed, count=400, groups=None):
    labels = np.arange(count) % 2
    samples = np.random.default_rng(seed).normal(labels[:, None], 1, (count, 20))
    table = pd.DataFrame(samples).add_prefix("x_").assign(label=np.array([*"ab"])[labels])
    return (
        table if groups is None else table.assign(patient=np.repeat(groups, count // len(groups)))
    )


def list_finding_kinds(run):
    return [finding["kind"] for finding in run.metrics["findings"]]


@pytest.fixture(scope="module")
def tuned():
    model = tsclf.SignalClassifier(**FAST_SETTINGS).fit(tsclf.read(make_table(0)))
    return tsclf.tune_thresholds(model, recall={"b": 0.8})


def test_separate_data_has_no_overlap_and_verifies_target(tuned, tmp_path):
    metrics = tsclf.evaluate(tuned.estimator, make_table(1), out=tmp_path).metrics
    assert (metrics["split"], metrics["duplicates"]) == ("a separate data set", 0)
    assert metrics["targets"][0]["verdict"] == "held" and "overlap" not in metrics


def test_training_data_is_reported_first_and_verifies_no_target(tuned, tmp_path):
    run = tsclf.evaluate(tuned.estimator, make_table(0), out=tmp_path)
    assert run.metrics["split"] == "a data set that overlaps the training data"
    assert (list_finding_kinds(run)[0], run.metrics["duplicates"]) == ("duplicates", 400)
    assert run.metrics["overlap"] == {"shared_groups": 0, "new_series": 0, "new_scores": None}
    [target] = run.metrics["targets"]
    assert target["reached"] > 0.8 and target["verdict"].startswith("not verified")
    first_tile = run.summary().split("\n\n")[1].splitlines()[0]
    assert first_tile.split()[:4] == ["Overlap", "with", "training", "100.0%"]
    assert "separate" not in run.summary() and ": held" not in run.summary()


def test_rounded_copies_are_excluded_from_scores_on_new_series(tuned, tmp_path):
    new = make_table(1, 100)
    mixed = pd.concat([make_table(0)[:50].round(7), new], ignore_index=True)
    metrics = tsclf.evaluate(tuned.estimator, mixed, out=tmp_path).metrics
    assert (metrics["duplicates"], metrics["overlap"]["new_series"]) == (50, 100)
    assert metrics["overlap"]["new_scores"]["accuracy"] == tuned.estimator.score(tsclf.read(new))


def test_sampled_hashes_give_an_estimate_and_no_scores_on_new_series(tuned, tmp_path):
    series, model = (
        SeriesMetadata.from_signals(tsclf.read(make_table(0))),
        copy.copy(tuned.estimator),
    )
    model.model_ = replace(model.model_, fingerprint=TrainingFingerprint.from_series(series, 100))
    run = tsclf.evaluate(model, make_table(0), out=tmp_path)
    assert run.metrics["duplicates"] == 400 and "about 400 of 400 series" in run.summary()
    assert run.metrics["overlap"]["new_scores"] is None


@pytest.mark.parametrize(
    ("task", "score"), [("classification", "accuracy"), ("regression", "rmse")]
)
def test_shared_groups_are_counted_and_new_groups_are_scored_alone(task, score, tmp_path):
    training, test = make_table(0, groups=range(8)), make_table(1, groups=range(5, 10))
    training, test = (table.assign(label=1 * (table["label"] == "b")) for table in (training, test))
    run = tsclf.train(
        training, test=test, out=tmp_path / "run", group="patient", task=task, **FAST_SETTINGS
    )
    expected = tsclf.evaluate(run.model, test[test["patient"] >= 8], out=tmp_path / "new").metrics
    assert expected["split"] == "a separate data set"
    for metrics in (run.metrics, tsclf.evaluate(run.model, test, out=tmp_path / "all").metrics):
        finding, overlap = metrics["findings"][0], metrics["overlap"]
        assert finding["kind"] == "shared_groups" and "3 of the 5 scored groups" in finding["text"]
        assert "overlaps the training data" in metrics["split"]
        assert (overlap["shared_groups"], overlap["new_series"]) == (3, 160)
        assert overlap["new_scores"][score] == pytest.approx(expected[score])


def test_model_without_hashes_reports_that_overlap_is_unchecked(tmp_path):
    directory = Path(__file__).parents[1] / "formats/2"
    run = tsclf.evaluate(directory / "run/model.tsclf", directory / "beats.csv", out=tmp_path)
    assert run.metrics["split"] == "a data set that may overlap the training data"
    assert "cannot be checked" in run.metrics["notes"][0]


def test_threshold_report_advises_evaluating_on_new_data(tuned):
    page = tuned._repr_html_()
    assert page.count("tsclf evaluate") == 1
    assert "tsclf evaluate on data that the model was not trained on" in page


def test_overlapping_test_windows_form_one_unit_per_recording(tuned, tmp_path):
    recordings = np.random.default_rng(1).normal(size=(6, 60))
    windows = [
        recording[start : start + 20] for recording in recordings for start in range(0, 40, 4)
    ]
    test = pd.DataFrame(windows).add_prefix("x_").assign(label=np.repeat([*"ababab"], 10))
    tsclf.evaluate(tuned.estimator, test, out=tmp_path)
    units = pd.read_parquet(tmp_path / "scored.parquet")["unit"]
    assert units.tolist() == np.arange(6).repeat(10).tolist()
