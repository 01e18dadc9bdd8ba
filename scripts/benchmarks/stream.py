"""Streaming six channels: the latency per window, and the memory over a simulated day."""

import gc
import time
import tracemalloc

import numpy as np
import pandas as pd

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows

RATE, WINDOW, STEP = 50, 128, 64
CHANNELS = [f"{sensor}_{axis}" for sensor in ("acc", "gyro") for axis in "xyz"]


def simulate_sensor_rows(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return noisy sines, and the activity of each row, which sets their frequency."""
    activity = np.repeat(rng.integers(6, size=count // 1000 + 1), 1000)[:count]
    phases = np.cumsum(0.2 + 0.02 * activity)[:, None] + np.arange(len(CHANNELS))
    return pd.DataFrame(rng.normal(np.sin(phases), 1), columns=CHANNELS), activity


def measure(context: BenchmarkContext) -> TableRows:
    rng = np.random.default_rng(0)
    rows, activity = simulate_sensor_rows(3_000 * STEP, rng)
    log = rows.assign(person=np.arange(len(rows)) * 10 // len(rows), label=activity)
    signals = tsclf.read(log, group="person", rate=RATE, window=WINDOW, step=STEP)
    model = tsclf.SignalClassifier().fit(signals)

    stream, seconds = model.stream(), []
    for first in range(0, 1_000 * STEP, STEP):
        chunk, start_time = rows[first : first + STEP], time.perf_counter()
        if len(stream.push(chunk)):
            seconds.append(time.perf_counter() - start_time)
    for name, quantile in (("median", 0.5), ("99th percentile", 0.99)):
        milliseconds = 1000 * np.quantile(seconds, quantile)
        yield {"Measure": f"A window, {name}", "Value": f"{milliseconds:.2f} ms"}

    stream = model.stream()
    tracemalloc.start()
    for hour in range(1, 25):
        for _ in range(60):
            stream.push(simulate_sensor_rows(60 * RATE, rng)[0])
        if hour in (1, 24):
            gc.collect()
            traced_bytes = tracemalloc.get_traced_memory()[0]
            yield {
                "Measure": f"Memory held after {hour} h",
                "Value": f"{traced_bytes / 1e6:.2f} MB",
            }
    tracemalloc.stop()
