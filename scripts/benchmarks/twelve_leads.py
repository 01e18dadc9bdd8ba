"""Train on some folds of PTB-XL (Wagner et al. 2020), and score the diagnoses of another fold.

python -m scripts.benchmarks.twelve_leads PTBXL_DIRECTORY
"""

import argparse
import ast
import json
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import tsclf
from scripts.benchmarks.common import TSCLF, describe_hardware, format_markdown_table, run_measured

_LABEL_COLUMNS = {"superclasses": "diagnostic_class", "statements": "statement"}


def load_labels(directory: Path, level: str, rate: int) -> pd.DataFrame:
    """Return the records that have a diagnostic statement, with their labels at `level`."""
    records = pd.read_csv(directory / "ptbxl_database.csv")
    statements = pd.read_csv(directory / "scp_statements.csv", index_col=0)
    statements = statements[statements["diagnostic"] == 1].rename_axis("statement")
    label_by_code = statements.assign(statement=statements.index)[_LABEL_COLUMNS[level]].to_dict()
    label_sets = [
        {label_by_code[code] for code in ast.literal_eval(codes) if code in label_by_code}
        for codes in records["scp_codes"]
    ]
    paths = [directory / f"{n}.hea" for n in records[f"filename_{'lr' if rate == 100 else 'hr'}"]]
    columns = {
        "id": [path.stem for path in paths],
        "patient": records["patient_id"].astype(int),
        "label": [";".join(sorted(labels)) for labels in label_sets],
        "fold": records["strat_fold"],
        "path": paths,
    }
    return pd.DataFrame(columns).query("label != ''")


def measure_level(level: str, args: argparse.Namespace, scratch: Path) -> dict[str, object]:
    records = load_labels(args.directory, level, args.rate)
    training = records[records["fold"].isin(args.training_folds)]
    labels, run = scratch / "labels.csv", scratch / "run"
    training[["id", "patient", "label"]].to_csv(labels, index=False)
    command = ["train", args.directory / f"records{args.rate}", "--labels", labels, "--out", run]
    seconds, peak = run_measured([*TSCLF, *command, "--task", "multilabel"])

    test = records[records["fold"] == args.test_fold].set_index("id")
    predictions = tsclf.predict(run / "model.tsclf", list(test["path"])).set_index("id")
    held_out = json.loads((run / "metrics.json").read_text())["roc_auc"]
    truth = test["label"].str.get_dummies(";").add_prefix("proba_")
    # A label that is absent from the training folds gets a constant score.
    scores = predictions.reindex(index=truth.index, columns=truth.columns, fill_value=0)
    return {
        "Labels": f"{truth.shape[1]} {level}",
        "Training records": f"{len(training):,}",
        "Macro ROC AUC, cross-validated": f"{held_out:.4f}",
        "On the test fold": f"{roc_auc_score(truth, scores):.4f}",
        "Training seconds": f"{seconds:.0f}",
        "Peak MB of one process": f"{peak / 1e6:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory with ptbxl_database.csv")
    parser.add_argument("--training-folds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--test-fold", type=int, default=9)
    parser.add_argument("--rate", type=int, choices=[100, 500], default=100)
    parser.add_argument("--levels", nargs="+", choices=_LABEL_COLUMNS, default=_LABEL_COLUMNS)
    args = parser.parse_args()
    rows = []
    for level in args.levels:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure_level(level, args, Path(scratch)))
    print(f"{describe_hardware()}\n\n{format_markdown_table(rows)}")


if __name__ == "__main__":
    main()
