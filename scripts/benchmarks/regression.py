"""Numeric targets: turbofans, dengue cases, the coverage of intervals, and shuffled targets."""

import numpy as np
import pandas as pd

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows

WINDOW, LIFE_CAP = 30, 125
DENGUE_WINDOW = 16
REPEAT_COUNT = 40


def measure(context: BenchmarkContext) -> TableRows:
    for benchmark in (
        measure_turbofans,
        measure_dengue,
        measure_coverage,
        measure_shuffled_targets,
    ):
        for name, score, reference in benchmark(context):
            yield {"Work": name, "tsclf": f"{score:.3f}", "Beside": reference}


def measure_turbofans(context: BenchmarkContext):
    directory, columns = (
        context.data_directory / "cmapss",
        ["id", "cycle", *(f"s{i}" for i in range(24))],
    )
    train, test = (
        pd.read_csv(directory / f"{split}_FD001.txt", sep=r"\s+", names=columns)
        for split in ("train", "test")
    )
    life = train.groupby("id")["cycle"].transform("max") - train["cycle"]
    options = {"id": "id", "time": "cycle", "window": WINDOW, "step": 1}
    windows = tsclf.read(
        train.assign(label=life.clip(upper=LIFE_CAP)), task="regression", **options
    )
    model = tsclf.SignalRegressor().fit(windows)
    predictions = model.predict_frame(
        tsclf.read(test.groupby("id").tail(WINDOW), **options), interval=0.9
    )
    truth = np.loadtxt(directory / "RUL_FD001.txt").clip(max=LIFE_CAP)
    held_out_errors = (
        model.record_.held_out_predictions - windows.labels[model.record_.held_out_rows]
    )
    constant = f"{_compute_rmse(truth - windows.labels.mean()):.1f} for the training mean"
    yield "Turbofans, RMSE across training engines", _compute_rmse(held_out_errors), ""
    yield (
        "Turbofans, RMSE on the last windows",
        _compute_rmse(predictions["prediction"] - truth),
        constant,
    )
    yield "Turbofans, coverage of 90% intervals", _compute_coverage(predictions, truth), ""


def measure_dengue(context: BenchmarkContext):
    """The last quarter of each city is predicted from the rest."""
    weather, cases = (
        pd.read_csv(context.data_directory / f"dengue/dengue_{kind}_train.csv")
        for kind in ("features", "labels")
    )
    weeks = weather.merge(cases).drop(columns="year")
    is_late = weeks.groupby("city").cumcount() >= 0.75 * weeks.groupby("city")["city"].transform(
        len
    )
    medians = weeks[~is_late].groupby(["city", "weekofyear"])["total_cases"].median()
    late = weeks[is_late].join(medians.rename("median"), on=["city", "weekofyear"])
    baseline = (late["median"] - late["total_cases"]).abs().mean()
    options = {
        "id": "city",
        "time": "week_start_date",
        "label": "total_cases",
        "task": "regression",
    }
    windows = tsclf.read(weeks, window=DENGUE_WINDOW, step=1, **options)
    first_late = pd.to_datetime(late.groupby("city")["week_start_date"].min())
    is_new = windows.keys["end"].to_numpy() >= first_late[windows.ids].to_numpy()
    for loss in ("squared_error", "absolute_error"):
        model = tsclf.SignalRegressor(loss=loss).fit(windows[~is_new])
        error = np.abs(model.predict(windows[is_new]) - windows.labels[is_new]).mean()
        yield f"Dengue, MAE, `{loss}`", error, f"{baseline:.1f} for the median of city and week"


def measure_coverage(context: BenchmarkContext):
    """Each group has an offset that its signals do not show, like a patient."""
    for count in (5, 12, 40):
        coverages = []
        for seed in range(REPEAT_COUNT):
            rng = np.random.default_rng(seed)
            (X, y, groups), (new, truth, _) = (
                _simulate_groups(count, 15, rng),
                _simulate_groups(200, 2, rng),
            )
            model = tsclf.SignalRegressor(features="summaries", members=["linear"])
            coverages.append(
                _compute_coverage(model.fit(X, y, groups).predict_frame(new, interval=0.9), truth)
            )
        name = f"Coverage of 90% intervals on new groups, from {count} groups"
        yield name, np.mean(coverages), f"the mean of {REPEAT_COUNT} samples"


def measure_shuffled_targets(context: BenchmarkContext):
    rng = np.random.default_rng(0)
    (X, y, _), (new, truth, _) = _simulate_groups(100, 3, rng), _simulate_groups(500, 2, rng)
    model = tsclf.SignalRegressor().fit(X, rng.permutation(y))
    yield "R² after training on shuffled targets", model.score(new, rng.permutation(truth)), ""


def _simulate_groups(count: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    groups = np.arange(count).repeat(size)
    slopes = rng.normal(size=len(groups))
    X = rng.normal(slopes[:, None] * np.linspace(-1, 1, 30), 0.5)
    return X, rng.normal(2 * slopes + rng.normal(size=count)[groups], 0.5), groups


def _compute_rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _compute_coverage(predictions: pd.DataFrame, truth: np.ndarray) -> float:
    return float(np.mean((predictions["lower"] <= truth) & (truth <= predictions["upper"])))
