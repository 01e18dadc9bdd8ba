"""The pages in a real browser."""

import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import Ecg
from tsclf.cli import main
from tsclf.core.label_sets import join_indicators
from tsclf.report.blocks import Section, Table
from tsclf.report.profile import DataSummary, build_profile, find_dependence
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.thresholds.goals import Goal, Target
from tsclf.tasks.categorical.thresholds.search import tune_rule
from tsclf.tasks.reporting import load_reporter

SPECIAL_TEXTS = [
    "<script>window.ran = 1</script>",
    "</script><img src=x onerror='window.ran = 1'>",
    "=1+1",
    "a.b['c\"]\\ $(x)",
    "__proto__",
    "<!-- {{ 7 * 7 }}",
    "\u5fc3\u5ba4  \u0646\u0628\u0636",
]


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a page. The test fails on any console message, error or request for another URL."""
    tab, problems = browser.new_page(), []
    path = tmp_path / "page.html"
    tab.context.grant_permissions(["clipboard-read"])
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error.message))
    tab.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))

    def open_html(html, width=1200):
        path.write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri())
        tab.frames[-1].wait_for_selector("body[data-ready]")
        return tab.frames[-1]

    yield open_html
    tab.close()
    assert problems == []


def check_slider(page, beats, label):
    """Assert that the displayed counts match the rule in the displayed command."""
    command = shlex.split(page.text_content("#command"))
    name, _, threshold = command[4].rpartition("=")
    assert command == [
        "tsclf",
        "thresholds",
        "my run",
        "--threshold",
        command[4],
        "--out",
        command[6],
    ]
    assert (name, threshold) == (label, page.text_content("#threshold"))
    index = list(beats.classes).index(label)
    is_predicted = DecisionRule(((index, float(threshold)),)).predict_classes(beats.proba) == index
    is_positive = beats.codes == index
    expected = [
        is_predicted & is_positive,
        ~is_predicted & is_positive,
        is_predicted & ~is_positive,
        ~is_predicted & ~is_positive,
    ]
    cells = page.locator("#slider-counts [data-column]").all_text_contents()
    assert cells[2:] == [f"{rows.sum():,}" for rows in expected]
    assert float(cells[1].strip("<>%")) == pytest.approx(
        100 * is_predicted[is_positive].mean(), abs=0.1
    )
    return float(threshold)


def choose_class(page, label):
    page.select_option("#slider select", value=label)
    page.wait_for_function(
        "text => document.getElementById('command').textContent.includes(text)",
        arg=shlex.quote(f"{label}=0").rpartition("0")[0],
    )


def assert_all_drawn(page):
    marks = page.eval_on_selector_all(
        ".chart", "boxes => boxes.map(box => box.querySelectorAll('.role-mark path').length)"
    )
    assert marks and all(marks)


def test_slider_counts_match_its_command(simulate_case, open_page):
    beats = simulate_case(["N", "S", "V"], count=3000, skill=2)
    report = beats.build_report(fit_record=beats.build_fit_record(), run_path="my run")
    page = open_page(report.html)
    assert_all_drawn(page)
    assert page.text_content(".tiles strong") == f"{report.metrics['accuracy']:.1%}"
    choose_class(page, "S")
    assert page.text_content("#rule-counts [data-column=tp]") == str(
        report.metrics["confusion_matrix"][1][1]
    )
    thresholds, dots = [], set()
    for key in ("Home", "ArrowRight", "PageUp", "PageUp", "PageUp", "PageUp", "End"):
        page.press("#slider input", key)
        thresholds.append(check_slider(page, beats, "S"))
        dots.add(page.locator("#figure-roc .role-mark path").last.get_attribute("transform"))
    assert (thresholds[0], thresholds[-1]) == (0, 1) and (np.diff(thresholds) > 0).all()
    assert len(dots) > 4


def test_flags_in_captions_are_wrapped_in_code_tags(simulate_case):
    assert "use <code>--precision</code>" in simulate_case([*"ab"]).build_report().html


def test_the_confusion_matrix_switches_views_and_saves(simulate_case, open_page):
    report = simulate_case(["N", "S"]).build_report()
    page = open_page(report.html)
    per_class = report.metrics["per_class"]["S"]
    for view, rate in (("Share of each row", "recall"), ("Share of each column", "precision")):
        page.select_option("#figure-confusion select", view)
        page.wait_for_selector(f"#figure-confusion svg text:text-is('{per_class[rate]:.1%}')")
    with page.page.expect_download() as download:
        page.click("#figure-confusion [data-save=png]")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_user_text_is_escaped_in_report(simulate_case, open_page):
    beats = simulate_case(
        SPECIAL_TEXTS, channels=SPECIAL_TEXTS[:4], ids=SPECIAL_TEXTS, groups=SPECIAL_TEXTS
    )
    fields = {
        "data_name": SPECIAL_TEXTS[0],
        "split": SPECIAL_TEXTS[1],
        "notes": SPECIAL_TEXTS,
        "run_path": "my run",
    }
    page = open_page(beats.build_report(fit_record=beats.build_fit_record(), **fields).html)
    assert_all_drawn(page)
    assert page.locator("#table-per_class td:first-child").all_text_contents() == SPECIAL_TEXTS
    assert "=1+1" in page.locator("#figure-confusion svg text").all_text_contents()
    for label in SPECIAL_TEXTS:
        choose_class(page, label)
        check_slider(page, beats, label)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_user_text_is_escaped_in_profile(simulate_case, open_page):
    signals = simulate_case(
        SPECIAL_TEXTS, channels=SPECIAL_TEXTS, ids=SPECIAL_TEXTS, groups=SPECIAL_TEXTS
    ).signals
    summary = DataSummary.from_signals(signals, load_reporter("classification").create_profiler())
    dependence = find_dependence(summary.series, summary.series, lambda f: [f(signals)] * 2)
    page = open_page(
        build_profile(summary, summary, dependence, None, {"Data": SPECIAL_TEXTS[1]}).html
    )
    assert_all_drawn(page)
    assert page.locator("#table-channels td:first-child").all_text_contents() == SPECIAL_TEXTS
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


@pytest.mark.parametrize("label_count", [len(SPECIAL_TEXTS), 14])
def test_a_multilabel_report_draws_each_label(label_count, open_page, tmp_path):
    rng, labels = np.random.default_rng(0), [*SPECIAL_TEXTS, *"abcdefg"][:label_count]
    y = pd.DataFrame(rng.random((200, label_count)) < 0.3, columns=labels)
    X = rng.normal(y, 0.4)
    model = tsclf.SignalClassifier(features="samples", members=["linear"]).fit(X[:150], y[:150])
    table = pd.DataFrame(X[150:]).assign(label=join_indicators(y[150:].to_numpy(), labels))
    page = open_page(
        tsclf.evaluate(model, table, out=tmp_path / "scores").report.read_text("utf-8")
    )
    assert_all_drawn(page)
    assert page.locator("#table-per_class td:first-child").all_text_contents() == labels
    assert "=1+1" in page.locator("#figure-cooccurrence svg text").all_text_contents()
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_many_classes_fit_a_narrow_window(simulate_case, open_page):
    beats = simulate_case([f"a rather long class name {n}" for n in range(37)], count=2000)
    page = open_page(beats.build_report(fit_record=beats.build_fit_record()).html, width=380)
    assert_all_drawn(page)
    assert page.locator("#slider option").count() == 37
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_tuned_report_works_in_a_notebook(simulate_case, open_page):
    beats = simulate_case(["N", "S", "V"], count=1500, skill=2)
    goal = Goal((Target("recall", 0.9, 1), Target("accuracy", 0.9)))
    tuning = tune_rule(ClassificationOutcomes.from_predictions(beats.predictions), goal)
    report = beats.build_threshold_report(tuning, run_path="my run")
    page = open_page(f"<meta charset='utf-8'>{report._repr_html_()}")
    assert_all_drawn(page)
    assert check_slider(page, beats, "S") == dict(tuning.rule.thresholds)[1]
    page.click("nav >> text=Mistakes")
    assert page.url == "about:srcdoc" and page.evaluate("scrollY") > 0


def wait_for_gallery(page):
    """Return the gallery's status line after it has rendered."""
    page.wait_for_selector("#gallery[aria-busy=false]")
    return page.text_content("#gallery-status")


def collect_gallery_ids(page):
    """Collect the ids from all pages of the gallery."""
    ids = []
    while True:
        wait_for_gallery(page)
        names = page.locator(".case header small:last-child").all_text_contents()
        ids += [name.removeprefix("id ") for name in names]
        if page.is_disabled("#next-page"):
            return ids
        page.click("#next-page")


def read_table(page, name):
    headings = page.locator(f"#table-{name} th").all_text_contents()
    cells = page.eval_on_selector_all(
        f"#table-{name} td", "cells => cells.map(cell => cell.firstChild?.textContent)"
    )
    return pd.DataFrame(np.reshape(cells, (-1, len(headings))), columns=headings)


def read_tile(page, title):
    return page.text_content(f".tiles .card:has(h3:text-is('{title}')) strong")


def assert_counts(page, truth, predicted, classes):
    """Assert that the tile, matrix, class table, slider and gallery all match the arguments."""
    errors = (truth != predicted).sum()
    assert read_tile(page, "Errors") == f"{errors:,}" and wait_for_gallery(page).startswith(
        f"{errors:,} series"
    )
    cells = page.eval_on_selector_all(
        "#figure-confusion .mark-text.role-mark text",
        "all => all.map(t => [t.__data__.datum.true, t.__data__.datum.predicted, t.textContent])",
    )
    expected = pd.DataFrame({"true": truth, "predicted": predicted}).value_counts()
    assert {(t, p): int(n.replace(",", "")) for t, p, n in cells if n != "0"} == expected.to_dict()
    per_class = read_table(page, "per_class").set_index("Class")
    for label in classes:
        is_positive, is_predicted = truth == label, predicted == label
        counts = per_class.loc[label, ["Support", "Predicted"]].tolist()
        assert counts == [f"{is_positive.sum():,}", f"{is_predicted.sum():,}"]
        choose_class(page, label)
        displayed = page.locator("#rule-counts [data-column]").all_text_contents()[2:]
        sides = [
            is_positive & is_predicted,
            is_positive & ~is_predicted,
            ~is_positive & is_predicted,
            ~is_positive & ~is_predicted,
        ]
        assert displayed == [f"{side.sum():,}" for side in sides]


def run_command(page):
    """Run the slider's command, and return the model file that it writes."""
    page.click("#copy")
    _, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code == 0
    return arguments[-1]


def test_page_counts_match_predict(run, beats, open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test, tuned = beats / "test.csv", tsclf.tune_thresholds(run, out="t.tsclf", recall={"S": 0.8})
    truth = tsclf.read(test).labels
    for model, report in ((run.model, run.report), (tuned.model, None)):
        page = open_page(
            (report or tsclf.evaluate(model, test, out="scores").report).read_text("utf-8")
        )
        predicted = tsclf.predict(model, test)
        assert_counts(page, truth, predicted["prediction"].to_numpy(), "NSVF")
        wrong = predicted["id"][predicted["prediction"] != truth]
        assert sorted(collect_gallery_ids(page)) == sorted(wrong.astype(str))
        assert (
            page.locator(".case").count()
            == page.locator(".case .mark-rect.role-mark:has(path)").count()
        )
        assert page.locator(".case").count() == page.locator(".case table").count()

    files = set()
    for _ in range(2):
        page.press("#slider input", "PageUp")
        files.add(file := run_command(page))
        is_f = tsclf.predict(file, test)["prediction"] == "F"
        assert page.text_content("#slider-counts [data-column=fp]") == str(
            (is_f & (truth != "F")).sum()
        )
    assert len(files) == 2

    held_out = pd.read_parquet(run.folder / "held_out.parquet")
    classes = tuned.estimator.classes_
    decided = classes[
        tuned.estimator.rule_.predict_classes(held_out.filter(regex="^proba_").to_numpy())
    ]
    assert_counts(open_page(tuned.report.read_text("utf-8")), held_out["label"], decided, "S")


def test_gallery_filters_by_cell_sorts_and_searches(simulate_case, open_page):
    beats = simulate_case(["N", "S", "V"], count=300, skill=2)
    page, predicted = open_page(beats.build_report().html), beats.proba.argmax(axis=1)
    rows = np.flatnonzero((beats.codes == 1) & (predicted == 0))
    page.click("#figure-confusion text[aria-label*='Predicted: N; True class: S']")
    assert wait_for_gallery(page) == f"{len(rows)} series. This page holds them all."
    assert collect_gallery_ids(page) == [
        str(row) for row in rows[np.argsort(-beats.proba[rows, 0])]
    ]
    page.select_option("[name='Sort by']", "Data order")
    assert collect_gallery_ids(page) == [str(row) for row in rows]
    page.fill("[type=search]", f"id {rows[-1]}")
    assert collect_gallery_ids(page) == [str(rows[-1])]
    line_path = page.locator(".case .mark-line path").last
    drawn = line_path.evaluate("line => line.__data__.mark.items.map(item => item.datum.value)")
    np.testing.assert_allclose(drawn, beats.signals[rows[-1]], atol=np.ptp(drawn) / 500)


def test_gallery_reports_truncated_count(simulate_case, open_page, tmp_path):
    report = simulate_case(["N", "S", "V"], count=6000, skill=1).build_report()
    report.write(tmp_path / "out")
    errors = report.metrics["errors"]
    assert (
        wait_for_gallery(open_page(report.html))
        == f"{errors:,} series. This page holds 1,000 of them."
    )
    assert len(pd.read_csv(tmp_path / "out/tables/mistakes.csv")) == errors > 1000


def test_print_layout_has_no_overflow(simulate_case, open_page):
    wide = Table("wide", "Wide", pd.DataFrame({f"column{n}": [1234.5] for n in range(37)}))
    beats = simulate_case([f"class {n}" for n in range(37)], count=1000)
    page = open_page(beats.build_report(sections=[Section("wide", "Wide", [wide])]).html)
    page.page.emulate_media(media="print", color_scheme="dark")
    # A browser recomputes the layout for printing without running any script.
    overflows = page.evaluate(
        """() => {
          document.body.style.width = "700px";
          const getRight = (part) => part.getBoundingClientRect().right;
          const parts = [...document.querySelectorAll("table, .chart svg")];
          return parts.map((part) => getRight(part) - getRight(part.closest(".card")));
        }"""
    )
    assert len(overflows) > 10 and max(overflows) <= 0
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(29, 39, 51)"


def test_dark_mode_has_light_text_and_saved_figure_has_titles(simulate_case, open_page):
    page = open_page(simulate_case(["N", "S"]).build_report(run_path="run").html)
    page.page.emulate_media(color_scheme="dark")
    colors = page.evaluate(
        """() => [getComputedStyle(document.querySelector(".card")).backgroundColor,
          ...[...document.querySelectorAll(".chart text")].map((t) => getComputedStyle(t).fill)]"""
    )
    card, *texts = (int(color.strip("rgb()").split(",")[1]) for color in colors)
    assert card < 50 and min(texts) > 150
    assert page.locator("[data-chart]").count() == page.locator("[data-save=svg]").count()
    choose_class(page, "S")
    for name, expected_texts in {"roc": {"ROC curve", "class S"}, "typical": {"N", "S"}}.items():
        with page.page.expect_download() as download:
            page.click(f"#figure-{name} [data-save=svg]")
        assert expected_texts <= set(ElementTree.parse(download.value.path()).getroot().itertext())


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
def test_missed_false_and_unusable_beats_are_in_all_counts(open_page, tmp_path):
    records = [Ecg.simulate(seed, seconds=60).save(tmp_path, str(seed)) for seed in range(3)]
    run = tsclf.train(records, out=tmp_path / "run", features="minimal", folds=2)
    ecg = Ecg.simulate(9, seconds=60)
    # The annotations lack three beats, and mark two where the signal has none.
    marks = dict(zip(ecg.beats.tolist(), ecg.symbols, strict=True))
    marks = {
        index: symbol for n, (index, symbol) in enumerate(marks.items()) if n not in (5, 10, 15)
    }
    marks |= {(ecg.beats[n] + ecg.beats[n + 1]) // 2: "V" for n in (20, 25)}
    samples, symbols = zip(*sorted(marks.items()), strict=True)
    ecg.samples[-3600:] = 0
    record = Ecg(-ecg.samples, np.array(samples), list(symbols), ecg.rate)
    header = record.save(tmp_path, "new")

    detected = tsclf.predict(run.model, header, detect=True)[["sample", "prediction"]]
    true = pd.DataFrame({"sample": samples, "label": record.classes, "mark": range(len(samples))})
    paired = pd.merge_asof(detected, true, on="sample", direction="nearest", tolerance=54)
    beats = pd.concat([paired, true[~true["mark"].isin(paired["mark"])]])
    beats = beats[["label", "prediction"]].fillna("none")
    assert (beats["label"] == "none").sum() >= 3 and (beats["prediction"] == "none").sum() >= 2

    scored = tsclf.evaluate(run.model, header, detect=True, out=tmp_path / "scores")
    page = open_page(scored.report.read_text("utf-8"))
    assert_counts(page, beats["label"].to_numpy(), beats["prediction"].to_numpy(), "NSV")
    per_class, aami = (read_table(page, name).set_index("Class") for name in ("per_class", "aami"))
    assert per_class["Precision"]["V"] == aami["Positive predictivity"]["V"]
    assert "none" not in per_class.index and "no medical device" in page.text_content(".findings")
    assert page.locator(".case .strip small").first.text_content() == "MLII (mV)"
    identifier = page.locator(".case header small:last-child").first.text_content()
    assert re.fullmatch(r"record new, time \d+\.\d{1,3}", identifier)
    assert not page.text_content("#gallery .caption").strip().startswith("The full list")
    assert page.locator(".case .strip").count() == page.locator(".case").count()
    assert tsclf.compare(scored, scored).table["score"][4] == pytest.approx(
        scored.metrics["macro_f1"]
    )
