import datetime
import json

import edfio
import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source

SAMPLES = np.random.default_rng(0).normal(size=24).round(3)
SECONDS = np.arange(24) / 2
NIGHT = pd.DataFrame({"time": SECONDS, "x": SAMPLES})
DATED_NIGHT = NIGHT.assign(time=pd.Timestamp("2024-03-14 22:00") + pd.to_timedelta(SECONDS, "s"))
STAGES = ["wake", "light", "deep"]
SPANS = pd.DataFrame({"start": [0, 4, 8], "end": [4, 8, 12], "label": STAGES})


def write_edf(path, annotations=(), seconds=120, start=datetime.time(22), offsets=0):
    samples = np.random.default_rng([*path.name.encode()]).normal(size=10 * seconds) + offsets
    signals = [edfio.EdfSignal(samples, 10, label="C3")] if seconds else []
    marks = [edfio.EdfAnnotation(*annotation) for annotation in annotations]
    edfio.Edf(signals, annotations=marks or None, starttime=start).write(path)
    return path


def test_onset_and_duration_label_only_their_rows(read):
    data = pd.DataFrame({"id": np.repeat([*"ab"], 12), "time": [*range(12)] * 2, "x": SAMPLES})
    labels = pd.DataFrame({"id": [*"ab"], "onset": [4, 0], "duration": 4, "label": ["fit", "calm"]})
    result = read(data, labels=labels, window=4, step=4)
    assert result["labels"] == ["fit", "calm"]
    assert result["samples"] == [[SAMPLES[4:8].tolist(), SAMPLES[12:16].tolist()]]
    assert len(read(data, labels=labels, window=1)["labels"]) == 8


LABEL_FILES = {
    "events": "onset\tduration\ttrial_type\n0\t4\twake\n4\t4\tlight\n8\t4\tdeep\n",
    "change points": "time,label\n0,wake\n4,light\n8,deep\n",
    "uneven change points": "time,label\n0,wake\n3.9,light\n7.7,deep\n11.9,wake\n13,deep\n",
    "repeated class": "time,label\n0,wake\n1.5,wake\n4,light\n8,deep\n",
    "numbered epochs": "epoch,start,stage\n1,0,wake\n2,4,light\n3,8,deep\n",
    "starts only": "start,stage\n0,wake\n4,light\n8,deep\n",
    "named unit": "start_ms,end_ms,label\n0,3999,wake\n4000,7999,light\n8000,11999,deep\n",
    "mixed units": "onset_s,duration_ms,label\n0,4000,wake\n4,4000,light\n8,4000,deep\n",
    "samples": "start_sample,end_sample,label\n0,7,wake\n8,15,light\n16,23,deep\n",
    "elapsed": "start,end,label\n0:00:00,0:00:04,wake\n0:00:04,0:00:08,light\n"
    "0:00:08,0:00:12,deep\n",
}


@pytest.mark.parametrize("text", LABEL_FILES.values(), ids=LABEL_FILES)
def test_interval_styles_give_the_same_labels(read, save, text):
    labels = read(NIGHT, labels=save(text, "labels.txt"), window="2s")["labels"]
    assert labels == np.repeat(STAGES, 2).tolist()


def test_label_column_of_an_event_file_can_be_named(read, save):
    labels = save(LABEL_FILES["events"].replace("trial_type", "what"), "events.tsv")
    assert read(NIGHT, labels=labels, label="what", window="4s")["labels"] == STAGES


def test_labels_at_window_ends_mark_only_those_windows():
    labels = pd.DataFrame({"time": [3.5, 7.5, 11.5], "label": STAGES})
    signals = tsclf.read(NIGHT, labels=labels, window=8, step=1)
    assert signals.keys["end"].tolist() == [3.5, 7.5, 11.5]


MISMATCHES = {
    "seconds against ms": (NIGHT.assign(time=1000 * SECONDS), 1, "s", "0 to 12.*0 to 11500"),
    "ms against seconds": (NIGHT, 1000, "ms", "0 to 12000.*0 to 11.5"),
    "rows against seconds": (NIGHT, 2, "rows", "0 to 24.*0 to 11.5"),
    "seconds against epoch": (NIGHT.assign(time=1.7e9 + SECONDS), 1, "s", "0 to 12.*1700000000"),
    "seconds against dates": (DATED_NIGHT, 1, "s", "0 to 12.*2024-03-14 22:00:00"),
}


@pytest.mark.parametrize(("data", "scale", "unit", "ranges"), MISMATCHES.values(), ids=MISMATCHES)
def test_other_unit_is_reported_with_both_ranges(read, data, scale, unit, ranges):
    data = data.rename(columns={"time": "time_ms"}) if data["time"][1] == 500 else data
    labels = SPANS.assign(start=scale * SPANS["start"], end=scale * SPANS["end"])
    with pytest.raises(tsclf.InputError, match=f"No label.*{ranges}.*label_time_unit="):
        tsclf.read(data, labels=labels, window="4s")
    assert read(data, labels=labels, window="4s", label_time_unit=unit)["labels"] == STAGES


@pytest.mark.parametrize("start", [9, np.inf])
def test_invalid_interval_is_reported_with_its_row(start):
    with pytest.raises(tsclf.InputError, match="row 2 has no finite start before its end"):
        tsclf.read(NIGHT, labels=SPANS.assign(start=[0, start, 8]), window="4s")


def test_event_numbers_are_no_recording_ids(read):
    labels = SPANS.assign(event_id=range(3))
    with pytest.raises(tsclf.InputError, match=r"event_id '0', '1', '2'.*ignore=\['event_id'\]"):
        tsclf.read(NIGHT, labels=labels, window="4s")
    assert read(NIGHT, labels=labels, window="4s", ignore="event_id")["labels"] == STAGES


def test_epoch_numbers_are_no_ids():
    labels = pd.DataFrame({"Epoch": range(3), "Stage": STAGES})
    with pytest.raises(tsclf.InputError, match=r"No label.*'0', '1', '2'.*0 to 11.5"):
        tsclf.read(NIGHT, labels=labels, window="2s")


def test_integer_times_that_fit_rows_and_seconds_require_the_unit(read):
    options = {"labels": SPANS, "rate": 2, "window": "2s"}
    with pytest.raises(tsclf.InputError, match="label_time_unit='s' or label_time_unit='rows'"):
        tsclf.read(NIGHT[["x"]], **options)
    by_seconds = read(NIGHT[["x"]], label_time_unit="s", **options)["labels"]
    assert by_seconds == np.repeat(STAGES, 2).tolist()
    assert read(NIGHT[["x"]], label_time_unit="rows", **options)["labels"] == STAGES


@pytest.mark.parametrize("names", [("anfang", "ende"), ("t0", "t1")])
def test_time_columns_without_a_role_are_rejected(names):
    labels = pd.DataFrame({"id": [0], names[0]: 4, names[1]: 7.9, "label": "fit"})
    with pytest.raises(tsclf.InputError, match=r"no role.*label_columns=.*ignore="):
        tsclf.read(NIGHT, labels=labels, window=8)
    timed = tsclf.read(NIGHT, labels=labels, window=8, label_columns="id,start,end,label")
    assert timed.keys["start"].tolist() == [4]
    assert len(tsclf.read(NIGHT, labels=labels, window=8, ignore=names)) == 3


@pytest.fixture
def nights(tmp_path):
    for name in ("data", "labels"):
        (tmp_path / name).mkdir()
    for number in (1, 10):
        NIGHT.to_csv(tmp_path / f"data/night{number}_eeg.csv", index=False)
    return tmp_path


def test_one_label_file_is_not_applied_to_every_recording(read, nights):
    SPANS.to_csv(path := nights / "hypnogram.csv", index=False)
    with pytest.raises(tsclf.InputError, match=r"do not pair.*label_pattern='\{\}'"):
        tsclf.read(nights / "data", labels=path, window="4s")
    shared = read(nights / "data", labels=path, window="4s", label_pattern="{}")
    assert shared["labels"] == STAGES * 2
    with pytest.warns(tsclf.TsclfWarning, match="no labels for 'night10_eeg'"):
        paired = read(nights / "data", labels=path.rename(nights / "night1.csv"), window="4s")
    assert paired["ids"] == ["night1_eeg"] * 3


@pytest.mark.parametrize("name", ["night{}_eeg", "night{}", "night{}_events", "hyp_night{}_eeg"])
def test_label_files_pair_with_recordings_by_name(read, nights, name):
    for number, stages in ((1, STAGES), (10, STAGES[::-1])):
        SPANS.assign(label=stages).to_csv(nights / f"labels/{name.format(number)}.csv", index=False)
    result = read(nights / "data", labels=nights / "labels", window="4s")
    assert result["labels"] == STAGES + STAGES[::-1]


@pytest.fixture
def sleep_directory(tmp_path):
    (directory := tmp_path / "sleep").mkdir()
    for night, scorer in enumerate("CHJMPU"):
        stages = np.roll(np.tile([0, 0, 1, 1], 5), night)
        write_edf(directory / f"SC40{night}1E0-PSG.edf", (), 600, offsets=5 * stages.repeat(300))
        marks = [(30 * n, 30, f"Sleep stage {'W2'[stage]}") for n, stage in enumerate(stages)]
        marks.append((600, 6000, "Sleep stage ?"))
        write_edf(directory / f"SC40{night}1E{scorer}-Hypnogram.edf", marks, seconds=0)
    return directory


@pytest.mark.parametrize("labels", [None, "", "*Hypnogram.edf"])
def test_label_pattern_pairs_hypnograms(sleep_directory, labels):
    options = {"labels": None if labels is None else sleep_directory / labels, "window": "30s"}
    signals = tsclf.read(sleep_directory, label_pattern="{id}E{}-Hypnogram.edf", **options)
    assert len(signals) == 120
    assert [series.mean() > 2 for series in signals] == list(signals.labels == "Sleep stage 2")
    later = open_source(
        sleep_directory, DataConfig(**options), schema=signals.schema, need_labels=True
    )
    np.testing.assert_array_equal(later.read().labels, signals.labels)


def test_hypnograms_with_other_names_require_label_pattern(sleep_directory):
    data, labels = (sleep_directory / pattern for pattern in ("*PSG.edf", "*Hypnogram.edf"))
    with pytest.raises(tsclf.InputError, match="label_pattern="):
        tsclf.read(data, labels=labels, window="30s")


def test_several_nights_train_from_one_call(sleep_directory, tmp_path):
    options = {"label_pattern": "{id}E{}-Hypnogram.edf", "window": "30s", "features": "minimal"}
    run = tsclf.train(sleep_directory, out=tmp_path / "run", members="linear", jobs=1, **options)
    assert json.loads((tmp_path / "run/metrics.json").read_text())["accuracy"] == 1
    assert len(tsclf.predict(run.model, sleep_directory, jobs=1)) == 120


@pytest.mark.parametrize("hour", [22, 23])
def test_later_start_time_shifts_a_hypnogram(tmp_path, hour):
    data = write_edf(tmp_path / "psg.edf", start=datetime.time(hour, 59, 30))
    later = datetime.time((hour + 1) % 24, 0, 30)
    labels = write_edf(tmp_path / "stages.edf", [(0, 30, "N1"), (30, 30, "N2")], 0, later)
    signals = tsclf.read(data, labels=labels, window="30s")
    assert (signals.keys["start"].tolist(), signals.labels.tolist()) == ([60, 90], ["N1", "N2"])


@pytest.mark.parametrize(
    "marks",
    [[(0, 30.005, "a"), (30, 30, "b")], [(21.8, 4.1, "b"), (25.9, 4.2, "a"), (30.1, 30, "b")]],
)
def test_overlap_under_one_sample_is_no_conflict(read, tmp_path, marks):
    assert read(write_edf(tmp_path / "psg.edf", marks), window="30s")["labels"] == ["a", "b"]


def test_label_none_ignores_annotations(read, tmp_path):
    path = write_edf(tmp_path / "psg.edf", [(0, None, "start"), (0, None, "filter on")])
    result = read(path, window="30s", label="none")
    assert (len(result["ids"]), result["labels"]) == (4, None)


@pytest.mark.parametrize("duration", [60, None])
def test_label_map_drops_an_overlapping_event(read, save, tmp_path, duration):
    marks = [(0, duration, "N1"), (20, 15, "arousal"), (60, duration, "N2")]
    path = write_edf(tmp_path / "psg.edf", marks)
    if duration:
        with pytest.raises(tsclf.InputError, match=r"two labels.*label_map="):
            tsclf.read(path, window="30s")
    label_map = save("from,to\narousal,\nN2,deep\n", "map.csv")
    assert read(path, window="30s", label_map=label_map)["labels"] == ["N1", "N1", "deep", "deep"]


def test_last_stage_without_a_duration_lasts_to_the_end(read, tmp_path):
    labels = write_edf(tmp_path / "stages.edf", [(0, None, "W"), (60, None, "N1")], seconds=0)
    result = read(write_edf(tmp_path / "psg.edf"), labels=labels, window="30s")
    assert result["labels"] == ["W", "W", "N1", "N1"]


@pytest.mark.parametrize("is_separate", [False, True])
def test_label_map_merges_and_drops_series_and_is_stored(read, is_separate):
    data = pd.DataFrame({"id": [*"abcd"], "signal": ["1,2,4"] * 4, "label": [1.0, 2.0, 3.0, 4.0]})
    labels = {"labels": data[["id", "label"]]} if is_separate else {}
    data = data.drop(columns="label") if is_separate else data
    options = labels | {"label_map": {2: 1, 3: None}}
    result = read(data, **options)
    assert (result["ids"], result["labels"]) == ([*"abd"], [1, 1, 4])
    schema = tsclf.read(data, **options).schema
    later = open_source(data, DataConfig(**labels), schema=schema, need_labels=True).read()
    assert later.labels.tolist() == [1, 1, 4]


def test_test_data_uses_its_label_column_instead_of_the_training_file(save):
    options = DataConfig(labels=save("id,label\n0,u\n1,v\n", "labels.csv"))
    data = pd.DataFrame({"id": [0, 1], "signal": ["1,2,4"] * 2})
    schema = open_source(data, options).schema
    test = open_source(data.assign(label=[*"vu"]), options, schema=schema, need_labels=True)
    assert test.read().labels.tolist() == [*"vu"]
    with pytest.raises(tsclf.InputError, match="no label for id 7"):
        open_source(data.assign(id=[7, 8]), options, schema=schema, need_labels=True)
