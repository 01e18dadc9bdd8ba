import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source

SENSORS = {"path_pattern": "{kind}_exp{id:d}_user{group}.txt", "columns": "x,y", "rate": 10}
SENSORS |= {"window": "2s", "label_columns": "id,_,label,start,end"}


@pytest.fixture
def write(tmp_path):
    def write_recording(name, rows=4):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"time": range(rows), "x": np.sin(range(rows))}).to_csv(path, index=False)
        return path

    return write_recording


@pytest.fixture
def sensors(tmp_path):
    for number in (1, 2):
        for offset, kind in enumerate(("acc", "gyro")):
            samples = np.random.default_rng(number).normal(10 * offset, size=(60, 2))
            np.savetxt(tmp_path / f"{kind}_exp0{number}_user{number + 6}.txt", samples)
    (tmp_path / "labels.txt").write_text("1 7 4 0 39\n1 7 5 40 59\n2 8 6 0 59\n")
    return tmp_path


def test_files_of_a_recording_are_joined(read, sensors):
    options = SENSORS | {"labels": sensors / "labels.txt"}
    assert read(sensors, **options)["labels"] == [4, 4, 5, 6, 6, 6]
    signals = tsclf.read(sensors, **options)
    assert list(signals.channels) == ["acc_x", "acc_y", "gyro_x", "gyro_y"]
    assert (signals.ids.tolist(), signals.groups.tolist()) == ([1] * 3 + [2] * 3, [7] * 3 + [8] * 3)
    np.testing.assert_allclose(signals[0][2], signals[0][0] + 10)

    labels = DataConfig(labels=options["labels"], label_columns=options["label_columns"])
    again = open_source(sensors, labels, schema=signals.schema, need_labels=True).read()
    np.testing.assert_array_equal(list(again), list(signals))


def test_recording_that_lacks_a_sensor_is_reported(sensors):
    (sensors / "gyro_exp02_user8.txt").unlink()
    with pytest.raises(tsclf.InputError, match="sensor 'gyro' for id 2"):
        tsclf.read(sensors, labels=sensors / "labels.txt", **SENSORS)


def test_directories_give_labels_and_unmatched_files_are_reported(write, tmp_path):
    for name in ("walk/1.csv", "run/1.csv", "stray.csv"):
        write(name)
    with pytest.warns(tsclf.TsclfWarning, match="stray.csv"):
        signals = tsclf.read(tmp_path, path_pattern="{label}/{}.csv")
    assert dict(zip(signals.ids, signals.labels, strict=True)) == {"run/1": "run", "walk/1": "walk"}
    with pytest.raises(tsclf.InputError, match="both have the id '1'"), pytest.warns():
        tsclf.read(tmp_path, path_pattern="{label}/{id}.csv")
    for pattern, message in (("{who}.csv", "the field 'who'"), ("{id}.txt", "No file fits")):
        with pytest.raises(tsclf.InputError, match=message):
            tsclf.read(tmp_path, path_pattern=pattern)
    unlabelled = open_source(tmp_path / "walk", DataConfig(), schema=signals.schema).read()
    assert len(unlabelled) == 1


def test_id_does_not_depend_on_other_files(write, tmp_path):
    first = write("one/a.csv")
    assert tsclf.read(tmp_path).ids.tolist() == ["one/a"]
    assert tsclf.read(first).ids.tolist() == tsclf.read(first.parent).ids.tolist() == ["a"]
    second = write("two/a.csv")
    assert tsclf.read(tmp_path).ids.tolist() == ["one/a", "two/a"]
    with pytest.raises(tsclf.InputError, match="both have the id 'a'"):
        tsclf.read([first, second])


@pytest.mark.parametrize("name", ["{0}/{1}", "{1}", "{1}.csv"])
def test_label_ids_match_with_or_without_the_directory(write, tmp_path, name):
    write("in/one/a.csv"), write("in/two/b.csv")
    labels = {name.format("two", "b"): "late", name.format("one", "a"): "early"}
    assert tsclf.read(tmp_path / "in", labels=labels).labels.tolist() == ["early", "late"]


def test_label_file_needs_no_header(read, save):
    data = save('id,signal\nann,"1,2,3"\nbob,"4,5,6"\ncy,"7,8,9"\n')
    assert read(data, labels=save("cy,w\nann,u\nbob,v\n", "labels.csv"))["labels"] == [*"uvw"]


def test_bad_files_can_be_skipped(read, write, tmp_path):
    for name in "abc":
        write(f"{name}.csv", 3000)
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "other.csv").write_text("when,what\n1,2\n3,4\n")
    (tmp_path / "b.csv").write_text((tmp_path / "b.csv").read_text() + "3000,oops\n")
    with pytest.raises(tsclf.InputError):
        tsclf.read(tmp_path)
    with pytest.warns(tsclf.TsclfWarning, match=r"Skipped 3 file.*empty.*other.*line 3002"):
        assert read(tmp_path, skip_bad_files=True)["ids"] == ["a", "c"]


def test_skipped_sensor_file_skips_its_recording(sensors):
    (sensors / "gyro_exp02_user8.txt").write_text("")
    options = DataConfig(labels=sensors / "labels.txt", skip_bad_files=True, **SENSORS)
    source = open_source(sensors, options)
    assert (set(source.read().ids), len(source.skipped)) == ({1}, 2)


def test_every_file_in_a_label_directory_is_read(read, save, tmp_path):
    (tmp_path / "labels").mkdir()
    for name in "ab":
        save(f"id,start,end,label\n{name},0,19,u\n{name},20,39,v\n", f"labels/{name}.csv")
    frame = pd.DataFrame({"id": np.repeat([*"ab"], 40), "x": np.sin(range(80))})
    assert "".join(read(frame, labels=tmp_path / "labels", window=10)["labels"]) == "uuvvuuvv"


def test_labels_join_on_the_columns_that_they_share(read):
    weeks = pd.date_range("2001-11-04", periods=12, freq="W")
    keys = pd.DataFrame({"city": np.repeat(["sj", "iq"], 12), "year": np.tile(weeks.year, 2)})
    keys["week"] = np.tile(weeks.isocalendar().week, 2)
    data = keys.assign(date=np.tile(weeks, 2), rain=np.sin(range(24)))
    labels = keys.assign(cases=np.arange(24) / 2).sample(frac=1, random_state=0)
    result = read(data, labels=labels, window=4, task="regression")
    assert (result["labels"], len(result["samples"])) == ([1.5, 3.5, 5.5, 7.5, 9.5, 11.5], 1)


def test_labels_by_patient_go_to_each_of_their_series():
    data = pd.DataFrame({"id": range(4), "patient": [*"aabb"], "signal": ["1,2,3"] * 4})
    labels = pd.DataFrame({"patient": [*"ba"], "diagnosis": ["ill", "well"]})
    signals = tsclf.read(data, labels=labels)
    assert (signals.labels.tolist(), "".join(signals.groups)) == (
        ["well", "well", "ill", "ill"],
        "aabb",
    )


def test_spans_with_fractions_are_seconds(read):
    data = pd.DataFrame({"x": np.sin(range(40))})
    labels = pd.DataFrame({"start": [0, 1.95], "end": [1.9, 3.9], "label": [*"uv"]})
    assert "".join(read(data, labels=labels, rate=10, window="1s")["labels"]) == "uuvv"
    with pytest.raises(tsclf.InputError, match="rate="):
        tsclf.read(data, labels=labels, window=10)


def save_tables(directory, ids, name="day{}.csv"):
    """A file for each word, and a row for each letter. `x` goes up through all of them."""
    x = iter(np.arange(100) ** 2 + 0.5)
    for number, letters in enumerate(ids.split()):
        rows = "".join(f"{letter},{next(x)}\n" for letter in letters)
        (directory / name.format(number)).write_text(f"id,x\n{rows}")


def test_id_reused_in_another_file_is_rejected(read, tmp_path):
    save_tables(tmp_path, "aabb aabb")
    with pytest.raises(tsclf.InputError, match=r"id a is in both .*day0.* and .*day1.*time='none'"):
        tsclf.read(tmp_path)
    assert read(tmp_path, time="none")["samples"][0][0] == [0.5, 1.5, 16.5, 25.5]


@pytest.mark.parametrize(
    ("ids", "name"),
    [
        ("aab bb bcc", "day{}.csv"),
        ("abab ab", "day{}.csv"),
        ("aabb abab", "day{}.csv"),
        ("ab ab ab", "day{}.csv"),
        ("aabb aabb", "{}.part"),
    ],
)
def test_one_table_without_times_may_be_divided_anywhere(read, tmp_path, ids, name):
    save_tables(tmp_path, ids, name)
    letters = ids.replace(" ", "")
    rows = [[n**2 + 0.5 for n, c in enumerate(letters) if c == id] for id in sorted({*letters})]
    assert read(tmp_path)["samples"] == [rows]


def test_files_may_each_hold_one_channel_of_the_same_ids(read, save, tmp_path):
    for kind in "uv":
        save(f"id,kind,x\na,{kind},1.5\na,{kind},4\nb,{kind},2\nb,{kind},7\n", f"{kind}.csv")
    assert read(tmp_path)["samples"] == [[[1.5, 4], [2, 7]]] * 2


def test_labels_in_a_matrix_are_rejected():
    with pytest.raises(tsclf.InputError, match=r"shape \(2, 1\)"):
        tsclf.read(np.eye(2), labels=np.array([[0], [1]]))
