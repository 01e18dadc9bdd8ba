"""Directories of results. A manifest lists what tsclf wrote there, and nothing else is replaced."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from tsclf.core.config import Config, resolve_config
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.files import (
    Location,
    ResolvedPath,
    acquire_lock,
    create_scratch_directory,
    write_text,
)
from tsclf.core.files.outputs import (
    RUN_MANIFEST,
    TABLE_MANIFEST,
    check_writable,
    validate_not_inputs,
)
from tsclf.core.files.writing import remove_stale_temporary_files
from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.metrics.labels import format_labels
from tsclf.tasks.reporting import load_reporter
from tsclf.workflow.writers import validate_not_stdout

if TYPE_CHECKING:
    from tsclf.report import Report
    from tsclf.report.figure import Figure

FORMAT = 3
MODEL, HELD_OUT, CONFIG = "model.tsclf", "held_out.parquet", "config.toml"
REPORT, METRICS = "report.html", "metrics.json"
_OUTPUT_FILES = {
    "run": [MODEL, HELD_OUT, CONFIG, REPORT, METRICS],
    "report": [REPORT, METRICS],
    "search": [],
}
_METADATA_COLUMNS = ["group", "label", "unit", "digest"]
_LOCK = ".tsclf-lock"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The output files of a command. A notebook shows it as its report."""

    folder: Path
    model: Path | None
    """None where the model that was scored has no file."""
    _report: "Report"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def metrics(self) -> dict[str, Any]:
        return self._report.metrics

    @property
    def figures(self) -> Mapping[str, "Figure"]:
        return self._report.figures

    def summary(self) -> str:
        return self._report.summary()

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


@dataclass(frozen=True, eq=False)
class SavedRun:
    """A training run, read back."""

    model: Path
    held_out: Predictions
    data: str
    split: str


@contextmanager
def lock_output_directory(
    directory: Location, purpose: Literal["run", "report", "search"], inputs: Iterable[Any] = ()
) -> Iterator[Path]:
    """Lock an output directory for one command. Another command waits until this one ends.

    Before any work is done, it rejects a directory where the results would replace one of `inputs`
    (as for `check_output`) or any file that tsclf did not write.
    """
    path = _resolve_local_path(directory)
    _validate_writable(path, [])
    if (path / TABLE_MANIFEST).exists():
        raise InputError(
            f"{directory} holds extracted features. Choose another {format_option('out')}."
        )
    with acquire_lock(path / _LOCK):
        managed_files = _validate_writable(path, _OUTPUT_FILES[purpose])
        if purpose != "run" and MODEL in managed_files:
            raise InputError(
                f"{directory} holds a training run and its report. Choose another "
                f"{format_option('out')}."
            )
        validate_not_inputs(
            [ResolvedPath.from_location(path / name) for name in managed_files],
            inputs,
            recursive=False,
        )
        remove_stale_temporary_files(path)
        yield path


def write_run(
    location: Location, estimator: Any, config: Config, report: "Report", data_name: str
) -> Run:
    """Write the fitted `estimator`, its held-out predictions, its config and its report."""
    directory, held_out = _resolve_local_path(location), estimator.record_.held_out
    series = held_out.series
    keys = pd.DataFrame() if series.keys is None else series.keys
    table = {
        "id": series.frame["id"],
        **dict(keys.items()),
        **dict(series.frame.filter(_METADATA_COLUMNS).items()),
        **load_reporter(held_out.task).to_columns(held_out),
    }
    metadata = {
        "data": data_name,
        "split": estimator.record_.split,
        "task": held_out.task,
        "classes": None if held_out.classes is None else format_labels(held_out.classes),
        "keys": list(keys),
    }
    with _replace_results(directory, metadata) as staging:
        estimator.save(staging / MODEL)
        pd.DataFrame(table).to_parquet(staging / HELD_OUT, index=False)
        write_text(staging / CONFIG, _format_config(config, directory / CONFIG))
        report.write(staging)
    return Run(directory, directory / MODEL, report)


def _format_config(config: Config, previous: Path) -> str:
    """Keep the text of the `previous` file if it holds the same settings."""
    text = config.to_toml()
    with suppress(InputError):
        if resolve_config(previous).to_toml() == text:
            return previous.read_bytes().decode()
    return text


def write_report(directory: Location, report: "Report", model: Location | None) -> Run:
    with _replace_results(_resolve_local_path(directory), None) as staging:
        report.write(staging)
    return Run(
        _resolve_local_path(directory), None if model is None else Path(model).expanduser(), report
    )


def read_run(directory: Location) -> SavedRun:
    directory = _resolve_local_path(directory)
    metadata = _read_manifest(directory).get("run")
    if metadata is None:
        raise InputError(
            f"{directory} is not a finished run. Give the directory that `tsclf train` wrote."
        )
    try:
        table = pd.read_parquet(directory / HELD_OUT)
        keys = table[metadata["keys"]].add_prefix("key:")
        series = SeriesMetadata(table.filter(["id", *_METADATA_COLUMNS]).join(keys))
        # Formats 1 and 2 name no task. They had these two, and only the first has classes.
        names = metadata["classes"]
        task = metadata.get("task") or ("classification" if names else "regression")
        values = load_reporter(task).from_columns(table, names)
        held_out = Predictions(series, names and np.array(names, dtype=object), values, task=task)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {directory / HELD_OUT}: {error}. Train again.") from None
    return SavedRun(directory / MODEL, held_out, metadata["data"], metadata["split"])


def get_companion_directory(file: Location, purpose: str) -> Path:
    """Return the directory that accompanies `file`, as `tuned-report` does `tuned.tsclf`."""
    path = _resolve_local_path(file)
    if path.is_dir():
        raise InputError(
            f"{file} is a directory. Give the name of a file with {format_option('out')}."
        )
    directory = path.with_name(f"{path.stem}-{purpose}")
    _validate_writable(directory, [])
    return directory


def _resolve_local_path(directory: Location) -> Path:
    validate_not_stdout(directory)
    if "://" in os.fspath(directory):
        raise InputError(
            f"{directory} is a URL. Give a local path; only {format_option('store')} can be remote."
        )
    return Path(directory).expanduser()


def _read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / RUN_MANIFEST
    if not path.is_file():
        return {"files": []}
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = manifest["format"], manifest["files"]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. Train again, into another directory.") from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{directory} has format {version}, and this tsclf reads 1 to {FORMAT}. Upgrade."
        )
    return manifest


def _validate_writable(directory: Path, names: Iterable[str]) -> set[str]:
    """Return the files that tsclf wrote in `directory`. Raise if `names` includes any other."""
    check_writable(ResolvedPath.from_location(directory))
    managed_files = set(_read_manifest(directory)["files"])
    if conflicts := sorted(
        name for name in set(names) - managed_files if (directory / name).exists()
    ):
        raise InputError(
            f"{directory} holds {format_values(conflicts)}, which tsclf did not write and will not "
            "replace. "
            f"Choose another {format_option('out')}."
        )
    return managed_files


@contextmanager
def _replace_results(directory: Path, run: dict[str, Any] | None) -> Iterator[Path]:
    """Yield a staging directory, whose files replace the results once all are written."""

    def write_manifest(names: set[str], run: dict[str, Any] | None) -> None:
        manifest = {"format": FORMAT, "files": sorted(names), "run": run}
        write_text(directory / RUN_MANIFEST, json.dumps(manifest, indent=2))

    directory.mkdir(parents=True, exist_ok=True)
    with create_scratch_directory(directory) as scratch:
        yield (staging := Path(scratch))
        new = _list_files(staging)
        previous = _validate_writable(directory, new)
        # Until the last file has moved, the directory mixes two runs, so the manifest names no run.
        write_manifest(previous | new, None)
        for name in new:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(directory / name)
    for name in (previous - new) & _list_files(directory):
        (directory / name).unlink()
    write_manifest(new, run)


def _list_files(directory: Path) -> set[str]:
    """Return the files in `directory` and its subdirectories. Results go no deeper."""
    paths = (*directory.glob("*"), *directory.glob("*/*"))
    return {path.relative_to(directory).as_posix() for path in paths if path.is_file()}
