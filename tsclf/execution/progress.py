"""A progress bar on standard error, with the rate and the remaining time."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def iter_with_progress[Result](
    results: Iterator[Result],
    stage: str,
    weights: Sequence[float],
    count: Callable[[Result], int] | None,
) -> Generator[Result]:
    """Yield `results`. `count` returns a result's series count; without it, count batches."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=600,
    )
    task = bar.add_task(stage, total=sum(weights), rate="")
    start, completed = time.perf_counter(), 0
    with bar:
        bar.console.show_cursor()  # Ctrl-C can end a worker thread before it restores the cursor.
        for result, weight in zip(results, weights, strict=True):
            completed += count(result) if count else 1
            rate = completed / (time.perf_counter() - start)
            unit = "series" if count else "batches"
            bar.update(task, advance=weight, rate=f"{rate:,.{int(rate < 100)}f} {unit}/s")
            yield result
