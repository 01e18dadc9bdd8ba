import edfio
import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.io import open_source, to_signals


def compute_wave(seconds):
    return np.sin(2 * np.pi * 3 * np.asarray(seconds, float))


def make_recording(rate, seconds=6, clock="seconds", jitter=0.0, seed=0):
    count = round(rate * seconds)
    times = (np.arange(count) + np.random.default_rng(seed).uniform(-jitter, jitter, count)) / rate
    times -= times[0]
    clocks = {
        "seconds": {"time": times},
        "named": {"time_ms": 1000 * times},
        "epoch": {"timestamp": 1.7e12 + 1000 * times},
        "dates": {"time": pd.Timestamp("2024-05-01") + pd.to_timedelta(times, unit="s")},
        "none": {},
    }
    return pd.DataFrame(clocks[clock] | {"x": compute_wave(times)})


def read_with_model(frame, model, **options):
    """Read `frame` with the schema `model`."""
    return open_source(frame, DataConfig(**options), schema=model).read()


@pytest.mark.parametrize("clock", ["seconds", "named", "epoch", "dates"])
def test_window_in_seconds_is_the_same_as_in_rows(read, clock):
    frame = make_recording(50, clock=clock)
    assert read(frame, window="2s", step="500ms") == read(frame, window=100, step=25)
    assert tsclf.read(frame, window="2s").schema.sampling.rate == 50


def test_duration_needs_a_rate(read):
    frame = make_recording(50, clock="none")
    assert read(frame, window="2s", rate=50) == read(frame, window=100)
    for ambiguous in (frame, frame.assign(time=20 * np.arange(300))):
        with pytest.raises(tsclf.InputError, match="rate="):
            tsclf.read(ambiguous, window="2s")
        assert len(tsclf.read(ambiguous, window="2s", rate=50)) == 3


@pytest.mark.parametrize("window", [100, "2s"])
@pytest.mark.parametrize("clock", ["seconds", "dates", "none"])
@pytest.mark.parametrize("rate", [40, 100, 333])
def test_another_rate_is_resampled_to_the_model(window, clock, rate):
    rate_option = {"rate": 50} if clock == "none" else {}
    trained = tsclf.read(make_recording(50, 6.5, clock), window=window, **rate_option)
    result = read_with_model(
        make_recording(rate, 6.5, clock), trained.schema, **dict.fromkeys(rate_option, rate)
    )
    np.testing.assert_allclose(
        np.array(list(result))[:3, 3:-3], np.array(list(trained))[:, 3:-3], atol=0.03
    )
    assert result.notes["windows resampled to the model's rate"] == 4


def test_frequencies_above_nyquist_are_filtered_out():
    model = tsclf.read(make_recording(50), window="2s").schema
    fast = make_recording(200).assign(x=lambda frame: np.sin(2 * np.pi * 47 * frame["time"]))
    assert np.abs(read_with_model(fast, model)[1][6:-6]).max() < 0.01


@pytest.mark.parametrize("options", [{"window": 100}, {"window": "2s"}, {}])
@pytest.mark.parametrize("clock", ["seconds", "dates"])
def test_rate_that_is_too_slow_is_rejected(options, clock):
    model = tsclf.read(make_recording(50, clock=clock), **options).schema
    with pytest.raises(tsclf.InputError, match=r"at 25 Hz.*at 50 Hz"):
        read_with_model(make_recording(25, clock=clock), model)
    with pytest.raises(tsclf.InputError, match=r"0\.5 times the model's rate"):
        to_signals(tsclf.read(make_recording(25, clock=clock), **options), model)


def test_times_without_a_unit_are_compared_as_they_are():
    def make_counter_log(step):
        return make_recording(1000 / step, clock="none").assign(
            time=lambda frame: step * frame.index
        )

    trained = tsclf.read(make_counter_log(20))
    np.testing.assert_allclose(
        read_with_model(make_counter_log(10), trained.schema)[0][9:-9], trained[0][9:-9], atol=0.03
    )
    with pytest.raises(tsclf.InputError, match=r"every 40.*every 20"):
        read_with_model(make_counter_log(40), trained.schema)
    numbered = make_counter_log(20).assign(time=range(300))
    np.testing.assert_array_equal(read_with_model(numbered, trained.schema)[0], trained[0])


def test_one_irregular_step_causes_no_resampling():
    days = np.cumsum([0, 7, 9, *[7] * 40])
    frame = pd.DataFrame({"date": pd.to_datetime(days, unit="D"), "x": np.sin(days)})
    np.testing.assert_array_equal(tsclf.read(frame, window=8)[0], frame["x"][:8])


def test_series_of_many_rates_are_left_as_they_are():
    frame = pd.concat(
        [make_recording(rate).assign(id=rate) for rate in (20, 50, 80)], ignore_index=True
    )
    signals = tsclf.read(frame)
    assert (signals.sizes.tolist(), signals.schema.sampling.rate) == ([120, 300, 480], None)


def test_declared_rate_is_the_source_rate_for_resampling(save, tmp_path):
    def write_with_rate(rate, name):
        rows = make_recording(rate, clock="none").to_csv(index=False)
        return save(f"# Sample rate: {rate} Hz\n{rows}", name)

    slower = tsclf.read(write_with_rate(100, "a.csv"), window="2s", rate=50)
    np.testing.assert_allclose(slower[0][5:-5], compute_wave(np.arange(5, 95) / 50), atol=0.01)
    write_with_rate(50, "b.csv")
    with pytest.raises(tsclf.InputError, match=r"a.csv states a rate of 100 Hz.*b.csv"):
        tsclf.read(tmp_path, window=50)


def test_channel_has_one_unit(tmp_path):
    for unit in ("uV", "mV"):
        signal = edfio.EdfSignal(
            compute_wave(np.arange(200) / 50), 50, label="EEG", physical_dimension=unit
        )
        edfio.Edf([signal]).write(tmp_path / f"{unit}.edf")
    with pytest.raises(tsclf.InputError, match=r"'EEG' in uV, and .* in mV"):
        tsclf.read(tmp_path, window="1s")
    with pytest.raises(tsclf.InputError, match="in mV, and the model in uV"):
        read_with_model(tmp_path / "mV.edf", tsclf.read(tmp_path / "uV.edf", window="1s").schema)


def test_numbered_columns_take_the_stored_names():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)))
    trained = tsclf.read(rows, columns="x,_,z", window=20)
    np.testing.assert_array_equal(list(read_with_model(rows, trained.schema)), list(trained))


def make_two_sensors(seed=0):
    fast, slow = (
        make_recording(50, jitter=0.2, seed=seed),
        make_recording(20, jitter=0.2, seed=seed + 1),
    )
    both = pd.concat([fast.assign(kind="acc"), slow.assign(kind="gyro")])
    return both.sort_values("time", kind="stable", ignore_index=True)


@pytest.mark.parametrize("window", ["1s", 50])
def test_sensors_are_cut_at_the_same_times(read, small_parts, window):
    signals = tsclf.read(make_two_sensors(), window=window)
    assert len(read(make_two_sensors(), window=window)["ids"]) == len(signals) == 5
    for (start, end), samples in zip(signals.keys.to_numpy(), signals, strict=True):
        expected = compute_wave(np.linspace(start, end, 50))
        np.testing.assert_allclose(samples[:, 5:-5], [expected[5:-5]] * 2, atol=0.15)


def test_last_sample_of_a_slow_sensor_lasts_for_its_step():
    both = pd.concat(
        [make_recording(50).assign(kind="fast"), make_recording(2).assign(kind="slow")]
    )
    assert tsclf.read(both.reset_index(drop=True), window="3s").sizes.tolist() == [300, 300]


def test_prediction_adds_a_last_window():
    frame = pd.DataFrame({"id": np.repeat([1, 2, 3], [47, 50, 8]), "x": np.sin(range(105))})
    with pytest.warns(tsclf.TsclfWarning, match=r"no window: '3'"):
        trained = tsclf.read(frame, window=30, step=10)
    assert trained.keys["end"].tolist() == [29, 39, 29, 39, 49]
    assert read_with_model(frame[:97], trained.schema).keys["end"].tolist() == [
        29,
        39,
        46,
        29,
        39,
        49,
    ]
