"""One known recording and its labels, exported in many ways, never give another result."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import tsclf

SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86_400}
ORIGINS = {"zero": 0, "uptime": 1200, "epoch": 1_710_410_400, "serial": 45365.5 * 86_400}
BOUNDS = np.array([0, 2, 6, 8, 12])
CLASSES = ["sit", "walk", "run", "walk"]
WINDOW_LABELS = ["sit", "walk", "walk", "run", "walk", "walk"]


def export_times(rng, rate):
    """Return the time columns, the options that describe them, and their origin in seconds."""
    count, form = 12 * rate, rng.choice(["number", "number", "number", "date", "none"])
    jitter = rng.choice([0, 0.1]) * rng.uniform(-1, 1, count) * (np.arange(count) > 0)
    seconds = ((np.arange(count) + jitter) / rate).round(rng.choice([3, 6]))
    if form == "none":
        return {}, {"rate": rate}, 0
    if form == "date":
        dates = pd.to_datetime(ORIGINS["epoch"], unit="s") + pd.to_timedelta(seconds, "s")
        return {"time": dates.strftime("%F %T.%f")}, {}, ORIGINS["epoch"]
    unit = str(rng.choice([*SECONDS_PER_UNIT]))
    origin = ORIGINS["serial" if unit == "days" else rng.choice(["zero", "uptime", "epoch"])]
    times = (origin + seconds) / SECONDS_PER_UNIT[unit]
    times = times.round().astype(np.int64) if unit in ("us", "ns") else times.round(12)
    name = rng.choice(["time", "timestamp", f"time_{unit}"])
    return {name: times}, {"time_unit": unit}, origin


def export_labels(rng, rate, origin):
    unit = str(rng.choice(["s", "ms", "us", "rows"]))
    is_shifted = unit != "rows" and rng.random() < 0.5
    bounds = (BOUNDS + origin * is_shifted) / SECONDS_PER_UNIT.get(unit, 1 / rate)
    bounds = bounds.round().astype(np.int64)
    columns = [
        {"start": bounds[:-1], "end": bounds[1:]},
        {"onset": bounds[:-1], "duration": np.diff(bounds)},
        {"start": bounds[:-1]},
        {"time": bounds[:-1]},
    ][rng.integers(4)]
    return pd.DataFrame(columns | {"label": CLASSES}), {"label_time_unit": unit}


@pytest.mark.parametrize("seed", range(80))
def test_log_and_label_file(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rate = int(rng.choice([20, 50, 128, 256]))
    samples = rng.normal(size=(2, 12 * rate)).round(3)
    times, options, origin = export_times(rng, rate)
    labels, label_options = export_labels(rng, rate, origin)
    preamble = ["Device: logger 7\n", "Firmware 2.1\n"][: rng.integers(3)]
    text = pd.DataFrame(times | {"x": samples[0], "z": samples[1]}).to_csv(index=False)
    (tmp_path / "log.csv").write_text("".join(preamble) + text)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    explicit = options | label_options | {"skip_rows": len(preamble)}

    def assert_correct(options):
        signals = tsclf.read(
            tmp_path / "log.csv", labels=tmp_path / "labels.csv", window="2s", **options
        )
        np.testing.assert_array_equal(list(signals), samples.reshape(2, 6, -1).swapaxes(0, 1))
        assert signals.labels.tolist() == WINDOW_LABELS

    assert_correct(explicit)
    for options in ({}, {name: value for name, value in explicit.items() if rng.random() < 0.5}):
        with suppress(tsclf.InputError):
            assert_correct(options)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(
    "order", [(0, 1, 2), (0, 2, 1), (1, 2, 0), (2, 1, 0), (2, 0, 1), (1, 0, 2)]
)
def test_array_in_any_axis_order(tmp_path, order, channel_count):
    X, y = np.random.default_rng(0).normal(size=(10, channel_count, 40)), np.arange(10) % 2
    np.savez(path := tmp_path / "data.npz", X=X.transpose(order), y=y)
    axes = np.array(["series", "channel", "time"])[list(order)].tolist()

    def assert_correct(**options):
        signals = tsclf.read(path, **options)
        np.testing.assert_array_equal(np.reshape(list(signals), X.shape), X)
        np.testing.assert_array_equal(signals.labels, y)

    assert_correct(axes=axes)
    with suppress(tsclf.InputError):
        assert_correct()
