import numpy as np
import pandas as pd
import pytest

import tsclf


def make_log(times, **columns):
    times = np.asarray(times)
    return pd.DataFrame({"time": times, "level": times + 0.5, **columns})


def test_windows_share_their_samples_and_take_the_last_label():
    signals = tsclf.read(make_log(range(10), label=list("aaaabbbbbc")), window=4, step=2)
    assert signals.keys.to_dict("list") == {"start": [0, 2, 4, 6], "end": [3, 5, 7, 9]}
    assert signals.labels.tolist() == list("abbc")
    assert len(signals.channels["level"].values) == 10


def test_no_window_spans_an_outage_or_two_ids():
    frame = make_log([*range(5), *range(100, 104), *range(3)], id=["a"] * 9 + ["b"] * 3)
    signals = tsclf.read(frame, window=3, step=1)
    assert signals.ids.tolist() == list("aaaaab")
    assert signals.keys["start"].tolist() == [0, 1, 2, 100, 101, 0]


def test_window_is_never_filled_from_later_samples(read):
    frame = make_log(range(8))
    frame.loc[3, "level"] = np.nan
    before = read(frame, window=4)["samples"][0][0]
    frame.loc[4:, "level"] = 1e6
    assert read(frame, window=4)["samples"][0][0] == before
    assert max(before) == 2.5


def test_labels_come_from_intervals(read, save):
    labels = save("start,end,label\n6,11,walk\n0,5,rest\n", "labels.csv")
    assert read(make_log(range(16)), window=4, labels=labels)["labels"] == ["rest", "walk", "walk"]


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(("window", "step"), [(50, 7), (10, 25), (300, 300)])
def test_streamed_recording_gives_the_same_windows(
    read, small_parts, tmp_path, window, step, is_shuffled
):
    frame = make_log([*range(1500), *range(2000, 3300)])
    frame = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    frame.to_csv(tmp_path / "log.csv", index=False)
    firsts = [
        w[0] - 0.5 for w in read(tmp_path / "log.csv", window=window, step=step)["samples"][0]
    ]
    assert firsts == [*range(0, 1501 - window, step), *range(2000, 3301 - window, step)]


def test_window_longer_than_the_recording_is_rejected():
    with pytest.raises(tsclf.InputError, match="Shorten window="):
        tsclf.read(make_log(range(5)), window=6)


def test_short_header_of_an_r_export_loses_no_row(real_data):
    path = real_data / "occupancy/datatest.txt"
    signals = tsclf.read(path, window=1, label="Occupancy")
    assert len(signals) == len(path.read_text().splitlines()) - 1
    assert list(signals.channels) == ["Temperature", "Humidity", "Light", "CO2", "HumidityRatio"]
