"""Reading and grouping 200 MB of text, against pyarrow's parse of the same numbers."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import tsclf
from scripts.benchmarks.common import (
    BenchmarkContext,
    TableRows,
    measure_min_seconds,
    to_long_frame,
)

FILE_BYTES = 200e6


def _to_packed_frame(beats: np.ndarray) -> pd.DataFrame:
    cells = [",".join(map(repr, beat)) for beat in beats.tolist()]
    return pd.DataFrame({"id": range(len(beats)), "signal": cells})


def _parse_packed(path: Path) -> None:
    pc.list_flatten(pc.split_pattern(csv.read_csv(path)["signal"], ",")).cast(pa.float64())


LAYOUTS = {
    "Packed": _to_packed_frame,
    "Wide": lambda beats: pd.DataFrame(beats).add_prefix("x_"),
    "Long": to_long_frame,
    "Long, ids interleaved": lambda beats: to_long_frame(beats).sort_values("time", kind="stable"),
    "Long, rows shuffled": lambda beats: to_long_frame(beats).sample(frac=1, random_state=0),
}


def measure(context: BenchmarkContext) -> TableRows:
    beats, _ = context.load_beats()
    path = context.scratch_directory / "data.csv"
    for title, to_frame in LAYOUTS.items():

        def save(count: int, to_frame=to_frame) -> None:
            rows = np.resize(beats, (count, beats.shape[1]))
            csv.write_csv(pa.Table.from_pandas(to_frame(rows), preserve_index=False), path)

        save(5000)
        count = int(5000 * FILE_BYTES / path.stat().st_size)
        save(count // 10)
        small_seconds = measure_min_seconds(partial(tsclf.read, path))
        save(count)
        pyarrow_seconds = measure_min_seconds(
            partial(_parse_packed if title == "Packed" else csv.read_csv, path)
        )
        seconds = measure_min_seconds(partial(tsclf.read, path))
        yield {
            "Layout": title,
            "pyarrow": f"{pyarrow_seconds:.2f} s",
            "tsclf": f"{seconds:.2f} s",
            "Times as long": f"{seconds / pyarrow_seconds:.1f}",
            "Over a tenth of the rows": f"{seconds / small_seconds:.1f}",
        }
