"""`SignalRegressor`, the estimator for numeric targets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from tsclf.core.signals import Floats
from tsclf.estimators.base import SignalEstimator


class SignalRegressor(RegressorMixin, SignalEstimator):
    """Predict a number from signals, by the same steps as `SignalClassifier`.

    A parameter that is None is left to tsclf, which follows the kind and the size of the data.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "poisson"}, optional
        Squared error, the default, estimates the mean. Absolute error estimates the median, and
        Poisson suits counts.
    features : str, dict or list, optional
        The candidate features: "auto" (the default), "none", a tsfresh preset, a family,
        tsfresh settings, or a list of these.
    preprocess : list of str, optional
        Steps for each series, in order, such as "zscore" or "resample:128".
    engine : {"compiled", "tsfresh"}, default "compiled"
        What computes tsfresh's features.
    fdr_level : float, optional
        The false discovery rate of the relevance tests, by default 0.05. At 1 every feature passes.
    max_features : int, optional
        How many features are kept after pruning. 0 prunes none.
    members : list or dict, optional
        The learners, by name or as scikit-learn estimators, or a dict of their weights.
    ensemble : {"stack", "vote"}, optional
        "stack", the default, learns the learners' weights from held-out series. "vote"
        averages their predictions by the weights given.
    calibrate : bool, optional
        Whether the stacking weights are fitted to held-out series. By default they are.
    validation : {"auto", "holdout", "kfold", "group", "time"}, optional
        How series are held out. Groups and overlapping windows are always respected.
    folds : int, optional
        The folds of the validation. 1 is a single hold-out.
    holdout : float, optional
        The share of the series in a hold-out.
    lightgbm : dict, optional
        LightGBM parameters by their primary names, also as `lightgbm__num_leaves`.
    network : dict, optional
        The settings of the neural network: `hidden`, `effort` and `noise`.
    distributed : bool, default False
        Train LightGBM on the workers of `scheduler`.
    random_state : int or RandomState, default 0
        The same seed gives the same model, on any number of cores.
    n_jobs : int, default -1
        The cores to use. -1 is all of them.
    scheduler : str or distributed.Client, optional
        A Dask cluster for the extraction.

    Attributes
    ----------
    feature_importances_, feature_names_in_, n_features_in_, plan_, schema_, record_
        As in `SignalClassifier`.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> y = np.random.default_rng(0).uniform(0, 10, 120)
    >>> X = np.random.default_rng(1).normal(y[:, None], 1, (120, 50))
    >>> model = tsclf.SignalRegressor(features="minimal").fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.95
    True
    >>> list(model.predict_frame(X[100:], interval=0.9))
    ['id', 'prediction', 'lower', 'upper']
    """

    tasks = ("regression",)

    def __init__(
        self,
        *,
        loss: str | None = None,
        features: Any = None,
        preprocess: Sequence[str] | None = None,
        engine: str = "compiled",
        fdr_level: float | None = None,
        max_features: int | None = None,
        members: Sequence[Any] | Mapping[Any, float] | None = None,
        ensemble: str | None = None,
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
        self.loss = loss
        self.features = features
        self.preprocess = preprocess
        self.engine = engine
        self.fdr_level = fdr_level
        self.max_features = max_features
        self.members = members
        self.ensemble = ensemble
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

    def predict(self, X: Any) -> Floats:
        """The number for each series.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`. Named columns and channels are matched by name.

        Returns
        -------
        ndarray of shape (series,)
        """
        return self._predict_values(X)

    def predict_interval(self, X: Any, interval: float = 0.9) -> Floats:
        """Conformal bounds, from the errors on series that were held out in training.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        interval : float, default 0.9
            The share of new series whose true number should lie between the bounds.

        Returns
        -------
        ndarray of shape (series, 2)
            The lower and the upper bound.
        """
        return self.predict_frame(X, interval=interval)[["lower", "upper"]].to_numpy()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², the share of the targets' variance that the predictions explain.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        y : array or Series, optional
            Their targets, which are joined as in `fit`. `Signals` provide their own.
        sample_weight : array or Series, optional
            How much each series counts.

        Returns
        -------
        float
        """
        signals, labels, weights = self._align_score_arguments(X, y, sample_weight)
        return super().score(signals, labels.astype(np.float64), weights)
