"""The context of a command: its settings, its executor and its inputs."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tsclf.core.config import Config, ConfigLike, ModelConfig, resolve_config
from tsclf.core.errors import InputError, SkippedFilesWarning, format_option
from tsclf.core.files import Location, ResolvedPath
from tsclf.core.signals import Schema
from tsclf.core.task_registry import DEFAULT_TASK
from tsclf.execution import Executor
from tsclf.features import Plan
from tsclf.io import Source, open_source
from tsclf.store import StoredDataset, StoredTable, extract_to_store, prune_store
from tsclf.workflow.overview import log_series

if TYPE_CHECKING:
    from tsclf.estimators import SignalEstimator
    from tsclf.pipeline.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    config: Config
    executor: Executor
    _sources: list[Source] = field(default_factory=list)
    _datasets: list[StoredDataset] = field(default_factory=list)
    _tables: list[StoredTable] = field(default_factory=list)

    def open_source(
        self, data: Any, *, schema: Schema | None = None, need_labels: bool = False
    ) -> Source:
        """`schema` is that of a model, or of the training input."""
        model_task, requested_task = (schema or Schema()).task, self.config.data.task
        if model_task and requested_task and model_task != requested_task:
            raise InputError(
                f"{format_option('task', requested_task)} differs from the model's {model_task!r}."
            )
        log.info("Reading %s", describe_input(data))
        source = open_source(data, self.config.data, schema=schema, need_labels=need_labels)
        self._sources.append(source)
        return source

    def get_task_name(self, source: Source) -> str:
        return self.config.data.task or source.schema.task or DEFAULT_TASK

    def get_training_schema(self, source: Source) -> Schema:
        """Return the schema of `source`, with the task that the user named."""
        return replace(source.schema, task=self.config.data.task or source.schema.task)

    def create_estimator(self, source: Source) -> "SignalEstimator":
        """Create an unfitted estimator with the user's settings, for the task of `source`."""
        from tsclf.estimators import ESTIMATORS

        task, defaults = self.get_task_name(source), dict(ModelConfig())
        estimator = ESTIMATORS[task](n_jobs=self.config.run.jobs)
        for name, value in self.config.model.get_explicit_values().items():
            if hasattr(estimator, name):
                estimator.set_params(**{name: value})
            elif value != defaults[name]:
                raise InputError(f"{format_option(name, value)} does not apply to {task}.")
        return estimator

    def get_effective_config(self, source: Source) -> Config:
        """Return the config, completed by the defaults for the domain of `source`."""
        schema = self.get_training_schema(source)
        return replace(self.config, model=self.create_estimator(source).config_for(schema))

    def open_dataset(self, source: Source, out: Location) -> StoredDataset:
        """Open `source` for training. Its features go to the `store` setting, or under `out`."""
        dataset = StoredDataset(source, self._get_store_location(out), self.executor)
        log_series(dataset.series, dataset.notes, self.get_task_name(source))
        self._datasets.append(dataset)
        return dataset

    def extract_table(self, source: Source, plan: Plan, out: Location) -> StoredTable:
        """Extract the features of `plan`, to the same store."""
        table = extract_to_store(source, plan, self._get_store_location(out), self.executor)
        log_series(table.series, table.notes, self.get_task_name(source))
        self._tables.append(table)
        return table

    def open_unlabelled_dataset(self, data: Any, schema: Schema, out: Location) -> StoredDataset:
        """Open all series that `predict` finds in `data`, including those without a label."""
        source = open_source(data, self.config.data, schema=schema)
        self._datasets.append(StoredDataset(source, self._get_store_location(out), self.executor))
        return self._datasets[-1]

    def drop_stale_features(self, out: Location) -> None:
        """The store inside a run keeps only what this job used. A shared store keeps everything."""
        if self.config.run.store is None:
            tables = [table for dataset in self._datasets for table in dataset.tables]
            prune_store(self._get_store_location(out), [*tables, *self._tables])

    def list_inputs(self, *extra: Any) -> list[Any]:
        """Return all that the command reads, which no output may replace."""
        return [*extra, self.config.data.labels]

    def warn_of_skipped_files(self) -> None:
        causes = {name: cause for source in self._sources for name, cause in source.skipped.items()}
        if causes:
            messages = (
                cause if name in cause else f"{name}: {cause}" for name, cause in causes.items()
            )
            lines = "".join(f"\n  {line}" for line in messages)
            message = f"Skipped {len(causes):,} file(s) that could not be read:{lines}"
            warnings.warn(message, SkippedFilesWarning, stacklevel=5)

    def _get_store_location(self, out: Location) -> Location:
        return self.config.run.store or ResolvedPath.from_location(out) / "features"


@contextmanager
def open_job(config: ConfigLike, options: Mapping[str, Any]) -> Iterator[Job]:
    settings = resolve_config(config, options)
    with Executor(settings.run.jobs, settings.run.scheduler, processes=True) as executor:
        job = Job(settings, executor)
        try:
            yield job
        finally:
            job.warn_of_skipped_files()


def open_model(model: "SignalEstimator | Location") -> "Model":
    from tsclf.pipeline.model_file import read_model_file

    if isinstance(model, str | os.PathLike):
        return read_model_file(model, (), ()).model
    if not hasattr(model, "model_"):
        raise InputError(
            "model must be a model file, or a fitted SignalClassifier or SignalRegressor; got "
            f"{type(model).__name__}."
        )
    return model.model_


def describe_input(data: Any) -> str:
    """Return a short description of `data`, for messages and reports."""
    items = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return "the data in memory"
    # Only the last component: reports are shared, and a URL can hold a password.
    names = [os.fspath(item).rstrip("/").rpartition("/")[2].partition("?")[0] for item in items]
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def validate_no_model_settings(options: Mapping[str, Any], command: str, *extra: str) -> None:
    """Reject the options that a trained model would silently ignore."""
    for name in (*ModelConfig.model_fields, *extra):
        if (value := options.get(name)) is not None:
            raise InputError(
                f"{format_option(name, value)} has no effect on {command}. Leave it out."
            )
