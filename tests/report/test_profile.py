import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.ecg_records import Ecg
from tsclf.report.profile.features import SIDE_COLUMN_DESCRIPTION


def make_table(labels, seed=0):
    levels = pd.factorize(np.asarray(labels), sort=True)[0]
    samples = np.random.default_rng(seed).normal(
        levels[:, None] / levels.max(), 0.3, (len(labels), 12)
    )
    return pd.DataFrame(samples).add_prefix("x_").assign(label=labels)


@pytest.fixture
def profile(tmp_path):
    return lambda data, **options: tsclf.profile(
        data, out=tmp_path / "p.html", features="minimal", **options
    )


def list_finding_kinds(page):
    return {finding.kind for finding in page.findings}


def test_test_labels_are_optional(profile):
    training, test = make_table([*"ab"] * 50), make_table([*"bbbc"] * 25, seed=1)
    assert {"unseen_class", "class_shift"} <= list_finding_kinds(profile(training, test=test))
    unlabelled = profile(training, test=test.drop(columns="label"))
    assert (
        "unseen_class" not in list_finding_kinds(unlabelled) and "No labels" in unlabelled.summary()
    )


def test_a_numeric_target_has_a_range_and_no_classes(profile):
    values = np.linspace(0.5, 20, 200)
    page = profile(
        make_table(values), test=make_table(values[100:] + 0.01, seed=1), task="regression"
    )
    assert "from 0.5 to 20" in page.summary() and "Classes" not in page.summary()
    assert "target_shift" in list_finding_kinds(page) and not list_finding_kinds(page) & {
        "many_classes",
        "few_examples",
    }
    assert page.figures["target"].frame()["series"].sum() == 200
    assert page.figures["means"].frame()["class"].nunique() == 4
    assert page.tables["features"].frame["share_of_label"][0] > 0.4


def test_ecg_features_have_descriptions_and_are_not_leakage(profile, tmp_path):
    page = profile(Ecg.simulate(0, seconds=120).save(tmp_path))
    top = page.tables["features"].frame
    assert "giveaway" not in list_finding_kinds(page) and "no medical device" in page.summary()
    assert all(" " in meaning and meaning != SIDE_COLUMN_DESCRIPTION for meaning in top["meaning"])
    assert [name.split(".")[0] for name in page.figures["features"].frame()["row"].unique()] == [
        str(rank) for rank in top["rank"]
    ]


def get_tile(page, title):
    return next(tile for tile in page.tiles if tile.title == title)


def cut_random_walks(seed, walk_count, starts):
    """Cut each random walk into windows of 40 samples, with one window per row."""
    walks = np.random.default_rng(seed).normal(size=(walk_count, 200)).cumsum(axis=1)
    windows = [walk[start : start + 40] for walk in walks for start in starts]
    return pd.DataFrame(windows).add_prefix("x_")


def test_near_duplicates_count_as_one_unit(profile):
    table = make_table([*"ab"] * 30)
    page = profile(pd.concat([table, table.round(5)], ignore_index=True))
    assert get_tile(page, "Duplicates").value == "60"
    assert get_tile(page, "Series").notes == ["60 independent units"]
    assert page.tables["duplicates"].frame.iloc[0].tolist() == ["id 60", "a", "id 0", "a"]


def test_overlapping_windows_count_as_one_unit_per_recording(profile):
    page = profile(cut_random_walks(0, 12, range(0, 100, 10)))
    assert get_tile(page, "Series").notes == ["12 independent units"]
    assert "overlapping_windows" in list_finding_kinds(page)
    disjoint = profile(cut_random_walks(0, 12, range(0, 200, 40)))
    assert get_tile(disjoint, "Series").notes == [] and disjoint.findings == []


def test_windows_that_overlap_training_windows_are_reported(profile):
    test = pd.concat([cut_random_walks(0, 3, [20]), cut_random_walks(1, 5, [0])], ignore_index=True)
    page = profile(cut_random_walks(0, 12, [0, 80]), test=test)
    assert page.findings[0].kind == "test_overlap" and page.findings[0].text.startswith("3 of them")
    assert "overlapping_windows" not in list_finding_kinds(page)


def test_duplicates_within_test_data_are_reported(profile):
    training, new = make_table([*"ab"] * 30), make_table([*"ab"] * 10, seed=1)
    test = pd.concat([new, new[:4], new[4:7].round(5), training[:2].round(5)], ignore_index=True)
    page = profile(training, test=test)
    expected = ["2 shared with the test data", "7 within the test data"]
    assert get_tile(page, "Duplicates")[1:] == ("0", expected)
    assert {"duplicates_in_test", "test_duplicates"} <= list_finding_kinds(page)
    assert page.tables["duplicates_in_test"].frame["copy_of"].tolist() == [
        f"id {n}" for n in range(7)
    ]
