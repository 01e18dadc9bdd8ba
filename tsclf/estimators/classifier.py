"""`SignalClassifier`, the estimator for classes and for sets of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from tsclf.core.signals import Floats, Schema, Signals
from tsclf.estimators.base import SignalEstimator
from tsclf.estimators.indicators import attach_indicators, is_indicator_matrix
from tsclf.metrics.labels import format_labels
from tsclf.tasks.categorical.decision import CategoricalDecision


class SignalClassifier(ClassifierMixin, SignalEstimator):
    """Classify signals: extract features, select among them, train learners and stack them.

    A parameter that is None is left to tsclf, which follows the kind and the size of the data.

    Parameters
    ----------
    features : str, dict or list, optional
        The candidate features: "auto" (the default), "none", a tsfresh preset
        ("comprehensive", "efficient", "minimal"), a family ("samples", "intervals",
        "convolutions" and more), tsfresh settings, or a list of these.
    preprocess : list of str, optional
        Steps for each series, in order: "trim_zeros", "zscore", "minmax", "winsorize:0.01", "log",
        "resample:128".
    engine : {"compiled", "tsfresh"}, default "compiled"
        What computes tsfresh's features.
    fdr_level : float, optional
        The false discovery rate of the relevance tests, by default 0.05. At 1 every feature passes.
    max_features : int, optional
        How many features are kept after pruning. 0 prunes none.
    members : list or dict, optional
        The learners, by name or as scikit-learn estimators, such as
        `["lightgbm", ExtraTreesClassifier()]`, or a dict of their weights.
    ensemble : {"stack", "vote"}, optional
        "stack", the default, learns the learners' weights from held-out series. "vote"
        averages their probabilities by the weights given.
    class_weight : str, dict or None, default "auto"
        Weights for rare classes: "sqrt", "balanced", a dict by class, or None. "auto" is "sqrt" for
        classes, and None for sets of labels.
    sampler : {"none", "over", "under", "smote"} or sampler, optional
        An imbalanced-learn sampler, or any object with `fit_resample`. It sees training rows only.
    calibrate : bool, optional
        Whether probabilities are calibrated on held-out series. By default they are.
    validation : {"auto", "holdout", "kfold", "group", "time"}, optional
        How series are held out. Groups and overlapping windows are always respected.
    folds : int, optional
        The folds of the validation. 1 is a single hold-out.
    holdout : float, optional
        The share of the series in a hold-out.
    lightgbm : dict, optional
        LightGBM parameters by their primary names. `set_params` and grid searches reach a single
        one as `lightgbm__num_leaves`.
    network : dict, optional
        The settings of the neural network: `hidden`, `effort` and `noise`.
    distributed : bool, default False
        Train LightGBM on the workers of `scheduler`.
    random_state : int or RandomState, default 0
        The same seed gives the same model, on any number of cores.
    n_jobs : int, default -1
        The cores to use. -1 is all of them.
    scheduler : str or distributed.Client, optional
        A Dask cluster for the extraction. A clone shares a Client, and a pickle leaves it behind.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of the columns of `predict_proba`. After a 2-D `y`, they are its
        column names, or else its column numbers.
    feature_importances_ : Series
        The share of each extracted feature and side column in the model, by name.
    feature_names_in_ : ndarray
        The columns of the training table, where they had names.
    n_features_in_ : int
        The count of those columns, or else the length of the longest training series.
    plan_ : Plan
        The features that prediction computes.
    rule_ : DecisionRule or LabelRule
        How probabilities become a prediction. `tsclf.tune_thresholds` changes it.
    schema_ : Schema
        How the training data was read. New files are read in the same way.
    record_ : FitRecord
        The validation, learning curves and relevance table. It is not saved in the model file.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).normal(0, 1 + 3 * y[:, None], (60, 50))
    >>> model = tsclf.SignalClassifier(features="minimal").fit(X[:56], y[:56])
    >>> model.predict(X[56:])
    array([0, 1, 0, 1])
    """

    tasks = ("classification", "multilabel")

    def __init__(
        self,
        *,
        features: Any = None,
        preprocess: Sequence[str] | None = None,
        engine: str = "compiled",
        fdr_level: float | None = None,
        max_features: int | None = None,
        members: Sequence[Any] | Mapping[Any, float] | None = None,
        ensemble: str | None = None,
        class_weight: str | Mapping[Any, float] | None = "auto",
        sampler: Any = None,
        calibrate: bool | None = None,
        validation: str | None = None,
        folds: int | None = None,
        holdout: float | None = None,
        lightgbm: Mapping[str, Any] | None = None,
        network: Mapping[str, Any] | None = None,
        distributed: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        scheduler: Any = None,
    ) -> None:
        self.features = features
        self.preprocess = preprocess
        self.engine = engine
        self.fdr_level = fdr_level
        self.max_features = max_features
        self.members = members
        self.ensemble = ensemble
        self.class_weight = class_weight
        self.sampler = sampler
        self.calibrate = calibrate
        self.validation = validation
        self.folds = folds
        self.holdout = holdout
        self.lightgbm = lightgbm
        self.network = network
        self.distributed = distributed
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.scheduler = scheduler

    @property
    def classes_(self) -> NDArray[Any]:
        return self._get_model().task.classes

    @property
    def rule_(self) -> Any:
        return self._decision.rule

    @rule_.setter
    def rule_(self, rule: Any) -> None:
        self.model_ = replace(self.model_, decision=replace(self._decision, rule=rule))

    @property
    def _decision(self) -> CategoricalDecision:
        return cast(CategoricalDecision, self._get_model().decision)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each series.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`. Named columns and channels are matched by name.

        Returns
        -------
        ndarray of shape (series,) or (series, labels)
            An ECG without usable signal gets "Q", for unclassified. A multilabel model gives a 0/1
            column for each of `classes_`.
        """
        batches = self._iter_predictions(X)
        return np.concatenate(
            [self._decision.predict_labels(b.values, b.signals.keys) for b in batches]
        )

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class for each series.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.

        Returns
        -------
        ndarray of shape (series, classes)
            The columns follow `classes_`.
        """
        return self._predict_values(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy on labelled series. A set of labels counts only if it is exactly right.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        y : array or Series, optional
            Their labels, which are joined as in `fit`. `Signals` provide their own.
        sample_weight : array or Series, optional
            How much each series counts.

        Returns
        -------
        float
        """
        signals, labels, weights = self._align_score_arguments(X, y, sample_weight)
        is_correct = self._decision.match_labels(self.predict(signals), labels)
        return float(np.average(is_correct, weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _attach_labels(self, signals: Signals, X: Any, y: Any, schema: Schema | None) -> Signals:
        if not is_indicator_matrix(y):
            return super()._attach_labels(signals, X, y, schema)
        return attach_indicators(signals, X, y, None if schema is None else self.classes_)

    def _find_target(self, label: Any) -> int | None:
        from tsclf.tasks.categorical.outcomes import get_class_index

        classes = format_labels(self.classes_)
        return None if label is None else get_class_index(label, classes, "label")

    def _get_settings(self) -> dict[str, Any]:
        settings = super()._get_settings()
        # None means no weights, as everywhere in scikit-learn.
        if settings.setdefault("class_weight", "none") == "auto":
            del settings["class_weight"]
        return settings
