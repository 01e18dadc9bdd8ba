"""Phone sensors of unseen people: windows, episodes and other rates."""

import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import resample_poly

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows

FOLDS, RATE = 5, 50
READ_OPTIONS = {
    "path_pattern": "{kind}_exp{id:d}_user{group}.txt",
    "columns": "x,y,z",
    "rate": RATE,
    "window": "2.56s",
    "step": "1.28s",
    "label_columns": "id,_,label,start,end",
}


def measure(context: BenchmarkContext) -> TableRows:
    directory = context.data_directory / "hapt"
    spans = pd.read_csv(
        directory / "labels.txt", sep=" ", names=["id", "_", "label", "start", "end"]
    )
    signals = tsclf.read(directory, labels=directory / "labels.txt", **READ_OPTIONS)
    people, predictions = np.unique(signals.groups), defaultdict(list)
    for fold in range(FOLDS):
        test_people = people[fold::FOLDS]
        model = tsclf.SignalClassifier().fit(signals[~np.isin(signals.groups, test_people)])
        files = [path for person in test_people for path in directory.glob(f"*_user{person}.txt")]
        for rate in (RATE, 100, 40):
            windows = tsclf.predict(
                model, _write_resampled(files, rate, context.scratch_directory / "new"), rate=rate
            )
            predictions[f"Windows at {rate} Hz"].append(
                windows.assign(end=windows["end"] * RATE // rate)
            )
        predictions["Episodes at 50 Hz"].append(tsclf.predict(model, files, episodes=True))

    for name, frames in predictions.items():
        predicted = pd.concat(frames, ignore_index=True)
        windows = (
            predicted if "Windows" in name else pd.concat(predictions[f"Windows at {RATE} Hz"])
        )
        labelled = windows[["id", "end"]].merge(spans, on="id", suffixes=("", "_of_span"))
        labelled = labelled.query("start <= end <= end_of_span").sort_values("end")
        matched = pd.merge_asof(
            labelled, predicted.sort_values("end"), on="end", by="id", direction="forward"
        )
        changes = predicted[["id", "prediction"]] != predicted[["id", "prediction"]].shift()
        yield {
            "Predictions": name,
            "Labelled windows right": f"{np.mean(matched['prediction'] == matched['label']):.1%}",
            "Runs for each true episode": f"{changes.any(axis=1).sum() / len(spans):.2f}",
        }


def _write_resampled(files: list[Path], rate: int, directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for path in files:
        samples = resample_poly(np.loadtxt(path), rate, RATE, padtype="line")
        np.savetxt(directory / path.name, samples, "%.6f")
    return directory
