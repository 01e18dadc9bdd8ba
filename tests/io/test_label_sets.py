"""Sets of labels are read as one canonical text, from every form and in every layout."""

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source

pytestmark = pytest.mark.usefixtures("small_parts")

EXPECTED = ["MI;STTC", "", "CD", "CD;MI"] * 5
IDS = [f"r{index}" for index in range(20)]
LISTS = [text.split(";")[::-1] if text else [] for text in EXPECTED]
SAMPLES = np.random.default_rng(0).normal(size=(20, 24)).round(3)
INDICATORS = {name: [int(name in labels) for labels in LISTS] for name in ("MI", "STTC", "CD")}
FORMS = {
    "text": {"label": [" ; ".join(labels) for labels in LISTS]},
    "commas": {"label": [",".join(labels) for labels in LISTS]},
    "lists": {"labels": LISTS},
    "arrays": {"label": [np.array(labels, str) for labels in LISTS]},
    "sets": {"label": [str(set(labels)) for labels in LISTS]},
    "dicts": {"label": [str(dict.fromkeys(labels, 100.0)) for labels in LISTS]},
    "indicators": INDICATORS,
    "booleans": {name: np.array(cells, bool) for name, cells in INDICATORS.items()},
}
NIGHT = pd.DataFrame({"time": np.arange(24) / 2, "x": SAMPLES[0]})


def make_table(layout, **columns):
    table = pd.DataFrame({"id": IDS})
    if layout == "wide":
        return table.join(pd.DataFrame(SAMPLES).add_prefix("x_")).assign(**columns)
    table = table.assign(x=SAMPLES.tolist(), **columns)
    if layout == "packed":
        return table
    return table.explode("x").astype({"x": float}).assign(time=[*range(24)] * 20)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("layout", ["packed", "wide", "long"])
@pytest.mark.parametrize("columns", FORMS.values(), ids=FORMS)
def test_every_form_in_every_layout(read, save, columns, layout, is_file):
    data = make_table(layout, **columns).reset_index(drop=True)
    data = save(data.to_csv(index=False)) if is_file else data
    result = read(data, task="multilabel", label=",".join(columns) if len(columns) > 1 else None)
    assert (result["labels"], result["samples"]) == (EXPECTED, [SAMPLES.tolist()])


@pytest.mark.parametrize("columns", [*FORMS.values(), None], ids=[*FORMS, "rows"])
def test_every_form_in_a_label_file(read, save, columns):
    table = pd.DataFrame({"id": IDS, "patient": np.arange(20) // 2} | (columns or {"label": LISTS}))
    table = table if columns else table.explode("label").sample(frac=1, random_state=0)
    options = {"labels": save(table.to_csv(index=False)), "task": "multilabel"}
    assert read(make_table("packed"), **options)["labels"] == EXPECTED
    assert tsclf.read(make_table("packed"), **options).groups.tolist() == [*np.arange(20) // 2]


@pytest.mark.parametrize("cells", [["10;2", "7.0"], ["10", "7"], [[10, 2], [7]], ["[10 2]", "[7]"]])
@pytest.mark.parametrize("layout", ["packed", "wide", "long"])
def test_numeric_codes_stay_text(read, layout, cells):
    data = make_table(layout, label=cells * 10).reset_index(drop=True)
    assert read(data, task="multilabel")["labels"][:2] in (["10;2", "7"], ["10", "7"])


def test_missing_label_is_not_the_empty_set(save):
    for cells in (["a", None], ["a", "NA"], [["a"], None]):
        with pytest.raises(tsclf.InputError, match=r"row 2.*labels are missing.*empty set"):
            tsclf.read(make_table("packed", label=cells * 10), task="multilabel")
    with pytest.raises(tsclf.InputError, match=r"no label for id r2.*empty set"):
        tsclf.read(make_table("wide"), labels=save("id,label\nr0,a\nr1,\n"), task="multilabel")


def test_one_row_of_a_long_series_may_hold_its_set(read):
    data = make_table("long", label=EXPECTED).reset_index(drop=True)
    data.loc[data["time"] != 3, "label"] = ""
    assert read(data, task="multilabel")["labels"] == EXPECTED


def test_invalid_indicator_and_comma_list_are_rejected(read):
    with pytest.raises(tsclf.InputError, match="'b' must be 0 or 1; got 2"):
        tsclf.read(make_table("packed", a=1, b=2), task="multilabel", label="a,b")
    data = make_table("packed", label=["a, b", "a", "b", "pain, acute"] * 5)
    with pytest.raises(tsclf.InputError, match=r"'a, b'.*label_map="):
        tsclf.read(data, task="multilabel")
    labels = read(data, task="multilabel", label_map={"a, b": "a;b"})["labels"]
    assert labels[:4] == ["a;b", "a", "b", "pain, acute"]


@pytest.mark.parametrize("form", ["text", "indicators"])
def test_label_map_applies_to_each_label_and_is_stored(read, form):
    data = make_table("wide", **FORMS[form])
    options = {"label": ",".join(FORMS[form]), "label_map": {"STTC": "MI", "CD": None}}
    assert read(data, task="multilabel", **options)["labels"] == ["MI", "", "", "MI"] * 5
    schema = tsclf.read(data, task="multilabel", **options).schema
    later = open_source(data, DataConfig(), schema=schema, need_labels=True).read()
    assert later.labels.tolist() == ["MI", "", "", "MI"] * 5
    for unlabelled in (make_table("wide"), data.iloc[:, :-1]):
        assert len(open_source(unlabelled, DataConfig(), schema=schema).read()) == 20


@pytest.mark.parametrize("seed", range(10))
def test_window_has_every_interval_that_contains_its_last_row(read, seed):
    rng = np.random.default_rng(seed)
    marks = pd.DataFrame({"id": rng.choice([*"ab"], 12), "onset": rng.integers(10, size=12)})
    marks = marks.assign(duration=rng.integers(1, 4, 12), label=rng.choice([*"uvw"], 12))
    data = pd.concat([NIGHT.assign(id=id) for id in "ab"], ignore_index=True)
    expected = [
        ";".join(sorted({*marks.query(f"id == '{id}' and onset <= {t} < onset + duration").label}))
        for id in "ab"
        for t in NIGHT["time"][1::2]
    ]
    assert read(data, labels=marks, window=2, task="multilabel")["labels"] == expected


def test_change_points_with_one_start_are_one_set(read, save):
    labels = save("start,label\n2,a\n2,b\n6,\n8,NA\n10,a\n")
    result = read(NIGHT, labels=labels, window=4, task="multilabel")
    assert result["labels"] == ["a;b", "a;b", "", "a"]


def test_vectors_of_0_and_1_give_their_indices(read, save, tmp_path):
    y = np.column_stack([*INDICATORS.values()])
    np.savez(tmp_path / "data.npz", X=SAMPLES, y=y)
    table = make_table("wide", labels=y.tolist())
    for data in (tmp_path / "data.npz", table, save(table.to_csv(index=False))):
        result = read(data, task="multilabel")
        assert result["labels"] == ["0;1", "", "2", "0;2"] * 5
        assert result["samples"] == [SAMPLES.tolist()]
    codes = make_table("wide", labels=[[0, 1], [1]] * 10)
    assert read(codes, task="multilabel")["labels"] == ["0;1", "1"] * 10


def test_sets_from_paths_and_from_a_file_without_a_header(read, save, tmp_path):
    for name in ("a;b_1", "b_2"):
        NIGHT.to_csv(tmp_path / f"{name}.csv", index=False)
    result = read(tmp_path, path_pattern="{label}_{}.csv", task="multilabel")
    assert result["labels"] == ["a;b", "b"]
    text = pd.DataFrame(SAMPLES).assign(label=EXPECTED).to_csv(index=False, header=False)
    assert read(save(text), task="multilabel")["labels"] == EXPECTED


def test_overlap_advises_the_multilabel_task(read):
    options = {"labels": pd.DataFrame({"start": [0, 4], "end": [8, 12], "label": [*"ab"]})}
    with pytest.raises(tsclf.InputError, match="task='multilabel'"):
        tsclf.read(NIGHT, window=8, **options)
    assert read(NIGHT, window=8, task="multilabel", **options)["labels"] == ["a", "a;b", "b"]
