"""Extraction from a file of 100,000 beats on one worker and on two."""

import shutil

import numpy as np

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows, measure_min_seconds
from scripts.benchmarks.loopback import LoopbackCluster
from scripts.benchmarks.scale import save_repeated


def measure(context: BenchmarkContext) -> TableRows:
    path, out = context.scratch_directory / "beats.csv", context.scratch_directory / "out"
    save_repeated(*context.load_beats(), 100_000, path)

    def time_extraction(options: dict[str, object]) -> float:
        shutil.rmtree(out, ignore_errors=True)
        return measure_min_seconds(lambda: tsclf.extract(path, out=out, **options), 1)

    def measure_row(title: str, *cases: dict[str, object]) -> dict[str, object]:
        one, two = np.min([list(map(time_extraction, cases)) for _ in range(4)], axis=0)
        times = {"One": f"{one:.2f} s", "Two": f"{two:.2f} s"}
        return {"Workers": title, **times, "Ratio": f"{one / two:.2f}"}

    yield measure_row("Threads", {"jobs": 1}, {"jobs": 2})
    one, two = (
        LoopbackCluster(context.scratch_directory / f"cluster{count}", count) for count in (1, 2)
    )
    with one, two:
        yield measure_row(
            "`dask worker` processes", {"scheduler": one.client}, {"scheduler": two.client}
        )
