"""Checks whether the targets of a tuned decision rule hold on the scored series."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from tsclf.metrics.bounds import Mask
from tsclf.metrics.rates import CONFIDENCE_LEVEL, compute_rate_with_interval
from tsclf.report.blocks import Finding, Section, Table, Tile
from tsclf.report.text import format_interval, format_percent
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import Target
from tsclf.tasks.categorical.scores import count_target_trials

_HELD, _INCONCLUSIVE, _MISSED = "held", "missed, within sampling error", "missed"
_NOT_TESTED, _NOT_VERIFIED = "not tested", "not verified, as the data overlaps training"


def check_targets(
    outcomes: ClassificationOutcomes,
    targets: Iterable[Target],
    is_accepted: Mask,
    has_overlap: bool,
) -> pd.DataFrame:
    """Return one row per target. Overlap with the training data can only refute one."""
    rows = []
    for target in targets:
        tally = count_target_trials(outcomes, target, is_accepted)
        rate, low, high = compute_rate_with_interval(tally)
        if not tally.trials:
            verdict = _NOT_TESTED
        elif rate >= target.value:
            verdict = _NOT_VERIFIED if has_overlap else _HELD
        else:
            verdict = _MISSED if high < target.value else _INCONCLUSIVE
        rows.append(
            {
                "class": "" if target.position < 0 else outcomes.classes[target.position],
                "measure": target.measure,
                "target": target.value,
                "reached": rate,
                "reached_low": low,
                "reached_high": high,
                "series": int(tally.trials),
                "verdict": verdict,
            }
        )
    return pd.DataFrame(rows)


def build_target_tiles(verdicts: pd.DataFrame) -> list[Tile]:
    return [
        Tile(
            row["measure"].capitalize() + describe_target(row).removeprefix(row["measure"]),
            format_percent(row["reached"]),
            [f"target {format_percent(row['target'])}: {row['verdict']}"],
        )
        for row in verdicts.to_dict("records")
    ]


def report_missed_targets(verdicts: pd.DataFrame) -> Iterator[Finding]:
    for row in verdicts.to_dict("records"):
        bounds = format_interval(row["reached_low"], row["reached_high"], ".1%")
        interval = (
            f"{CONFIDENCE_LEVEL:.0%} interval {bounds}" if bounds else "no confidence interval"
        )
        text = (
            f"The {describe_target(row)} is {format_percent(row['reached'])} on {row['series']:,} "
            f"series ({interval}), and its target was {format_percent(row['target'])}."
        )
        if row["verdict"] == _MISSED:
            cause = (
                "Either these series differ from those that tuned the rule, or the guarantee "
                "failed, as its confidence allows."
            )
            yield Finding("target_missed", "A target was missed", f"{text} {cause}")
        elif row["verdict"] == _INCONCLUSIVE:
            title = "A target was missed, within sampling error"
            yield Finding("target_unclear", title, f"{text} More data would tell.")


def build_target_section(verdicts: pd.DataFrame) -> Section | None:
    caption = (
        "The model was tuned for these targets. A miss is within sampling error unless the "
        f"{CONFIDENCE_LEVEL:.0%} interval lies below the target."
    )
    formats = {"target": ".1%", "reached": ".1%"}
    table = Table("targets", "Did they hold?", verdicts, caption, formats)
    return Section("targets", "Targets", [table]) if len(verdicts) else None


def describe_target(row: Mapping[Any, Any]) -> str:
    return f"{row['measure']} of {row['class'] or 'the accepted series'}"
