"""The search for LightGBM settings: a coordinate search over groups of parameters."""

import logging
import time
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import open_atomic
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.learners.lightgbm.learner import LightGBMLearner
from tsclf.metrics.comparison import Comparison, compare_outcomes
from tsclf.pipeline.ensemble import Ensemble
from tsclf.pipeline.problem import create_problem
from tsclf.pipeline.stacking import fit_stack
from tsclf.pipeline.training import TrainingSetup, cross_fit_learners
from tsclf.store import Dataset
from tsclf.validation.units import annotate_dependence

log = logging.getLogger(__name__)

_TEST_FRACTION = 0.2
_RATE_DIVISOR = 3
"""The last step divides the learning rate by this, and multiplies the rounds."""

Settings = dict[str, Any]


@dataclass(frozen=True)
class SearchResult:
    settings: Settings
    """The model's `lightgbm` table."""
    trials: int
    comparison: Comparison
    """With the initial settings, on rows outside the search."""
    split: str


def _build_search_spaces(rows: int, start: Settings) -> list[Settings]:
    """Return the ranges for tree shape, leaf size, sampling and regularization."""
    if start.get("data_sample_strategy") == "goss":
        row_sampling = dict.fromkeys(("top_rate", "other_rate"), FloatDistribution(0.05, 0.3))
    else:
        row_sampling = {"bagging_fraction": FloatDistribution(0.6, 1)}
    return [
        {
            "num_leaves": IntDistribution(4, int(np.clip(rows // 10, 8, 128)), log=True),
            "max_depth": IntDistribution(3, 14),
            "extra_trees": CategoricalDistribution([False, True]),
        },
        {"min_data_in_leaf": IntDistribution(1, int(np.clip(rows // 20, 2, 200)), log=True)},
        {"feature_fraction": FloatDistribution(0.02, 0.6, log=True), **row_sampling},
        {
            "lambda_l1": FloatDistribution(0.001, 3, log=True),
            "lambda_l2": FloatDistribution(0.001, 30, log=True),
        },
    ]


class TrialRunner:
    """Trains models that differ only in LightGBM's parameters, and shares all other steps.

    They are trained without `test_rows`, but with the defaults that all rows would get.
    """

    def __init__(
        self,
        data: Dataset,
        config: ModelConfig,
        executor: Executor,
        task: str,
        is_explicit: bool = False,
        rows: Indices | None = None,
    ) -> None:
        if "lightgbm" not in (config.members or ["lightgbm"]):
            option = format_option("members")
            raise InputError(f"The search is over LightGBM's settings. Add lightgbm to {option}.")
        holdout_config = config.model_copy(update={"folds": 1, "holdout": _TEST_FRACTION})
        series = annotate_dependence(data.series, data.map_batches)
        outer = create_problem(
            series, holdout_config, executor, task, is_explicit=is_explicit, rows=rows
        )
        [(search_rows, self.test_rows)] = outer.splits.pairs
        self.executor, self.outer_splits = executor, outer.splits
        self.problem = create_problem(
            series,
            config,
            executor,
            task,
            is_explicit=True,
            rows=search_rows,
            sizing_rows=outer.rows,
        )
        setup = TrainingSetup.prepare(data, self.problem, executor)
        self.learners, self.folds = setup.learners, setup.folds
        self._index = [learner.name for learner in self.learners].index("lightgbm")
        self.tuned_learner = cast(LightGBMLearner, self.learners[self._index])
        others = [learner for learner in self.learners if learner is not self.tuned_learner]
        self._other_fits = cross_fit_learners(others, self.folds, executor)

    def run(self, settings: Settings) -> tuple[Sized, Callable[[], Floats]]:
        """Return the validation outcomes, and a function that predicts `test_rows`."""
        task, fits = self.problem.task, list(self._other_fits)
        learner = replace(self.tuned_learner, user_parameters=settings)
        fits.insert(self._index, *cross_fit_learners([learner], self.folds, self.executor))
        weights, estimates = fit_stack(self.problem, self.learners, fits)

        def predict_test_rows() -> Floats:
            ensemble, columns = Ensemble.from_fits(task, fits, weights)
            blocks = self.folds.inputs.iter_batches(columns, self.test_rows)
            return task.decode_estimates(np.concatenate([*map(ensemble.predict_estimates, blocks)]))

        values = task.decode_estimates(estimates)
        return self.build_outcomes(self.problem.test_rows, values), predict_test_rows

    def build_outcomes(self, rows: Indices, values: Floats) -> Sized:
        series, task = self.problem.series.take(rows), self.problem.task
        return task.reporter.build_outcomes(
            Predictions(series, task.classes, values, task=task.name)
        )


class Search:
    """An Optuna study that is stored in `directory`, and resumes an earlier one there."""

    def __init__(self, runner: TrialRunner, metric: str, directory: Path) -> None:
        self.runner, self.directory = runner, directory
        self.metric = runner.problem.task.reporter.metrics[metric]
        self.initial_settings = dict(runner.problem.config.lightgbm)
        self.defaults = runner.tuned_learner.get_defaults(runner.folds) | self.initial_settings
        directory.mkdir(parents=True, exist_ok=True)
        with _suppress_optuna_logging():
            # Optuna's usual lock is a symbolic link, which Windows does not let everyone make.
            journal = str(directory / "study.log")
            storage = JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
            self.study = optuna.create_study(
                storage=storage, study_name=metric, load_if_exists=True
            )

    def run(self, trials: int | None, seconds: float | None) -> SearchResult:
        """Search until the study has `trials` trials, or this call has used `seconds`."""
        deadline = time.monotonic() + (seconds or np.inf)
        if self._get_completed_trials():
            log.info("Resuming after %d trials", len(self._get_search_trials()) - 1)
        else:
            self._run_trial("The starting settings", self.study.ask(), self.initial_settings)
        search_spaces = _build_search_spaces(self.runner.problem.size, self.defaults)
        while (number := len(self._get_search_trials())) <= (trials or np.inf):
            # Time is left for the slower last step, but one trial is always made.
            reserved_seconds = (1 + _RATE_DIVISOR) * self._find_best(
                self._get_search_trials()
            ).user_attrs["seconds"]
            if number > 1 and time.monotonic() + reserved_seconds > deadline:
                break
            seed = (self.runner.problem.config.random_state + number) % 2**31
            self.study.sampler = optuna.samplers.TPESampler(n_startup_trials=8, seed=seed)
            trial = self.study.ask(search_spaces[(number - 1) % len(search_spaces)])
            settings = self._find_best(self._get_search_trials()).user_attrs[
                "settings"
            ] | _round_settings(trial.params)
            self._run_trial(f"Trial {number}", trial, settings)
        self._run_final_trial(self._find_best(self._get_search_trials()).user_attrs["settings"])

        first, best = self._get_completed_trials()[0], self._find_best(self._get_completed_trials())
        clusters = self.runner.outer_splits.units
        comparison = compare_outcomes(
            self._load_test_outcomes(first),
            self._load_test_outcomes(best),
            self.metric,
            None if clusters is None else clusters[self.runner.test_rows],
        )
        trial_count = len(self._get_search_trials()) - 1
        return SearchResult(
            best.user_attrs["settings"],
            trial_count,
            comparison,
            self.runner.outer_splits.description,
        )

    def _run_final_trial(self, settings: Settings) -> None:
        final_settings = settings | _round_settings(
            {
                "learning_rate": self.defaults["learning_rate"] / _RATE_DIVISOR,
                "num_iterations": self.defaults["num_iterations"] * _RATE_DIVISOR,
                "early_stopping_round": self.defaults["early_stopping_round"] * _RATE_DIVISOR,
            }
        )
        if all(
            trial.user_attrs["settings"] != final_settings for trial in self._get_completed_trials()
        ):
            trial = self.study.ask()
            trial.set_user_attr("slowed", True)
            self._run_trial("A lower learning rate", trial, final_settings)

    def _run_trial(self, title: str, trial: optuna.Trial, settings: Settings) -> None:
        start_time = time.monotonic()
        outcomes, predict_test_rows = self.runner.run(settings)
        score = self.metric.evaluate(outcomes)
        loss = -self.metric.sign * score
        if all(loss < earlier.values[0] for earlier in self._get_completed_trials()):
            # Predicted now, so that the best trial needs no second fit. Only the last step reads
            # it.
            with open_atomic(self.directory / f"{trial.number}.npy") as file:
                np.save(file, predict_test_rows())
        trial.set_user_attr("settings", settings)
        trial.set_user_attr("seconds", time.monotonic() - start_time)
        with _suppress_optuna_logging():
            self.study.tell(trial, loss)
        log.info("%s: %s %.5g", title, self.metric.name, score)

    def _get_completed_trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def _get_search_trials(self) -> list[FrozenTrial]:
        return [trial for trial in self._get_completed_trials() if "slowed" not in trial.user_attrs]

    @staticmethod
    def _find_best(trials: list[FrozenTrial]) -> FrozenTrial:
        """Return the earliest trial with the lowest loss."""
        return min(trials, key=lambda trial: trial.values[0])

    def _load_test_outcomes(self, trial: FrozenTrial) -> Sized:
        predictions = np.load(self.directory / f"{trial.number}.npy")
        return self.runner.build_outcomes(self.runner.test_rows, predictions)


def _round_settings(settings: Settings) -> Settings:
    return {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in settings.items()}


@contextmanager
def _suppress_optuna_logging() -> Iterator[None]:
    """Suppress the messages that Optuna writes to the terminal."""
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
