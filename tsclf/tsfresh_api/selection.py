"""Selection on frames, with tsfresh's arguments and results."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_values, warn
from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.features.exceptions import InputAssertionError, TsclfRuntimeWarning
from tsclf.selection import compute_class_relevance, compute_numeric_relevance
from tsclf.tsfresh_api import extract_features, impute

# The values of tsfresh's options that are implemented here.
_SUPPORTED_VALUES = {
    "ml_task": ("auto", "classification", "regression"),
    "test_for_binary_target_binary_feature": ("fisher",),
    "test_for_binary_target_real_feature": ("mann",),
    "test_for_real_target_binary_feature": ("ks", "mann"),
    "test_for_real_target_real_feature": ("kendall",),
}
_MAX_FLOAT_CLASSES = 20
_SELECTION_OPTIONS = {
    *_SUPPORTED_VALUES,
    "fdr_level",
    "hypotheses_independent",
    "multiclass",
    "n_significant",
}


def calculate_relevance_table(
    X: pd.DataFrame,
    y: Any,
    ml_task: str = "auto",
    multiclass: bool = False,
    n_significant: int = 1,
    n_jobs: int = -1,
    show_warnings: bool = False,
    chunksize: int | None = None,
    *,
    fdr_level: float = 0.05,
    hypotheses_independent: bool = False,
    **tests: str,
) -> pd.DataFrame:
    """Test how each feature relates to the target, with tsfresh's tests.

    Parameters
    ----------
    X : pandas.DataFrame
        The features. NaN counts as a value above all others, so nothing needs imputing.
    y : array or pandas.Series
        The target. A Series is matched to `X` by its index.
    ml_task : {"auto", "classification", "regression"}, default "auto"
        "auto" takes floats as a numeric target, unless they are at most 20 integer values that
        repeat, such as 0.0, 1.0 and 2.0. Everything else is taken as classes.
    multiclass : bool, default False
        With `n_significant`, ask that a feature be significant for several classes.
    n_significant : int, default 1
        For how many classes.
    n_jobs : int, default -1
        The number of threads. -1 uses all cores.
    show_warnings : bool, default False
        Warn of constant features, and if no feature is relevant.
    chunksize : int, optional
        Accepted for compatibility with tsfresh, and ignored.
    fdr_level : float, default 0.05
        The expected fraction of irrelevant features among those that are called relevant.
    hypotheses_independent : bool, default False
        Use the Benjamini-Hochberg rule, instead of the stricter one of Benjamini and Yekutieli.
    **tests : str
        tsfresh's four `test_for_...` options, at their defaults.

    Returns
    -------
    pandas.DataFrame
        A row for each feature, the most significant first, with its `p_value`, its `effect` from
        0 to 1, and whether it is `relevant`. For classes it has these for each class too.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(40) % 2
    >>> noise = np.random.default_rng(0).normal(size=40)
    >>> X = pd.DataFrame({"noise": noise, "signal": noise + 5 * y})
    >>> tsclf.calculate_relevance_table(X, y)["relevant"].to_dict()
    {'signal': True, 'noise': False}
    """
    for option, value in {"ml_task": ml_task, **tests}.items():
        if option not in _SUPPORTED_VALUES:
            raise TypeError(f"Unexpected keyword argument {option!r}")
        if value not in _SUPPORTED_VALUES[option]:
            choices = format_values(_SUPPORTED_VALUES[option])
            raise InputError(f"{option}={value!r} is not supported. Choose from {choices}.")
    if not 0 < fdr_level <= 1:
        raise InputError(f"fdr_level={fdr_level} must be above 0 and at most 1.")
    X = pd.DataFrame(X)
    target = pd.Series(_align_target(y, X.index))
    if target.hasnans:
        raise InputError(f"y has no label in row {target.isna().argmax()}. Label it or drop it.")
    if non_numeric := [
        name for name, dtype in X.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)
    ]:
        raise InputError(
            f"The features {format_values(non_numeric)} are not numeric. Drop or encode them."
        )
    is_numeric = ml_task == "regression" or (
        ml_task == "auto" and not multiclass and _is_numeric_target(target)
    )
    class_count = 1 if is_numeric else target.nunique()
    if (multiclass and is_numeric) or not 1 <= n_significant <= (class_count if multiclass else 1):
        raise InputAssertionError(
            f"Cannot use n_significant={n_significant} with multiclass={multiclass} and "
            f"ml_task={ml_task!r}. It needs multiclass=True, a target of classes, and at most "
            "their count."
        )

    with Executor(n_jobs or 1) as executor:
        test: Any = compute_numeric_relevance if is_numeric else compute_class_relevance
        table = test(
            partial(_read_columns, X),
            X.columns,
            *([_to_numeric_target(target)] if is_numeric else _encode_classes(target)),
            fdr_level=fdr_level,
            hypotheses_independent=hypotheses_independent,
            run=executor.map,
        )
    if class_count > 2:
        table["relevant"] = table["n_significant"] >= n_significant
    if ml_task == "auto" and class_count > max(len(target) // 2, _MAX_FLOAT_CLASSES):
        warn(f"y was taken as {class_count:,} classes. For a number, pass ml_task='regression'.")
    if show_warnings and len(constant := table.index[table["type"] == "constant"]):
        warnings.warn(
            f"Constant features: {format_values(constant)}.", TsclfRuntimeWarning, stacklevel=2
        )
    if show_warnings and not table["relevant"].any():
        message = f"No feature is relevant at fdr_level={fdr_level}."
        warnings.warn(message, TsclfRuntimeWarning, stacklevel=2)
    # On large data p-values underflow to 0, and only the effect ranks the features.
    return table.sort_values(["p_value", "effect"], ascending=[True, False])


def select_features(X: pd.DataFrame, y: Any, **options: Any) -> pd.DataFrame:
    """Keep the features that are relevant to the target.

    Parameters
    ----------
    X : pandas.DataFrame
        The features.
    y : array or pandas.Series
        Classes or numbers. A Series is matched to `X` by its index.
    **options
        Those of `calculate_relevance_table`, such as `ml_task` and `fdr_level`.

    Returns
    -------
    pandas.DataFrame
        The relevant columns of `X`, the most significant first.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = np.arange(40) % 2
    >>> noise = np.random.default_rng(0).normal(size=40)
    >>> X = pd.DataFrame({"noise": noise, "signal": noise + 5 * y})
    >>> list(tsclf.select_features(X, y))
    ['signal']
    """
    X = pd.DataFrame(X)
    table = calculate_relevance_table(X, y, **options)
    return X.loc[:, table.index[table["relevant"]].unique().rename(X.columns.name)]


def extract_relevant_features(
    timeseries_container: Any, y: pd.Series, X: pd.DataFrame | None = None, **options: Any
) -> pd.DataFrame:
    """Run `extract_features`, `impute` and `select_features` in one call.

    Parameters
    ----------
    timeseries_container : frame, dict of frames, array or Signals
        The series, as `extract_features` takes them.
    y : pandas.Series
        Classes or numbers, by id.
    X : pandas.DataFrame, optional
        If given, only its ids are used, and the kept features are joined to it.
    **options
        Those of `extract_features` and of `calculate_relevance_table`.

    Returns
    -------
    pandas.DataFrame
        The relevant features, with a row for each id.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> y = pd.Series(np.arange(40) % 2)
    >>> frame = pd.DataFrame({"id": np.repeat(y.index, 5), "x": np.repeat(y.to_numpy(), 5)})
    >>> settings = {"mean": None, "length": None}
    >>> list(tsclf.extract_relevant_features(
    ...     frame, y, column_id="id", default_fc_parameters=settings
    ... ))
    ['x__mean']
    """
    selection = {key: options.pop(key) for key in _SELECTION_OPTIONS & options.keys()}
    selection |= {key: options[key] for key in ("n_jobs", "show_warnings") if key in options}
    features = extract_features(timeseries_container, **options)
    if X is not None:
        features = features[features.index.isin(X.index)].copy()
    selected = select_features(impute(features), y, **selection)
    return selected if X is None else X.join(selected)


def _align_target(y: Any, ids: pd.Index) -> Any:
    if isinstance(y, pd.Series) and not y.index.equals(ids):
        if len(unmatched := y.index.symmetric_difference(ids, sort=False)):
            raise InputAssertionError(
                f"The ids {format_values(unmatched)} are in only one of the features and y."
            )
        if y.index.has_duplicates:
            raise InputAssertionError(
                f"y repeats the ids {format_values(y.index[y.index.duplicated()])}."
            )
        return y.loc[ids]
    if np.shape(y) != (len(ids),):
        raise InputAssertionError(
            f"y needs one label for each of {len(ids)} rows, not {np.shape(y)}."
        )
    return y


def _is_numeric_target(target: pd.Series) -> bool:
    """tsfresh treats all floats as numeric, but heartbeat files write the class 2 as 2.0."""
    if target.dtype.kind != "f":
        return False
    values = target.unique()
    return len(values) > min(_MAX_FLOAT_CLASSES, max(len(target) // 2, 2)) or (values % 1).any()


def _to_numeric_target(target: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(target):
        raise InputError("ml_task='regression' needs numbers as y. Convert y, or remove ml_task.")
    if target.nunique() < 2:
        raise InputAssertionError("y is constant, and selection needs two or more distinct values.")
    return target.to_numpy(np.float64)


def _encode_classes(target: pd.Series) -> tuple[Indices, list[Any]]:
    codes, classes = pd.factorize(target, sort=True)
    if len(classes) < 2:
        raise InputAssertionError(f"y holds {len(classes)} class, and selection needs two or more.")
    return codes, list(classes)


def _read_columns(X: pd.DataFrame, positions: Indices) -> NDArray[np.float64]:
    # A block's columns are contiguous, and a slice copies nothing.
    span = slice(positions[0], positions[-1] + 1) if len(positions) else slice(0)
    return X.iloc[:, span].to_numpy(np.float64)
