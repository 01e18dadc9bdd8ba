"""The `tune` command."""

import json
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tsclf.core.config import ConfigLike
from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location, check_output, open_output
from tsclf.metrics.comparison import Comparison, find_metric
from tsclf.metrics.rates import CONFIDENCE_LEVEL
from tsclf.tasks.reporting import load_reporter
from tsclf.workflow.job import open_job
from tsclf.workflow.runs import get_companion_directory, lock_output_directory

_DEFAULT_TRIAL_COUNT = 20


@dataclass(frozen=True)
class TunedConfig:
    config: Path
    lightgbm: dict[str, Any]
    trials: int
    comparison: Comparison
    """The starting and the tuned settings, on series that the search did not see."""
    split: str

    def __fspath__(self) -> str:
        return str(self.config)

    def summary(self) -> str:
        result = self.comparison
        gain, verdict = (
            f"Gain: {result.gain:.3g}",
            "There are too few series or groups for a confidence interval.",
        )
        if result.interval:
            low, high = result.interval
            gain += f" ({CONFIDENCE_LEVEL:.0%} interval {low:.3g} to {high:.3g})"
            verdict = "The tuned settings are better." if low > 0 else "Chance can explain it."
        if result.gain <= 0:
            verdict = "The search found nothing better: you can keep the default."
        return (
            f"After {self.trials} trials, on {result.series:,} series that the search did not see "
            f"({self.split}):\n"
            f"{result.metric} is {result.before:.4g} by default and {result.after:.4g} tuned.\n"
            f"{gain}. {verdict}"
        )


def tune(
    data: Any,
    *,
    out: Location,
    metric: str | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    config: ConfigLike = None,
    **options: Any,
) -> TunedConfig:
    """Search for better LightGBM settings, and write them as a config for `train`.

    The features and the trials are stored next to `out`, so the same call resumes the search.

    Parameters
    ----------
    data : path, frame or array
        Labelled series, as for `train`. A fifth of them stays out of the search.
    out : path
        The config to write.
    metric : str, optional
        For classes "log_loss" (the default), "accuracy", "macro_f1", "balanced_accuracy" or
        "absolute_error_sum". For multilabel "log_loss" (the default), "roc_auc", "macro_f1",
        "micro_f1", "accuracy" or "hamming_loss". For a numeric target "rmse" (the default), "mae"
        or "r2".
    trials : int, optional
        Stop at this many trials in all. With no `seconds` either, the search stops at 20.
    seconds : float, optional
        Stop after about this long.
    config : path or mapping, optional
        The settings to start from.
    **options
        Any setting, as for `train`.

    Returns
    -------
    TunedConfig
        The `config` that was written, its `lightgbm` table, and a `comparison` with the starting
        settings on the series that stayed out of the search.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> labels = np.arange(100) % 2
    >>> samples = np.random.default_rng(0).normal(labels[:, None], size=(100, 8))
    >>> frame = pd.DataFrame({"signal": list(samples), "label": labels})
    >>> tuned = tsclf.tune(frame, out="tuned.toml", trials=1, features="minimal")
    >>> tuned.trials, tuned.comparison.series
    (1, 20)
    """
    for name, budget in (("trials", trials), ("seconds", seconds)):
        if budget is not None and not 0 < budget < float("inf"):
            raise InputError(f"{format_option(name, budget)} must be positive and finite.")
    if find_spec("optuna") is None:
        raise InputError("Tuning needs Optuna. Install it with: pip install '.[tune]'")
    from tsclf.pipeline.tuning import Search, TrialRunner

    with open_job(config, options) as job:
        check_output(out, "config", job.list_inputs(data, config))
        with lock_output_directory(
            get_companion_directory(out, "search"), "search", job.list_inputs(data)
        ) as directory:
            source = job.open_source(data, need_labels=True)
            settings, task = job.get_effective_config(source), job.get_task_name(source)
            reporter = load_reporter(task)
            metric = find_metric(metric or reporter.tuning_metric, reporter.metrics).name
            dataset, is_explicit = (
                job.open_dataset(source, directory),
                settings.data.task is not None,
            )
            rows = np.flatnonzero(get_domain(source.schema).find_trainable_series(dataset.series))
            runner = TrialRunner(dataset, settings.model, job.executor, task, is_explicit, rows)
            # Trials can be compared only on the same data, with the same other settings.
            identity = [version("tsclf"), source.compute_fingerprint(), settings.to_toml(), metric]
            study = directory / f"_study-{sha256(json.dumps(identity).encode()).hexdigest()[:16]}"
            max_trials = _DEFAULT_TRIAL_COUNT if trials is None and seconds is None else trials
            result = Search(runner, metric, study).run(max_trials, seconds)
            job.drop_stale_features(directory)
    tuned = TunedConfig(
        Path(out).expanduser(), result.settings, result.trials, result.comparison, result.split
    )
    model = settings.model.model_copy(update={"lightgbm": result.settings})
    comment = "".join(f"# {line}\n" for line in tuned.summary().splitlines())
    with open_output(out, "config") as file:
        file.write(f"{comment}\n{replace(settings, model=model).to_toml()}".encode())
    return tuned
