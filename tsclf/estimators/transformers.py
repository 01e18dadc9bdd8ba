"""Extraction and selection as steps of a scikit-learn Pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, warn
from tsclf.core.label_sets import build_indicators
from tsclf.core.signals import Floats, Schema, SeriesMetadata, Signals
from tsclf.core.signals.training_range import TrainingRange
from tsclf.estimators.indicators import attach_indicators, is_indicator_matrix
from tsclf.estimators.inputs import (
    convert_prediction_input,
    convert_training_input,
    get_column_names,
    set_input_names,
)
from tsclf.estimators.pairing import align_values
from tsclf.estimators.parameters import ClusterEstimator
from tsclf.execution import Executor, compute_features
from tsclf.features.defaults import build_candidate_plan
from tsclf.metrics.labels import format_labels
from tsclf.selection import compute_class_relevance, select_min_features
from tsclf.tsfresh_api.imputing import ImputationValues
from tsclf.tsfresh_api.selection import calculate_relevance_table


class FeatureExtractor(TransformerMixin, ClusterEstimator):
    """Transform each series to a row of features, by default tsfresh's 785 for each channel.

    `X` is as in `SignalClassifier.fit`. A feature that a series does not define is NaN.

    Parameters
    ----------
    features : str, dict or list, default "comprehensive"
        A tsfresh preset, a family of features, tsfresh settings, or a list of these.
    preprocess : list of str, optional
        Steps for each series, in order, such as "zscore" or "resample:128".
    engine : {"compiled", "tsfresh"}, default "compiled"
        What computes tsfresh's features.
    n_jobs : int, default -1
        The cores to use. -1 is all of them.
    scheduler : str or distributed.Client, optional
        A Dask cluster for the extraction.

    Attributes
    ----------
    plan_ : Plan
        The features, which `fit` chooses without looking at any label.
    feature_names_in_ : ndarray
        The columns of the training frame, where they had names.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> extractor = tsclf.FeatureExtractor({"mean": None, "maximum": None})
    >>> extractor.fit_transform(np.array([[1, 2, 6], [0, 0, 3]]))
    array([[6., 3.],
           [3., 1.]])
    >>> extractor.get_feature_names_out().tolist()
    ['value__maximum', 'value__mean']
    """

    def __init__(
        self,
        features: Any = "comprehensive",
        *,
        preprocess: Sequence[str] | None = None,
        engine: str = "compiled",
        n_jobs: int | None = -1,
        scheduler: Any = None,
    ) -> None:
        self.features = features
        self.preprocess = preprocess
        self.engine = engine
        self.n_jobs = n_jobs
        self.scheduler = scheduler

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose `plan_` from the channels and lengths of `X`."""
        signals = convert_training_input(X)
        if isinstance(y, pd.Series):
            _validate_label_order(y, X, signals)
        settings = {"features": self.features, "preprocess": self.preprocess or []}
        config = ModelConfig.from_values(settings | {"engine": self.engine}, "FeatureExtractor")
        series = SeriesMetadata.from_signals(signals)
        self.plan_ = build_candidate_plan(config, signals).sort_columns()
        self.schema_ = replace(signals.schema or Schema(), channels=tuple(signals.channels))
        self.training_range_ = TrainingRange.from_metadata(series, config.preprocess)
        set_input_names(self, get_column_names(X), int(series.lengths.to_numpy().max()))
        return self

    def transform(self, X: Any) -> Floats:
        """A row for each series of `X`, whose named columns and channels are matched by name."""
        check_is_fitted(self)
        signals = convert_prediction_input(
            X, self.schema_, self.training_range_, type(self).__name__
        )
        with Executor(self.n_jobs, self.scheduler) as executor:
            return compute_features(self.plan_, signals, executor)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(self.plan_.names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags


class RelevanceSelector(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Keep the features that pass tsfresh's relevance tests on the training labels.

    Parameters
    ----------
    fdr_level : float, default 0.05
        The false discovery rate of the tests.
    ml_task : {"auto", "classification", "regression"}, default "auto"
        Whether the labels are classes or numbers, as in `tsclf.select_features`.
    min_features : int, default 10
        Where fewer features pass, the best ranked make up this number, with a warning.
    impute : bool, default True
        Replace NaN and infinities by the median and the extremes of the training rows.
    n_jobs : int, default -1
        The cores to use. -1 is all of them.

    Attributes
    ----------
    relevance_table_ : DataFrame
        One row per feature, in the order of the columns.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> y = np.arange(100) % 2
    >>> X = np.random.default_rng(0).normal(size=(100, 3)) + np.outer(y, [0, 3, 0])
    >>> tsclf.RelevanceSelector(min_features=1).fit(X, y).get_support()
    array([False,  True, False])
    """

    def __init__(
        self,
        fdr_level: float = 0.05,
        *,
        ml_task: str = "auto",
        min_features: int = 10,
        impute: bool = True,
        n_jobs: int = -1,
    ) -> None:
        self.fdr_level = fdr_level
        self.ml_task = ml_task
        self.min_features = min_features
        self.impute = impute
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Test each column of `X`. A pandas `y` is joined on the index of a frame `X`.

        If `y` has a 0/1 column for each of several labels, a feature is tested for each.
        """
        ids = X.index.to_numpy() if isinstance(X, pd.DataFrame) else None
        if is_indicator_matrix(y) and self.ml_task != "regression":
            values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
            signals = Signals(np.arange(len(values)) if ids is None else ids, {})
            X, table = values, self._test_labels(values, attach_indicators(signals, X, y, None))
        else:
            if ids is not None and isinstance(y, pd.Series):
                y = align_values(y, "y", X, Signals(ids, {}))
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
            table = calculate_relevance_table(
                X, y, ml_task=self.ml_task, fdr_level=self.fdr_level, n_jobs=self.n_jobs
            ).sort_index()
        self.support_ = select_min_features(table, self.min_features)
        if (passed := table["relevant"].sum()) < (kept := self.support_.sum()):
            warn(f"Only {passed} feature(s) are relevant, so the {kept} best ranked are kept.")
        names = super().get_feature_names_out()
        self.relevance_table_ = table.assign(feature=names).set_index("feature", drop=False)
        self.fills_ = ImputationValues.from_values(X[:, self.support_])
        return self

    def transform(self, X: Any) -> Floats:
        """The kept columns of `X`. Those of a frame are matched by name."""
        check_is_fitted(self)
        if (
            sorted(names := getattr(self, "feature_names_in_", []))
            == sorted(get_column_names(X))
            != []
        ):
            X = X[list(names)]
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite=False, reset=False)
        kept = X[:, self.support_]
        return self.fills_.apply(kept) if self.impute else kept

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return super().get_feature_names_out(input_features)[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _test_labels(self, X: Floats, signals: Signals) -> pd.DataFrame:
        assert signals.schema is not None and signals.labels is not None
        labels = format_labels(signals.schema.indicators.columns)
        with Executor(self.n_jobs) as executor:
            return compute_class_relevance(
                lambda columns: X[:, columns],
                range(X.shape[1]),
                build_indicators(signals.labels, labels),
                labels,
                fdr_level=self.fdr_level,
                run=executor.map,
            )


def _validate_label_order(y: pd.Series, X: Any, signals: Signals) -> None:
    """A transformer cannot reorder `y`, which a Pipeline passes to its later steps by position."""
    joined = pd.Series(align_values(y, "y", X, signals))
    if not joined.equals(pd.Series(y.to_numpy())):
        raise InputError(
            "y has the ids of X in another order, and a Pipeline would pair them by position. "
            "Pass y.loc[X.ids], or y.loc[X.index] for a frame."
        )
