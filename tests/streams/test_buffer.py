"""The window buffer gives the samples that the file reader gives."""

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.core.signals import Signals
from tsclf.io import open_source
from tsclf.pipeline.stream.buffers import WindowBuffer


def make_recording(rate, jitter=0.0, seed=0):
    count = 6 * rate
    times = (np.arange(count) + np.random.default_rng(seed).uniform(-jitter, jitter, count)) / rate
    return pd.DataFrame({"time": times - times[0], "x": np.sin(6 * np.pi * times)})


def make_sensors(seed=0):
    fast, slow = make_recording(50, 0.2, seed), make_recording(20, 0.2, seed + 1)
    rows = pd.concat([fast.assign(kind="acc"), slow.assign(kind="gyro")])
    return rows.sort_values("time", kind="stable", ignore_index=True)


def convert_to_dates(rows):
    return rows.assign(time=pd.Timestamp("2024-05-01") + pd.to_timedelta(rows["time"], unit="s"))


INPUTS = {
    "rows": lambda seed: make_recording(50)[["x"]],
    "dates": lambda seed: convert_to_dates(make_recording(50)).drop(index=[7, *range(100, 130)]),
    "faster": lambda seed: make_recording(80, 0.2, seed).drop(index=range(200, 260)),
    "sensors": lambda seed: make_sensors(seed).drop(index=range(150, 190)),
}


def stream_windows(schema, chunks):
    buffer, parts = WindowBuffer(schema, DataConfig(), skips_bad_rows=False), []
    for chunk in chunks:
        buffer.commit(update := buffer.prepare_push(chunk))
        parts.append(update.signals)
    return Signals.concat(list(filter(len, [*parts, buffer.prepare_close().signals])))


def list_windows(signals):
    order = np.lexsort((signals.keys["start"], signals.ids))
    samples = [
        [channel[index].tolist() for channel in signals.channels.values()] for index in order
    ]
    return signals.ids[order].tolist(), signals.keys.to_numpy()[order].tolist(), samples


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("window", "step"), [(30, 7), ("1s", "0.3s"), (10, 25)])
@pytest.mark.parametrize("name", INPUTS)
def test_any_chunking_gives_the_windows_of_the_file(name, window, step, seed):
    rng = np.random.default_rng(seed)
    training = make_sensors() if name == "sensors" else make_recording(50)
    schema = tsclf.read(training.assign(id="t"), window=window, step=step).schema
    rows = INPUTS[name](seed).reset_index(drop=True)
    rows = pd.concat([rows.assign(id="a"), rows[20:].assign(id="b")])
    rows = rows.sort_index(kind="stable", ignore_index=True)
    rows.loc[rng.choice(len(rows), 5), "x"] = np.nan
    cuts = np.sort(rng.integers(len(rows), size=rng.integers(12)))
    chunks = [rows[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True)]
    expected = open_source(rows, DataConfig(), schema=schema).read()
    assert list_windows(stream_windows(schema, chunks)) == list_windows(expected)


def test_numbered_columns_take_the_names_of_the_model():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)))
    trained = tsclf.read(rows, columns="x,_,z", window=20)
    assert list_windows(stream_windows(trained.schema, [rows])) == list_windows(trained)
