"""The baseline pipeline: tsfresh-rs, tsfresh's selection and LightGBM.

python scripts/benchmarks/baseline_pipeline.py train.csv test.csv predictions.csv
"""

import os
import sys
import time

import lightgbm
import numpy as np
import pandas as pd
import tsfresh
import tsfresh_rs
from tsfresh.utilities.dataframe_functions import impute

PARAMETERS = {
    "n_estimators": 200,
    "max_depth": 6,
    "num_leaves": 40,
    "colsample_bytree": 0.7,
    "reg_lambda": 8,
    "n_jobs": os.cpu_count(),
    "verbosity": -1,
}


def extract_features(beats: pd.DataFrame) -> pd.DataFrame:
    samples = np.array([cell.split(",") for cell in beats["heartbeat_signals"]], dtype=float)
    ids = np.repeat(np.arange(len(samples)), samples.shape[1])
    long = pd.DataFrame({"id": ids, "beat": samples.ravel()})
    return impute(tsfresh_rs.extract_features(long, column_id="id"))


def main(train_path: str, test_path: str, out: str) -> None:
    timestamps = [time.perf_counter()]
    train, test = pd.read_csv(train_path), pd.read_csv(test_path)
    labels = train["label"].astype(int)
    features, test_features = extract_features(train), extract_features(test)
    timestamps.append(time.perf_counter())
    selected = tsfresh.select_features(
        features, labels, ml_task="classification", n_jobs=os.cpu_count()
    )
    timestamps.append(time.perf_counter())
    model = lightgbm.LGBMClassifier(**PARAMETERS).fit(selected.to_numpy(), labels)
    predictions = model.predict(test_features[selected.columns].to_numpy())
    pd.DataFrame({"id": test["id"], "prediction": predictions}).to_csv(out, index=False)
    timestamps.append(time.perf_counter())
    report = "Extraction {:.0f} s, selection {:.0f} s, LightGBM {:.0f} s"
    print(report.format(*np.diff(timestamps)), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
