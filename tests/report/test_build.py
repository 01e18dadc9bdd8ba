import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sk

from tsclf.core.errors import InputError
from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.report.blocks import Section, Table
from tsclf.report.build import build_report
from tsclf.report.inputs import ReportInputs
from tsclf.report.text import format_percent
from tsclf.report.traces import MAX_TRACE_POINTS, build_trace
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.thresholds.goals import Goal, Target
from tsclf.tasks.categorical.thresholds.search import tune_rule
from tsclf.tasks.reporting import load_reporter


def read_strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def list_finding_kinds(report):
    return [finding["kind"] for finding in report.metrics["findings"]]


def build_classifier_report(labels, classes, proba, groups=None):
    frame = pd.DataFrame({"id": np.arange(len(labels)), "label": labels})
    series = SeriesMetadata(frame if groups is None else frame.assign(group=groups))
    predictions = Predictions(
        series, np.array(classes), np.array(proba, dtype=float), task="classification"
    )
    inputs = ReportInputs(predictions=predictions, data_name="d.csv", split="a test file")
    return build_report(inputs, load_reporter("classification").build_results(inputs))


def test_metrics_json_matches_scikit_learn(simulate_case, tmp_path):
    beats = simulate_case(["N", "S", "V"], groups=["a", "b"])
    report = beats.build_report(fit_record=beats.build_fit_record())
    report.write(tmp_path)
    written = read_strict_json(tmp_path / "metrics.json")
    truth, predicted = beats.codes, beats.proba.argmax(axis=1)
    assert written == report.metrics
    assert written["format_version"] == 1
    assert written["errors"] == (truth != predicted).sum()
    assert written["macro_f1"] == pytest.approx(sk.f1_score(truth, predicted, average="macro"))
    assert written["confusion_matrix"] == sk.confusion_matrix(truth, predicted).tolist()
    assert written["per_class"]["S"]["recall"] == pytest.approx(np.mean(predicted[truth == 1] == 1))
    assert written["per_group"]["b"]["accuracy"] == pytest.approx(
        np.mean((truth == predicted)[1::2])
    )
    assert written["baseline"]["accuracy"] == pytest.approx(np.mean(truth == 0))
    assert format_percent(written["accuracy"]) in report.summary()


def test_threshold_table_matches_decision_rule(simulate_case, tmp_path):
    beats = simulate_case(["N", "S", "V"])
    beats.build_report().write(tmp_path)
    table = pd.read_csv(tmp_path / "tables/thresholds.csv")
    assert set(table["class"]) == {"N", "S", "V"}
    for row in table[table["class"] == "V"].itertuples():
        is_predicted = DecisionRule(((2, row.threshold),)).predict_classes(beats.proba) == 2
        assert (row.tp, row.fp) == (
            is_predicted[beats.codes == 2].sum(),
            is_predicted[beats.codes != 2].sum(),
        )


def test_csv_formulas_are_escaped(simulate_case, tmp_path):
    case = simulate_case(
        ["=1+1", "@SUM(A1)", "-1", "+cmd"], channels=["=c"], ids=["=2+2"], groups=["\t=g", "-g"]
    )
    case.build_report(fit_record=case.build_fit_record()).write(tmp_path)
    cells = set()
    for path in (tmp_path / "tables").iterdir():
        with path.open(newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t"))} == {"-1"}
    assert {"'=1+1", "'=2+2", "'-g", "'=c__mean"} <= cells


def test_summary_removes_terminal_escape_sequences(simulate_case):
    assert "\x1b" not in simulate_case(["\x1b[2Ja", "b"]).build_report().summary()


def test_a_good_model_has_no_findings(simulate_case):
    good = simulate_case(["N", "S"], count=2000, skill=4)
    assert list_finding_kinds(good.build_report(fit_record=good.build_fit_record())) == []


def test_findings_are_ordered_by_severity(simulate_case):
    poor = simulate_case(["N", "S", "V", "F"], count=100, skill=0.3)
    report = poor.build_report(fit_record=replace(poor.build_fit_record(), held_out_duplicates=7))
    assert list_finding_kinds(report) == ["duplicates", "baseline", "weak_class", "few_examples"]


def test_weak_group_and_overconfidence_are_reported():
    proba = np.eye(2)[np.r_[[0, 1] * 475, [1, 0] * 25]]
    report = build_classifier_report([0, 1] * 500, [0, 1], proba, groups=np.arange(1000) // 50)
    assert "weak_group" in list_finding_kinds(report)
    assert report.metrics["tables"]["per_group"]["group"][0] == "19"
    overconfident = np.eye(2)[np.r_[[0, 1] * 400, [1, 0] * 100]]
    assert "overconfidence" in list_finding_kinds(
        build_classifier_report([0, 1] * 500, [0, 1], overconfident)
    )


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a"], "absent_class"),
        (["a", "a", "a"], "absent_class"),
        (["a", "b", "new"], "unseen_class"),
        (["x", "y", "z"], "unseen_class"),
    ],
)
def test_absent_and_unseen_classes_are_reported(labels, expected, tmp_path):
    report = build_classifier_report(labels, ["a", "b"], [[0.9, 0.1]] * len(labels))
    report.write(tmp_path)
    assert expected in list_finding_kinds(report)
    assert read_strict_json(tmp_path / "metrics.json")["series"] == len(labels)


def test_threshold_report_scores_saved_rule_and_lists_target_first(simulate_case):
    beats = simulate_case(["N", "S", "V"], count=1500, skill=2)
    tuning = tune_rule(
        ClassificationOutcomes.from_predictions(beats.predictions),
        Goal((Target("recall", 0.9, 2),)),
    )
    report = beats.build_threshold_report(tuning)
    saved = sk.confusion_matrix(beats.codes, tuning.rule.predict_classes(beats.proba))
    assert report.metrics["confusion_matrix"] == saved.tolist()
    assert (
        report.metrics["tuning"]["after"]["errors"] == (tuning.after.predicted != beats.codes).sum()
    )
    bound = binomtest(saved[2, 2], saved[2].sum(), alternative="greater").proportion_ci(0.9).low
    target, cost, _ = report.tiles
    assert (
        target[:2] == ("Target: recall of V", "90.0%") and format_percent(bound) in target.notes[0]
    )
    assert cost[:2] == ("Cost: precision of V", format_percent(saved[2, 2] / saved[:, 2].sum()))
    assert report.metrics["tuning"]["before"]["errors"] == beats.build_report().metrics["errors"]
    rule_points = report.figures["thresholds"].frame().query("chosen").set_index("class")
    assert rule_points["threshold"]["V"] == dict(tuning.rule.thresholds)[2]
    assert {"confusion_before", "confusion_after"} <= set(report.figures)


def test_abstaining_rule_reports_coverage(simulate_case):
    beats = simulate_case(["N", "S", "V"], skill=2)
    report = beats.build_report(rule=DecisionRule(review_below=0.8))
    is_accepted = beats.proba.max(axis=1) >= 0.8
    is_correct = beats.proba.argmax(axis=1) == beats.codes
    assert report.metrics["coverage"] == pytest.approx(is_accepted.mean())
    assert report.metrics["accuracy_kept"] == pytest.approx(is_correct[is_accepted].mean())
    assert "Marked for review" in report.summary()


def test_highest_confidence_mistake_is_plotted_with_typical_series(simulate_case):
    beats = simulate_case(["N", "S", "V"])
    predicted = beats.proba.argmax(axis=1)
    top_mistake = np.where(predicted != beats.codes, beats.proba.max(axis=1), 0).argmax()
    frame = beats.build_report().figures["mistakes"].frame()
    panel = frame[frame["panel"] == frame["panel"][0]]
    assert f"id {top_mistake}," in panel["panel"][0]
    assert panel["line"].nunique() == 3
    plotted = panel.query("line == 'The series'")["value"]
    assert np.array_equal(plotted, beats.signals[top_mistake])


def test_downsampling_preserves_peaks():
    samples = np.zeros(100_000)
    samples[[123, 98_765]] = 5, -7
    line = build_trace(samples)
    assert len(line["value"]) <= MAX_TRACE_POINTS
    peaks = line["sample"][line["value"] != 0]
    assert line["value"][line["value"] != 0].tolist() == [5, -7]
    np.testing.assert_allclose(peaks, [123, 98_765], atol=2 * len(samples) / MAX_TRACE_POINTS)


def test_every_figure_exports_frame_and_image(simulate_case, tmp_path):
    beats = simulate_case(["N", "<b>&S"], channels=["x", "y"])
    figures = beats.build_report(fit_record=beats.build_fit_record()).figures
    for name, figure in figures.items():
        figure.save(tmp_path / f"{name}.svg")
        svg = (tmp_path / f"{name}.svg").read_text()
        assert len(figure.frame()) and "role-mark" in svg and "<b>" not in svg
    figures["confusion"].save(tmp_path / "confusion.png")
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        figures["roc"].save(tmp_path / "roc.gif")


def test_domain_section_appears_in_every_output(simulate_case, tmp_path):
    table = Table("beats", "Beats", pd.DataFrame({"record": ["100"], "missed": [4321]}))
    section = Section("ecg", "ECG", [table], metrics={"lost": np.nan}, summary=["a line"])
    report = simulate_case(["N", "S"]).build_report(sections=[section])
    report.write(tmp_path)
    assert read_strict_json(tmp_path / "metrics.json")["ecg"] == {"lost": None}
    assert pd.read_csv(tmp_path / "tables/beats.csv")["missed"].tolist() == [4321]
    assert "4,321" in (tmp_path / "report.html").read_text()
    assert "a line" in report.summary()


def test_training_section_accepts_empty_fit_record(simulate_case):
    beats = simulate_case(["N", "S"])
    record = beats.build_fit_record()
    empty = {name: getattr(record, name)[:0] for name in ("curves", "importance", "relevance")}
    assert (
        beats.build_report(fit_record=replace(record, **empty)).metrics["training"]["features_used"]
        == 0
    )


@pytest.mark.parametrize(("count", "classes"), [(1_000_000, 5), (20_000, 200)])
def test_page_size_is_bounded(count, classes, tmp_path):
    random = np.random.default_rng(0)
    labels, proba = random.integers(classes, size=count), random.dirichlet([0.3] * classes, count)
    build_classifier_report(labels, range(classes), proba, groups=np.arange(count) // 1000).write(
        tmp_path
    )
    assert (
        read_strict_json(tmp_path / "metrics.json")["errors"] == (proba.argmax(1) != labels).sum()
    )
    assert (tmp_path / "report.html").stat().st_size < 5e6


def test_percent_is_not_rounded_to_0_or_100():
    shares = (0, 0.0001, 0.5, 0.9999, 1)
    assert list(map(format_percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_absent_class_has_null_recall_and_rare_class_is_not_weak():
    labels = [0] * 100 + [1] * 50 + [2] * 2
    predicted = [0] * 100 + [1] * 30 + [0] * 22
    report = build_classifier_report(labels, range(4), np.eye(4)[predicted])
    assert report.metrics["per_class"]["3"]["recall"] is None
    assert [f.title for f in report.findings if f.kind == "weak_class"] == ["Class '1' is weak"]
