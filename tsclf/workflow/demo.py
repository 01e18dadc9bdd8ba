"""The `demo` command."""

import logging
from typing import Any

from tsclf.core.config import ConfigLike
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location, open_atomic
from tsclf.workflow.runs import Run, lock_output_directory
from tsclf.workflow.simulation import simulate_beats, to_packed_frame
from tsclf.workflow.train import train

log = logging.getLogger(__name__)

_TRAINING_BEATS = 3_000
_TEST_BEATS = 1_000


def demo(*, out: Location = "demo-run", config: ConfigLike = None, **options: Any) -> Run:
    """Train and evaluate a model on simulated heartbeats.

    Parameters
    ----------
    out : path, default "demo-run"
        The directory for a training file, a test file, the model and its report.
    config : path or dict, optional
        A TOML config, or its tables.
    **options
        Any key of the config, as in `tsclf.train`.

    Returns
    -------
    Run
        As from `tsclf.train`.

    Examples
    --------
    >>> import tsclf
    >>> run = tsclf.demo(features="minimal", folds=1, members=["lightgbm"])
    >>> run.report.name
    'report.html'
    """
    log.info("These heartbeats are simulated. The scores say nothing about real hearts.")
    beats = to_packed_frame(*simulate_beats(_TRAINING_BEATS + _TEST_BEATS))
    with lock_output_directory(out, "run") as directory:
        training, test = directory / "simulated_train.csv", directory / "simulated_test.csv"
        for path, rows in ((training, beats[:_TRAINING_BEATS]), (test, beats[_TRAINING_BEATS:])):
            content = rows.to_csv(index=False).encode()
            if not path.exists():
                with open_atomic(path) as file:
                    file.write(content)
            elif path.read_bytes() != content:
                raise InputError(
                    f"{path} holds other data, and is not overwritten. Change "
                    f"{format_option('out', str(out))}."
                )
    return train(training, test=test, out=out, config=config, **options)
