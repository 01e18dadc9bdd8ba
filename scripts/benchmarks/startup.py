"""Small jobs, whose time is dominated by start-up."""

import sys
from itertools import islice

import tsfresh

import tsclf
from scripts.benchmarks.common import (
    TSCLF,
    BenchmarkContext,
    TableRows,
    measure_min_seconds,
    run_measured,
    to_long_frame,
)


def measure(context: BenchmarkContext) -> TableRows:
    def time_process(*argv: object) -> float:
        return min(run_measured(argv)[0] for _ in range(5))

    path = tsclf.train(context.train_path, out=context.scratch_directory / "run").model
    model, beat = tsclf.load(path), context.load_beats()[0][:1]
    frame = to_long_frame(beat)
    tsfresh_options = {
        "column_id": "id",
        "column_sort": "time",
        "n_jobs": 0,
        "disable_progressbar": True,
    }
    yield _format_row(
        "`model.predict` on one beat",
        measure_min_seconds(lambda: model.predict(beat), 200),
        "tsfresh's extraction of it",
        measure_min_seconds(lambda: tsfresh.extract_features(frame, **tsfresh_options), 10),
    )
    small_file, out = context.scratch_directory / "few.csv", context.scratch_directory / "out.csv"
    with context.test_path.open() as lines:
        small_file.write_text("".join(islice(lines, 101)))
    for title, arguments, module in (
        ("`tsclf predict` on 100 beats", ["predict", path, small_file, "--out", out], "tsfresh"),
        ("`tsclf --help`", ["--help"], "pandas"),
    ):
        reference_seconds = time_process(sys.executable, "-c", f"import {module}")
        yield _format_row(
            title, time_process(*TSCLF, *arguments), f"`import {module}`", reference_seconds
        )
    empty_cache = {"NUMBA_CACHE_DIR": str(context.scratch_directory / "numba")}
    first, later = (
        run_measured([*TSCLF, "demo", "--out", context.scratch_directory / name], **empty_cache)[0]
        for name in ("first", "later")
    )
    yield _format_row("A later `tsclf demo`", later, "The first, which compiles", first)


def _format_row(
    title: str, seconds: float, reference: str, reference_seconds: float
) -> dict[str, object]:
    times = [f"{1000 * t:.3g} ms" if t < 1 else f"{t:.3g} s" for t in (seconds, reference_seconds)]
    ratio = f"{reference_seconds / seconds:.3g}"
    return {
        "Work": title,
        "Time": times[0],
        "Beside": reference,
        "Its time": times[1],
        "Ratio": ratio,
    }
