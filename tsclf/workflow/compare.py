"""The `compare` command."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError
from tsclf.core.files import Location
from tsclf.metrics.bounds import find_clusters
from tsclf.metrics.comparison import Comparison, compare_outcomes, find_metric
from tsclf.metrics.labels import format_labels
from tsclf.metrics.rates import CONFIDENCE_LEVEL
from tsclf.report.build import METRICS_FILE, PREDICTIONS_FILE
from tsclf.report.text import format_heading, format_value
from tsclf.tasks.reporting import load_reporter
from tsclf.workflow.runs import HELD_OUT, read_run

_KEY_COLUMNS = ("id", "end", "record", "sample")
"""These identify a series. A window takes its label from its end, so its start may differ."""
_TABLE_COLUMNS = ["metric", "run", "score", "difference", "low", "high", "verdict"]


@dataclass(frozen=True, eq=False, repr=False)
class RunComparison:
    """The scores of several runs, each compared with the first.

    `table` has one row per metric and run, with its `score`. All runs but the first also have the
    `difference` from the first, its interval from `low` to `high`, and a `verdict`.
    """

    table: pd.DataFrame
    series: int
    notes: Sequence[str]

    def summary(self) -> str:
        """Return the table as text."""
        cells = [["", "Run", "Score", "Difference", f"{CONFIDENCE_LEVEL:.0%} interval", ""]]
        for row in self.table.to_dict("records"):
            is_first = not row["verdict"]
            difference, low, high = (
                format_value(row[k], "+.3g") for k in ("difference", "low", "high")
            )
            interval = "" if pd.isna(row["low"]) else f"{low} to {high}"
            heading, difference = (
                (format_heading(row["metric"]), "") if is_first else ("", difference)
            )
            score = format_value(row["score"])
            cells.append([heading, row["run"], score, difference, interval, row["verdict"]])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
        return "\n".join([f"On the same {self.series:,} series:", "", *lines, *self.notes])

    def __repr__(self) -> str:
        return self.summary()


def compare(*runs: Location, metric: str | None = None) -> RunComparison:
    """Score runs side by side, with an interval on the difference of each from the first.

    The interval comes from a paired bootstrap over the series that all the runs scored. Series of
    one group or recording are resampled together.

    Parameters
    ----------
    *runs : path or Run
        Two or more directories that `train`, `evaluate` or `tune_thresholds` wrote.
    metric : str, optional
        One score to compare, such as "macro_f1" or "rmse". By default,
        the main scores of the task.

    Returns
    -------
    RunComparison
        It has the frame `table`, the count `series` and `summary()`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(60) % 2
    >>> data = pd.DataFrame(np.random.default_rng(0).normal(5 * y[:, None], 1, (60, 20)))
    >>> first = tsclf.train(data.assign(label=y), features="minimal", out="first")
    >>> second = tsclf.train(data.assign(label=y), features="samples", out="second")
    >>> tsclf.compare(first, second, metric="accuracy").table["verdict"].tolist()
    ['', 'the same']
    """
    if len(runs) == 1 and isinstance(runs[0], list | tuple):
        runs = tuple(runs[0])
    if len(runs) < 2:
        raise InputError(f"compare needs at least 2 runs; got {len(runs)}.")
    run_names = [os.fspath(run) for run in runs]
    tasks, full_tables = zip(*map(_read_predictions, runs), strict=True)
    if len(set(tasks)) > 1:
        details = ", ".join(f"{run} is {task}" for run, task in zip(run_names, tasks, strict=True))
        raise InputError(f"All runs must be of one task, but {details}.")
    reporter, tables = load_reporter(tasks[0]), _align_tables(full_tables, run_names)
    baseline, *others = reporter.parse_outcomes(tables)
    clusters = _find_coarsest_clusters(tables)

    rows = []
    for name in reporter.default_metrics if metric is None else [metric]:
        definition = find_metric(name, reporter.metrics)
        results = [compare_outcomes(baseline, other, definition, clusters) for other in others]
        rows.append([definition.name, run_names[0], results[0].before, *[np.nan] * 3, ""])
        for run, result in zip(run_names[1:], results, strict=True):
            # Adding 0.0 turns -0.0 into 0.0.
            low, high = np.sort(np.array(result.interval or [np.nan] * 2) * definition.sign + 0.0)
            difference, verdict = result.after - result.before, _get_verdict(result)
            rows.append([definition.name, run, result.after, difference, low, high, verdict])
    notes = []
    if (max_count := max(map(len, full_tables))) > len(tables[0]):
        notes = ["", f"A run scored {max_count:,} series. Those that another lacks are left out."]
    return RunComparison(pd.DataFrame(rows, columns=_TABLE_COLUMNS), len(tables[0]), notes)


def _get_verdict(result: Comparison) -> str:
    if result.interval is None:
        return "too few series or groups to tell"
    low, high = result.interval
    if low == high == 0:
        return "the same"
    return "better" if low > 0 else "worse" if high < 0 else "no clear difference"


def _read_predictions(run: Location) -> tuple[str, pd.DataFrame]:
    """Return the task of `run`, and its labels and predictions with one row per series."""
    directory = Path(run).expanduser()
    if (directory / PREDICTIONS_FILE).is_file():
        try:
            task = json.loads((directory / METRICS_FILE).read_bytes())["task"]
            return task, pd.read_parquet(directory / PREDICTIONS_FILE)
        except (OSError, ValueError, KeyError) as error:
            message = f"Cannot read the scores in {directory}: {error}. Train or evaluate again."
            raise InputError(message) from None
    if not (directory / HELD_OUT).is_file():
        raise InputError(
            f"{os.fspath(run)} holds no scores. Give a directory that train or evaluate wrote, "
            "or the NAME-report directory next to a tuned model."
        )
    # A run of format 1 stores only its held-out predictions.
    held_out, table = read_run(run).held_out, pd.read_parquet(directory / HELD_OUT)
    table = table.assign(**{name: format_labels(table[name]) for name in ("label", "prediction")})
    clusters = find_clusters(held_out.series)
    return held_out.task, table if clusters is None else table.assign(unit=clusters)


def _align_tables(tables: Sequence[pd.DataFrame], run_names: Sequence[str]) -> list[pd.DataFrame]:
    """Reduce all `tables` to the series that they share, in the same order."""
    key_columns = [name for name in _KEY_COLUMNS if all(name in table for table in tables)]
    indexed = []
    for table in tables:
        keys = table[key_columns].astype(str)
        keys["occurrence"] = keys.groupby(key_columns).cumcount()
        indexed.append(table.set_index(pd.MultiIndex.from_frame(keys)))
    shared_keys = indexed[0].index
    for table in indexed[1:]:
        shared_keys = shared_keys[shared_keys.isin(table.index)]
    aligned = [table.loc[shared_keys].reset_index(drop=True) for table in indexed]
    expected_labels = aligned[0]["label"].astype(object)
    for name, table in zip(run_names[1:], aligned[1:], strict=True):
        if shared_keys.empty or not table["label"].astype(object).equals(expected_labels):
            raise InputError(
                f"{run_names[0]} and {name} were not scored on the same series. Score each model "
                "on the same data with `tsclf evaluate`, and compare those directories."
            )
    return aligned


def _find_coarsest_clusters(tables: Sequence[pd.DataFrame]) -> np.ndarray | None:
    """A run that was trained without `group` has finer units than one that was trained with it."""
    candidates = [table["unit"].to_numpy() for table in tables if "unit" in table]
    return min(candidates, key=lambda units: len(np.unique(units)), default=None)
