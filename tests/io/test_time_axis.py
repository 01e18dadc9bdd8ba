import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import conform_signals, open_source

NOISE = np.random.default_rng(0).normal(size=2000).round(3)


def make_log(times, name="time"):
    return pd.DataFrame({name: times, "x": NOISE[: len(times)]})


def assert_consecutive_windows(signals, size, count):
    np.testing.assert_array_equal(list(signals), NOISE[: size * count].reshape(count, size))


@pytest.mark.parametrize("rate", [360, 256, 800])
@pytest.mark.parametrize("window", ["1s", "rows"])
def test_rounded_timestamps_give_the_true_rate_and_unchanged_samples(rate, window):
    times = np.arange(2 * rate) / rate
    trained = tsclf.read(make_log(times.round(3)), window=rate if window == "rows" else window)
    assert trained.schema.sampling.rate == rate
    assert_consecutive_windows(trained, rate, 2)
    exact = open_source(make_log(times), DataConfig(), schema=trained.schema).read()
    assert_consecutive_windows(exact, rate, 2)


def make_rate_change(rate):
    return make_log(np.append(np.arange(500) / 50, 10 + np.arange(10 * rate) / rate))


@pytest.mark.parametrize(("window", "rate"), [(100, 25), (100, 40), (100, 100), ("2s", 25)])
def test_rate_change_within_a_recording_is_rejected(window, rate):
    schema = tsclf.read(make_log(np.arange(500) / 50), window=window).schema
    message = f"at 50 Hz at first, and at {rate} Hz.*rate={min(rate, 50)}"
    with pytest.raises(tsclf.InputError, match=message):
        open_source(make_rate_change(rate), DataConfig(), schema=schema).read()
    keys = tsclf.read(make_rate_change(rate), window=50, rate=min(rate, 50)).keys
    np.testing.assert_allclose(keys["end"] - keys["start"], 49 / min(rate, 50), atol=0.011)


@pytest.mark.parametrize(("row_count", "window"), [(520, 104), (750, 100), (750, "2s")])
def test_rate_change_in_training_is_rejected(row_count, window):
    with pytest.raises(tsclf.InputError, match="rate changes"):
        tsclf.read(make_rate_change(25)[:row_count], window=window)


def test_randomly_lost_rows_are_no_rate_change():
    times = np.flatnonzero(np.random.default_rng(1).random(2000) > 0.1) / 50
    assert len(tsclf.read(make_log(times), window=10, outage=10)) == len(times) // 10


def test_stated_rate_selects_the_unit_of_a_counter():
    frame = make_log(1_200_000_000 + 10_000 * np.arange(400), "timestamp")
    signals = tsclf.read(frame, window="2s", rate=100)
    assert signals.schema.sampling.time_unit == 1e-6
    assert_consecutive_windows(signals, 200, 2)


def test_oversized_grid_is_rejected_before_allocation():
    frame = make_log(1_200_000_000 + 10_000 * np.arange(2000), "timestamp")
    with pytest.raises(tsclf.InputError, match=r"1,999,000,000 samples from 2,000 rows.*time_unit"):
        tsclf.read(frame, window="2s", rate=100, time_unit="s")


AMBIGUOUS_TIMES = {
    "us": (1_200_000_000 + 16_667 * np.arange(24), 60),
    "ms": (12.5 * np.arange(24), 80),
    "days": ((45365.5 + np.arange(24) / 20 / 86_400).round(10), 20),
}


@pytest.mark.parametrize("unit", AMBIGUOUS_TIMES)
def test_ambiguous_unit_requires_time_unit_which_the_model_stores(unit):
    times, rate = AMBIGUOUS_TIMES[unit]
    with pytest.raises(tsclf.InputError, match="time_unit="):
        tsclf.read(make_log(times), window="0.1s")
    assert tsclf.read(make_log(times), window=4).schema.sampling.rate is None
    signals = tsclf.read(make_log(times), window="0.1s", time_unit=unit)
    assert signals.schema.sampling.rate == rate
    later = open_source(make_log(times), DataConfig(), schema=signals.schema).read()
    for each in (signals, later):
        assert_consecutive_windows(each, rate // 10, 240 // rate)


def test_time_unit_without_a_time_column_is_rejected():
    with pytest.raises(tsclf.InputError, match="needs a time column"):
        tsclf.read(pd.DataFrame({"x": NOISE}), window=10, time_unit="ms")


def test_packet_timestamps_give_the_sampling_rate():
    rows = np.arange(40)
    frame = make_log(1_710_410_400 + 0.04 * (rows // 4) + 0.0002 * (rows % 4))
    signals = tsclf.read(frame, window="0.1s")
    assert signals.schema.sampling.rate == 100
    assert_consecutive_windows(signals, 10, 4)
    schema = tsclf.read(make_log(rows / 50), window=5).schema
    with pytest.raises(tsclf.InputError, match=r"packets of 4 rows.*time='none' and rate=100"):
        open_source(frame, DataConfig(), schema=schema)
    assert len(open_source(frame, DataConfig(time="none", rate=100), schema=schema).read()) == 4


def test_log_written_on_change_is_resampled_to_a_stated_rate():
    seconds = np.cumsum([300] * 8 + [10] * 30 + [300] * 4)
    frame = make_log(pd.to_datetime(1_710_000_000 + seconds, unit="s"))
    with pytest.raises(tsclf.InputError, match=r"interpolate with rate=0\.1"):
        tsclf.read(frame, window="2min")
    signals = tsclf.read(frame, window="2min", rate=0.1)
    assert signals.sizes.tolist() == [12] * 30
    np.testing.assert_array_equal(signals[18], NOISE[13:25])


def test_milliseconds_after_a_colon():
    signals = tsclf.read(make_log([f"10:00:00:{20 * k:03}" for k in range(12)]), window=4)
    assert signals.schema.sampling.rate == 50
    assert_consecutive_windows(signals, 4, 3)


def test_window_without_any_sample_is_left_out():
    frame = make_log(np.arange(30) / 10)
    frame.loc[10:19, "x"] = np.nan
    signals = tsclf.read(frame, window=10)
    assert signals.keys["start"].tolist() == [0, 2]
    assert signals.notes["windows left out because all samples are missing"] == 1


@pytest.mark.parametrize("options", [{}, {"window": "2s"}])
def test_conforming_resamples_as_reading_with_the_model_does(options):
    def make_wave(rate):
        return make_log(np.arange(4 * rate) / rate).assign(x=lambda f: np.sin(9 * f["time"]))

    schema = tsclf.read(make_wave(50), **options).schema
    conformed = conform_signals(tsclf.read(make_wave(100), **options), schema)
    expected = open_source(make_wave(100), DataConfig(), schema=schema).read()
    np.testing.assert_allclose(list(conformed), list(expected)[: len(conformed)], atol=0.01)
    np.testing.assert_array_equal(list(conform_signals(conformed, schema)), list(conformed))


def test_conforming_rejects_windows_of_another_duration():
    schema = tsclf.read(make_log(np.arange(400) / 50), window=100).schema
    fast = make_log(np.arange(400) / 100)
    with pytest.raises(tsclf.InputError, match="window=200"):
        conform_signals(tsclf.read(fast, window=100), schema)
    assert conform_signals(tsclf.read(fast, window=200), schema).sizes.tolist() == [100, 100]
