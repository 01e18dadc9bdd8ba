"""From a model file to the estimator of its task."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tsclf.core.files import Location
from tsclf.estimators.base import SignalEstimator
from tsclf.estimators.classifier import SignalClassifier
from tsclf.estimators.inputs import set_input_names
from tsclf.estimators.regressor import SignalRegressor
from tsclf.pipeline.model_file import read_model_file

ESTIMATORS: dict[str, type[SignalEstimator]] = {
    task: estimator_type
    for estimator_type in (SignalClassifier, SignalRegressor)
    for task in estimator_type.tasks
}


def load(
    path: Location, custom: Iterable[Callable[..., Any]] = (), trusted: Sequence[str] = ()
) -> Any:
    """Read a model file, of this release or an earlier one. Opening it runs no code.

    Parameters
    ----------
    path : path or URL
        A file that `tsclf train` or an estimator's `save` wrote.
    custom : list of functions, optional
        The calculators of your own that the model uses. The file holds only their names.
    trusted : list of str, optional
        Further types that a scikit-learn estimator in `members` may contain, by their full names.

    Returns
    -------
    SignalClassifier or SignalRegressor
        The fitted estimator.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(5 * y[:, None], 1, (40, 20))
    >>> tsclf.SignalClassifier(features="minimal").fit(X, y).save("model.tsclf")
    >>> tsclf.load("model.tsclf").predict(X[:4])
    array([0, 1, 0, 1])
    """
    content = read_model_file(path, custom, trusted)
    estimator = ESTIMATORS[content.model.task.name](**content.settings)
    estimator.model_ = content.model
    set_input_names(estimator, content.input_columns, content.input_count)
    return estimator
