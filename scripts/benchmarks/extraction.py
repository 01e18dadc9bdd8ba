"""Extraction against tsfresh-rs, from a long frame, from arrays and as processes."""

import shutil
import sys
from functools import partial

import numpy as np
import tsfresh_rs

import tsclf
from scripts.benchmarks.common import (
    TSCLF,
    BenchmarkContext,
    TableRows,
    measure_min_seconds,
    run_measured,
    to_long_frame,
)

REFERENCE_SCRIPT = """
import sys, pandas, tsfresh_rs
frame = pandas.read_csv(sys.argv[1], engine="pyarrow")
tsfresh_rs.extract_features(frame, column_id="id", column_sort="time").to_parquet(sys.argv[2])
"""


def measure(context: BenchmarkContext) -> TableRows:
    beats, _ = context.load_beats()
    rng = np.random.default_rng(0)
    signal = beats[beats != 0]  # concatenated without the padding

    def split_signal(lengths: list[int]) -> list[np.ndarray]:
        return np.split(signal[: sum(lengths)], np.cumsum(lengths)[:-1])

    names = tsclf.extract_features(beats[:1]).columns
    random_settings = tsclf.from_columns(rng.choice(names, 50, replace=False))["value"]
    cases = {
        "4,000 beats of 205 samples": (beats[:4000], None),
        "500 series of 1,000": (split_signal([1000] * 500), None),
        "40 series of 5,000": (split_signal([5000] * 40), None),
        "600 series of 20 to 3,000": (
            split_signal(np.geomspace(20, 3000, 600).astype(int).tolist()),
            None,
        ),
        "20,000 series of 30": (split_signal([30] * 20_000), None),
        "4,000 beats, Efficient": (beats[:4000], tsclf.EfficientFCParameters()),
        "40,000 beats, Minimal": (beats[:40_000], tsclf.MinimalFCParameters()),
        "10,000 beats, 50 random columns": (beats[:10_000], random_settings),
        "300 beats of 12 channels": (beats[:3600].reshape(300, 12, -1), None),
        "10 beats": (beats[:10], None),
    }
    for title, (series, settings) in cases.items():
        arguments = (to_long_frame(series), settings, None, "id", "time")
        reference_seconds = measure_min_seconds(partial(tsfresh_rs.extract_features, *arguments), 2)
        from_frame = measure_min_seconds(partial(tsclf.extract_features, *arguments), 4)
        from_arrays = measure_min_seconds(partial(tsclf.extract_features, series, settings), 4)
        yield _format_row(
            title, reference_seconds, from_frame, f"{reference_seconds / from_arrays:.1f}"
        )

    path, out = context.scratch_directory / "long.csv", context.scratch_directory / "features"
    to_long_frame(beats[:40_000]).to_csv(path, index=False)
    reference_seconds, _ = run_measured(
        [sys.executable, "-c", REFERENCE_SCRIPT, path, context.scratch_directory / "peer"]
    )
    times = []
    for _ in range(2):
        times.append(run_measured([*TSCLF, "extract", path, "--out", out])[0])
        shutil.rmtree(out)
    yield _format_row(
        "`tsclf extract`: 40,000 beats, long CSV to Parquet", reference_seconds, min(times), ""
    )


def _format_row(
    title: str, reference_seconds: float, seconds: float, from_arrays: str
) -> dict[str, object]:
    return {
        "Work": title,
        "tsfresh-rs": f"{reference_seconds:.3g} s",
        "tsclf": f"{seconds:.3g} s",
        "Ratio": f"{reference_seconds / seconds:.1f}",
        "Ratio from arrays": from_arrays,
    }
