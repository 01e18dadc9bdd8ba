"""Faults in the rows that are pushed to a stream."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.streams.logs import (
    FAST_SETTINGS,
    RATE,
    START,
    WINDOW,
    assert_batch_result,
    fit_model,
    interleave,
    make_log,
    push_chunks,
    sort_windows,
)
from tsclf import InputError, TsclfWarning
from tsclf.core.errors import SkippedFilesWarning
from tsclf.pipeline.stream import buffers

YEAR_2042 = 2.28e9
CHUNK_SIZES = [1, 7, 1000]


def make_sensor_log(row_count, **options):
    logs = (make_log(row_count, seed=seed, **options) for seed in (1, 2))
    return interleave(*(log.assign(kind=k) for log, k in zip(logs, ["acc", "gyro"], strict=True)))


@pytest.fixture(scope="module", params=[WINDOW, "0.2s"])
def sensor_model(request):
    return fit_model(make_sensor_log(1_000), window=request.param)


def push_or_drop_chunks(stream, log, chunk_size):
    """Push like a service that drops each rejected request. Also return the error messages."""
    frames, errors = [], []
    for start in range(0, len(log), chunk_size):
        try:
            frames.append(stream.push(log[start : start + chunk_size]))
        except InputError as error:
            errors.append(str(error))
    return sort_windows(*frames, stream.close()), errors


@pytest.mark.parametrize("fault", ["repeated", "text", "no time"])
def test_rejected_push_changes_nothing(model, fault):
    a, b = make_log(60), make_log(60, "b", seed=2)
    bad_row = {
        "repeated": b[24:25],
        "text": b[25:26].assign(x="broken"),
        "no time": b[25:26].assign(time=np.nan),
    }[fault]
    stream = model.stream()
    first = stream.push(pd.concat([a[:25], b[:25]]))
    for _ in range(2):
        with pytest.raises(InputError):
            stream.push(pd.concat([a[25:], make_log(30, "new"), bad_row]))
    retry = stream.push(pd.concat([a[25:], b[25:]]))
    assert_batch_result(pd.concat([first, retry, stream.close()]), model, a, b)


@pytest.mark.parametrize("rows", ["text", [1, {"x": 2}], {"time": 1, "x": [1, 2]}, np.ones((2, 3))])
def test_object_that_is_no_table_raises_input_error(model, rows):
    with pytest.raises(InputError, match="The rows"):
        model.stream(skip_bad_rows=True).push(rows)


def test_exception_during_prediction_loses_no_window(model, monkeypatch):
    log, stream = make_log(40), model.stream()
    with monkeypatch.context() as patch:
        patch.setattr(type(model.plan_), "compute", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            stream.push(log)
    assert_batch_result(stream.push(log), model, log)


@pytest.mark.parametrize("chunk_size", CHUNK_SIZES)
@pytest.mark.parametrize("time", [YEAR_2042, START + 60, 0.0])
def test_timestamp_outlier_costs_only_its_row(model, time, chunk_size):
    log = make_log(95)
    faulty = log.assign(time=log["time"].mask(log.index == 44, time))
    with pytest.warns(SkippedFilesWarning, match="of id 'a' is far from"):
        actual = push_chunks(model.stream(), faulty, chunk_size)
    assert_batch_result(actual, model, log.drop(index=44))


@pytest.mark.parametrize("chunk_size", CHUNK_SIZES)
@pytest.mark.parametrize(
    ("row_count", "restart_time"),
    [(1, START - 1e8), (25, START - 1e8), (95, START), (95, START - 3600), (95, START + 0.5)],
)
def test_clock_reset_starts_a_new_recording(model, row_count, restart_time, chunk_size):
    before, after = make_log(row_count), make_log(63, start=restart_time, seed=2)
    with pytest.warns(TsclfWarning, match="id 'a' jumps back"):
        actual = push_chunks(model.stream(), pd.concat([before, after]), chunk_size)
    assert_batch_result(actual, model, *[before][: row_count >= WINDOW], after)


@pytest.mark.parametrize("repeated", [slice(1999, 2000), slice(1500, 1600), slice(0, 2000)])
def test_retransmitted_rows_are_rejected_and_not_predicted_again(model, repeated):
    log, stream = make_log(2_030), model.stream()
    first = stream.push(log[:2000])
    with pytest.raises(InputError, match="of id 'a' is not after its earlier rows"):
        stream.push(log[repeated])
    assert_batch_result(pd.concat([first, stream.push(log[2000:])]), model, log)


@pytest.mark.parametrize("offset", [0, 1, 3, 4, 5])
@pytest.mark.parametrize("time", [YEAR_2042, 0.0])
def test_timestamp_outlier_just_after_an_outage_costs_no_other_row(model, time, offset):
    log = make_log(80).drop(index=range(25, 45)).reset_index(drop=True)
    faulty = pd.concat([log[: 25 + offset], log[:1].assign(time=time), log[25 + offset :]])
    with pytest.warns(SkippedFilesWarning, match="Skipped 1 row"):
        assert_batch_result(push_chunks(model.stream(), faulty, 3), model, log)


def test_swapped_rows_within_a_push_are_sorted_as_in_a_file(model):
    log = make_log(50)
    swapped = log.iloc[[*range(20), 21, 20, *range(22, 50)]]
    assert_batch_result(model.stream().push(swapped), model, log)


def test_one_id_is_closed_alone(model):
    a, b, stream = make_log(25, 7), make_log(35, 8, seed=2), model.stream()
    first, closed = stream.push(interleave(a, b[:25])), stream.close(7)
    assert closed[["id", "end"]].to_numpy().tolist() == [[7, a["time"].iloc[-1]]]
    with pytest.raises(InputError, match=r"id=7 is not open.*'8'"):
        stream.close(7)
    later = [stream.push(b[25:]), stream.push(a), stream.close()]
    assert_batch_result(pd.concat([first, closed, *later]), model, a, a, b)


def test_longest_idle_id_is_closed_at_the_limit(model, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_OPEN_IDS", 2)
    a, stream = make_log(30), model.stream()
    for rows in (a[:15], make_log(15, "b"), a[15:25]):
        stream.push(rows)
    with pytest.warns(TsclfWarning, match="closes the least recently active: 'b'"):
        assert stream.push(make_log(3, "c"))["id"].tolist() == ["b"]
    assert stream.close()["id"].tolist() == ["a"]


def test_times_with_a_zone_give_the_batch_result():
    log = make_log(400).assign(label=np.arange(400) // 100 % 2)
    log["time"] = pd.date_range("2024-03-31 01:59:59", periods=400, freq="20ms", tz="Europe/Oslo")
    model = tsclf.SignalClassifier(**FAST_SETTINGS).fit(tsclf.read(log, window=WINDOW))
    assert_batch_result(push_chunks(model.stream(), log[:75], 7), model, log[:75])


def test_many_ids_give_the_batch_result(model):
    log = make_log(3_600).assign(id=np.arange(3_600) % 300)
    log["time"] = (START + log.index // 300 / RATE).round(2)
    assert_batch_result(push_chunks(model.stream(), log, 1_000), model, log)


def test_drift_is_reported_once_for_each_id(model):
    stream = model.stream()
    for ids in ("a", "bcdef"):
        log = interleave(*(make_log(40, id) for id in ids)).eval("x = 1000 * x")
        with pytest.warns(TsclfWarning, match="scale far from") as caught:
            stream.push(log[: len(log) // 2])
            stream.push(log[len(log) // 2 :])
        assert len(caught) == len(ids)
        assert all(f"'{id}'" in str(w.message) for id, w in zip(ids, caught, strict=True))


def test_stalled_sensor_is_named_and_memory_stays_bounded(sensor_model):
    log, stream, sizes = make_sensor_log(60_000), sensor_model.stream(), []
    stalled = log[(log["kind"] == "acc") | ~log.index.isin(range(100, 119_000))]
    chunks = [stalled[start : start + 5_000].copy() for start in range(0, len(stalled), 5_000)]
    frames = []
    with pytest.warns(TsclfWarning, match="sensor 'gyro' of id 'a' has stalled") as caught:
        tracemalloc.start()
        for chunk in chunks:
            frames.append(stream.push(chunk))
            gc.collect(1)
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert len(caught) == 2
    assert max(sizes[6:]) - max(sizes[:6]) < 200_000  # the last 30,000 rows have 480,000 bytes
    ends = pd.concat(frames)["end"] - START
    assert (ends < 1).sum() == 5
    assert (ends > 1190).sum() >= 49


@pytest.mark.parametrize("chunk_size", CHUNK_SIZES)
def test_clock_reset_of_two_sensors(sensor_model, chunk_size):
    before, after = make_sensor_log(15), make_sensor_log(15, start=START - 3600)
    with pytest.warns(TsclfWarning, match="jumps back"):
        actual = push_chunks(sensor_model.stream(), pd.concat([before, after]), chunk_size)
    assert_batch_result(actual, sensor_model, before, after)


@pytest.mark.filterwarnings("ignore::tsclf.core.errors.SkippedFilesWarning")
@pytest.mark.parametrize("chunk_size", [7, 30])
def test_missing_row_of_one_sensor_does_not_block_the_id(sensor_model, chunk_size):
    log = make_sensor_log(150).drop(index=41)
    actual, _ = push_or_drop_chunks(sensor_model.stream(), log, chunk_size)
    assert actual["end"].max() == pytest.approx(log["time"].max(), rel=0, abs=0.001)
    assert len(actual) >= 10


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("chunk_size", [7, 60])
@pytest.mark.parametrize("initial_count", [0, 100])
def test_halved_rate_is_rejected_until_it_recovers(model, initial_count, chunk_size):
    slow = make_log(150, start=START + initial_count / RATE, rate=RATE / 2)
    recovered = make_log(300, start=slow["time"].max() + 1 / RATE, seed=2)
    log = pd.concat([make_log(initial_count), slow, recovered])
    actual, errors = push_or_drop_chunks(model.stream(window=50), log, chunk_size)
    assert "25 Hz" in errors[0]
    assert (actual["end"] - actual["start"]).max() < (49 + 16) / RATE  # 16 steps show a rate
    assert (actual["start"] >= recovered["time"].min()).sum() >= 4


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
def test_doubled_rate_is_resampled_after_a_restart(model):
    log = pd.concat([make_log(100), make_log(900, start=START + 2, rate=2 * RATE)])
    actual, errors = push_or_drop_chunks(model.stream(window=50), log, 20)
    assert "100 Hz" in errors[0]
    assert actual["end"].max() == pytest.approx(log["time"].max(), rel=0, abs=0.02)
    later = actual[actual["start"] > START + 2]
    np.testing.assert_allclose(later["end"] - later["start"], 49 / RATE, atol=0.001)


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("seed", range(12))
def test_id_recovers_from_any_sequence_of_clock_faults(model, seed):
    rng, time, parts = np.random.default_rng(seed), START, []
    for index in range(6):
        time += rng.choice([0, -0.06, -1, -3600, 3600, 1e8, -1e8])
        count, rate = rng.choice([1, 3, 5, 6, 30]), rng.choice([RATE, RATE, 25, 5])
        parts.append(make_log(count, start=time, seed=index, rate=rate))
        time += count / rate
    tail = make_log(120, start=time, seed=9)
    stream = model.stream(skip_bad_rows=bool(seed % 2))
    actual, _ = push_or_drop_chunks(stream, pd.concat([*parts, tail]), rng.choice([1, 4, 13]))
    assert actual["end"].isin(tail["time"][60:]).sum() >= 6


def test_stalled_sensor_without_times_resumes():
    log = make_sensor_log(1_000)
    labels = log.index // 200 % 2
    signals = tsclf.read(log.drop(columns="time").assign(label=labels), window=WINDOW, kind="kind")
    stream = tsclf.SignalClassifier(**FAST_SETTINGS).fit(signals).stream()
    rows = make_sensor_log(12_000).drop(columns="time")
    expected = stream.push(rows[:60])
    with pytest.warns(TsclfWarning, match="sensor 'gyro' of id 'a' has stalled"):
        assert not len(stream.push(rows[::2]))
    assert not len(stream.push(rows[:14:2]))
    pd.testing.assert_frame_equal(stream.push(rows[:60]), expected)


def test_refused_gap_does_not_block_a_stream_without_times(model):
    log, stream = make_log(40)[["x"]], model.stream(gaps="refuse")
    stream.push(log[:5])
    with pytest.raises(InputError, match="gaps='refuse'"):
        stream.push({"x": np.nan})
    assert stream.push(log[5:])["end"].tolist() == [9, 19, 29, 39]


def test_error_in_every_row_is_raised_in_spite_of_skip_bad_rows(model):
    with pytest.warns(SkippedFilesWarning), pytest.raises(InputError, match=r"first 100 rows.*'x'"):
        model.stream(skip_bad_rows=True).push(make_log(200).assign(x="text"))


def inject_faults(log, rng):
    """Return `log` with bad rows inserted, none of which replaces a valid row."""
    rows = log.to_dict("records")
    for index in sorted(rng.choice(range(30, len(rows), 25), 5, replace=False), reverse=True):
        row = rows[index]
        rows[index + 1 : index + 1] = [
            [row],
            [row | {"x": 0.5}],
            rows[max(0, index - rng.integers(90)) : index + 1],
            [row | {"time": YEAR_2042}],
            [row | {"time": 1.0}],
            [row | {"time": None}],
            [row | {"x": "0.5.1", "time": row["time"] + 0.001}],
        ][rng.integers(7)]
    return rows


@pytest.mark.parametrize("seed", range(12))
def test_skipping_bad_rows_gives_the_batch_result_of_the_valid_rows(model, seed):
    rng = np.random.default_rng(seed)
    outage = range(start := rng.integers(20, 80), start + 12)
    log = interleave(make_log(103, seed=seed).drop(index=outage), make_log(97, "b", seed=seed + 1))
    rows, stream = inject_faults(log, rng), model.stream(skip_bad_rows=True)
    with pytest.warns(SkippedFilesWarning) as caught:
        actual = push_chunks(stream, rows, int(rng.choice([2, 9, 40, 1000])))
    assert_batch_result(actual, model, log)
    assert str(caught[-1].message) == f"Skipped {len(rows) - len(log)} rows in total."
