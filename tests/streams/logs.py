"""Simulated device logs, and a pipe that returns its bytes in chunks."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd

import tsclf

FAST_SETTINGS = {"features": "minimal", "folds": 2, "lightgbm": {"num_iterations": 5}}
START, RATE, WINDOW = 1.7e9, 50, 10


class ChunkedPipe(io.BufferedIOBase):
    def __init__(self, data, chunk_size):
        self.data, self.chunk_size, self.position = data, chunk_size, 0

    def read1(self, _):
        self.position += self.chunk_size
        return self.data[self.position - self.chunk_size : self.position]


def make_log(row_count, id="a", start=START, seed=1, rate=RATE):
    rng, rows = np.random.default_rng(seed), np.arange(row_count)
    x = rng.normal(3 * (rows // 100 % 2)).round(4)
    return pd.DataFrame({"id": id, "time": (start + rows / rate).round(2), "x": x})


def interleave(*logs):
    return pd.concat(logs).sort_index(kind="stable", ignore_index=True)


def fit_model(log, **options):
    labels = (log["time"] - START) * RATE // 100 % 2
    signals = tsclf.read(log.assign(label=labels.astype(int)), **{"window": WINDOW} | options)
    return tsclf.SignalClassifier(**FAST_SETTINGS).fit(signals)


def sort_windows(*frames):
    return pd.concat(frames).sort_values(["id", "end"], ignore_index=True)


def push_chunks(stream, log, chunk_size):
    """Push `log` in chunks of `chunk_size` rows, close the stream, and return all predictions."""
    bounds = pairwise([*range(0, len(log), chunk_size), len(log)])
    return sort_windows(*[stream.push(log[start:stop]) for start, stop in bounds], stream.close())


def assert_batch_result(actual, model, *logs):
    expected = sort_windows(*(tsclf.predict(model, log) for log in logs))
    pd.testing.assert_frame_equal(sort_windows(actual), expected)
