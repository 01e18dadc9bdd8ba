"""Rhythms: training on the 2017 challenge's strips, and fibrillation along MIT-BIH's records."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from sklearn.metrics import f1_score

import tsclf
from scripts.benchmarks.common import TSCLF, BenchmarkContext, TableRows, run_measured

_LENGTHS = {"under 30 s": (0, 30), "of 30 s to 2 min": (30, 120), "over 2 min": (120, np.inf)}


def measure(context: BenchmarkContext) -> TableRows:
    assert context.data_directory is not None
    shutil.unpack_archive(
        context.data_directory / "cinc2017.tar.xz", context.scratch_directory / "strips"
    )
    labels, run = (
        next((context.scratch_directory / "strips").rglob("REFERENCE.csv")),
        context.scratch_directory / "run",
    )
    seconds, peak = run_measured([*TSCLF, "train", labels.parent, "--labels", labels, "--out", run])
    yield _format_row("Training, in seconds", f"{seconds:.0f}")
    yield _format_row("Its peak memory, in MB", f"{peak / 1e6:.0f}")
    yield from score_challenge(run)
    yield from score_fibrillation(run / "model.tsclf", context.data_directory / "mitdb")


def score_challenge(run: Path) -> TableRows:
    held_out = pd.read_parquet(run / "held_out.parquet")
    predicted = held_out.filter(like="proba_").idxmax(axis=1).str.removeprefix("proba_")
    scores = f1_score(held_out["label"], predicted, labels=[*"NAO~"], average=None)
    for name, score in zip("NAO~", scores, strict=True):
        yield _format_row(f"F1 of {name}, by five-fold validation", f"{score:.3f}")
    yield _format_row("The challenge's score, the mean of N, A and O", f"{scores[:3].mean():.3f}")


def score_fibrillation(model: Path, records: Path) -> TableRows:
    """Each second of each record counts once."""
    episodes = tsclf.predict(model, records, window="30s", episodes=True)
    seconds = pd.concat(
        _annotate_seconds(records, str(name), record_episodes)
        for name, record_episodes in episodes.groupby("id")
    )
    marked = seconds[seconds.groupby("record")["true"].transform("any")]
    count = marked["record"].nunique()
    yield _format_row(
        "Sensitivity to fibrillation", f"{seconds['found'][seconds['true']].mean():.1%}"
    )
    for title, (low, high) in _LENGTHS.items():
        subset = seconds[seconds["true"] & seconds["length"].between(low, high, "left")]
        yield _format_row(f"The same in episodes {title}", f"{subset['found'].mean():.1%}")
    for title, subset in ((f"the {count} records that have it", marked), ("all records", seconds)):
        yield _format_row(f"Precision in {title}", f"{subset['true'][subset['found']].mean():.1%}")


def _annotate_seconds(records: Path, name: str, episodes: pd.DataFrame) -> pd.DataFrame:
    annotations = wfdb.read_annotations(records / name, annotator="atr")
    rhythms = pd.Series(annotations.aux_note, annotations.sample / annotations.fs).str.strip("\0")
    rhythms = rhythms[rhythms.str.startswith("(")]
    end = episodes["end"].max()
    times = np.arange(0.5, end)
    current = (rhythms.index.searchsorted(times) - 1).clip(0)
    predicted = episodes["prediction"].to_numpy()[episodes["start"].searchsorted(times) - 1]
    columns = {
        "record": name,
        "true": rhythms.to_numpy()[current] == "(AFIB",
        "length": np.diff(rhythms.index, append=end)[current],
        "found": predicted == "A",
    }
    return pd.DataFrame(columns)


def _format_row(name: str, value: str) -> dict[str, object]:
    return {"Figure": name, "Value": value}
