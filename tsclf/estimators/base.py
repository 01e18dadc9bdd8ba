"""The base class of the classifier and the regressor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from tsclf.core.config.data import DataConfig
from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError
from tsclf.core.files import Location
from tsclf.core.records import FitRecord
from tsclf.core.signals import Floats, Schema, Signals
from tsclf.estimators.inputs import (
    convert_prediction_input,
    convert_training_input,
    get_column_names,
    set_input_names,
)
from tsclf.estimators.pairing import align_values, align_weights
from tsclf.estimators.parameters import ClusterEstimator, NestedParameters, build_model_config
from tsclf.execution import Executor
from tsclf.explain import compute_saliency
from tsclf.features import Plan
from tsclf.pipeline.model import Model
from tsclf.pipeline.model_file import ModelFile, write_model_file
from tsclf.pipeline.prediction import PredictedBatch, iter_predictions, predict_batch
from tsclf.store import Dataset, MemoryDataset

if TYPE_CHECKING:
    from tsclf.pipeline.stream import Stream

_MAX_INLINE_SERIES = 8


class SignalEstimator(NestedParameters, ClusterEstimator):
    """The scikit-learn interface of a `Model`. Each subclass names its tasks."""

    tasks: ClassVar[tuple[str, ...]]
    """The first applies unless the schema of the data names another."""
    n_jobs: int | None

    model_: Model
    record_: FitRecord
    n_features_in_: int

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn from labelled series.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            A row a series: (series, time) or (series, channel, time). What `tsclf.read` returns
            provides its labels, its groups and the way in which it was read.
        y : array or Series, optional
            The labels. A Series whose index holds the ids of `X` is joined by id, as are `groups`
            and `sample_weight`. Anything else is paired by position. For a classifier, a matrix or
            frame with a 0/1 column for each label gives each series a set of labels.
        groups : array or Series, optional
            A patient or a site, say. All series of one group stay in the same fold.
        sample_weight : array or Series, optional
            How much each series counts. A weight of 0 leaves it out.

        Returns
        -------
        self
        """
        signals = convert_training_input(X)
        weights = None if sample_weight is None else align_weights(sample_weight, X, signals)
        if y is not None:
            signals = self._attach_labels(signals, X, y, None)
        if groups is not None:
            signals = replace(signals, groups=align_values(groups, "groups", X, signals))
        with Executor(self.n_jobs, self.scheduler) as executor:
            fit_dataset(self, MemoryDataset(signals, executor), signals.schema, executor, weights)
        if columns := get_column_names(X):
            set_input_names(self, columns, self.n_features_in_)
        return self

    @property
    def plan_(self) -> Plan:
        return self._get_model().plan

    @property
    def schema_(self) -> Schema:
        return self._get_model().schema

    @property
    def feature_importances_(self) -> pd.Series:
        model = self._get_model()
        if model.importance is None:
            raise AttributeError("This model file holds no importances. Train the model again.")
        index = pd.Index(model.input_names, name="feature")
        return pd.Series(model.importance, index, name="importance")

    def predict_frame(self, X: Any, *, explain: int = 0, **options: Any) -> pd.DataFrame:
        """The table that `tsclf predict` writes.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        explain : int, default 0
            Add this many of the features that contributed most, as `explain` gives them.
        **options
            For a classifier, `hard=True` makes the probabilities one-hot. For a regressor,
            `interval=0.9` adds `lower` and `upper`.

        Returns
        -------
        DataFrame
            A row a series: its `id`, where it lies in its recording, and its prediction.
        """
        options = self._get_model().validate_output_options(explain=explain, **options)
        frames = [batch.to_frame(options) for batch in self._iter_predictions(X)]
        return pd.concat(frames, ignore_index=True)

    def explain(self, X: Any, n: int = 3, *, label: Any = None) -> pd.DataFrame:
        """The features that contributed most to each prediction.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        n : int, default 3
            How many features to give for each series.
        label : optional
            The class or label to explain for every series, instead of the predicted one.

        Returns
        -------
        DataFrame
            A row a series, with `feature_1`, `contribution_1`, `meaning_1`, `value_1` and the
            values that are typical in training, and so on, the strongest first. For classes, a
            contribution is what a feature added to the log odds of the predicted class over its
            `rival`, the likeliest other class. For numbers, it is in the target's own unit. For
            multilabel, it adds to the log odds of `explained`: the label that is furthest above
            its threshold, or else the absence of the label that is nearest to it.
        """
        target = self._find_target(label)
        frames = [batch.explain(n, target) for batch in self._iter_predictions(X)]
        return pd.concat(frames, ignore_index=True)

    def saliency(self, X: Any, stretches: int = 16, *, label: Any = None) -> Floats:
        """How much each channel and time segment mattered to each prediction.

        Parameters
        ----------
        X : array, list of arrays, frame or Signals
            The series, as in `fit`.
        stretches : int, default 16
            The number of segments per channel. Each is occluded in turn, and predicted again.
        label : optional
            As in `explain`.

        Returns
        -------
        ndarray of shape (series, channel, time)
            The drop in the prediction when that sample is occluded. It is NaN past a series' end.
        """
        model, target = self._get_model(), self._find_target(label)
        return compute_saliency(model, self._convert_input(X), stretches, self.n_jobs, target)

    def stream(self, *, explain: int = 0, **options: Any) -> "Stream":
        """Predict on rows as they arrive, with the same results as on the whole recording.

        Parameters
        ----------
        explain : int, default 0
            As in `predict_frame`.
        **options
            The options of `predict_frame`, and those of `tsclf.read`, such as `step` and `rate`.

        Returns
        -------
        Stream
            Its `push(rows)` gives a frame of the predictions that these rows complete, and its
            `close()` gives those for the last rows of each recording.
        """
        from tsclf.pipeline.stream import Stream

        model = self._get_model()
        data_options = {key: options.pop(key) for key in DataConfig.model_fields if key in options}
        output_options = model.validate_output_options(explain=explain, **options)
        return Stream(model, DataConfig.from_values(data_options), output_options)

    def save(self, path: Location) -> None:
        """Write the model file, which holds no pickle and no training series.

        Parameters
        ----------
        path : path or URL
            An earlier model file there is replaced, and any other file is an error.
        """
        input_names = list(getattr(self, "feature_names_in_", ()))
        model = self._get_model()
        write_model_file(
            path, ModelFile(model, self._get_settings(), input_names, self.n_features_in_)
        )

    def config_for(self, schema: Schema | None) -> ModelConfig:
        """Return the settings in effect for data that was read with `schema`."""
        return build_model_config(self._get_settings(), schema, type(self).__name__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _get_settings(self) -> dict[str, Any]:
        """Return the `[model]` settings that the user set."""
        values = {name: getattr(self, name, None) for name in ModelConfig.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def _attach_labels(self, signals: Signals, X: Any, y: Any, schema: Schema | None) -> Signals:
        """Add `y` to the `signals` of `X`. `schema` is the fitted model's, or None in `fit`."""
        return replace(signals, labels=align_values(y, "y", X, signals))

    def _find_target(self, label: Any) -> int | None:
        """Return the reference class of `label`, as `TaskExplainer` numbers them."""
        if label is not None:
            raise InputError(f"label={label!r} does not apply to {type(self).__name__}.")
        return None

    def _get_model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _conform_input(self, X: Any) -> Signals:
        model = self._get_model()
        return convert_prediction_input(
            X, model.input_schema, model.training_range, type(self).__name__
        )

    def _convert_input(self, X: Any) -> Signals:
        """Return `X` as the model's input, with a warning if it is outside the training range."""
        signals = self._conform_input(X)
        self.model_.training_range.check(signals)
        return signals

    def _iter_predictions(self, X: Any) -> Iterator[PredictedBatch]:
        signals = self._convert_input(X)
        if len(signals) <= _MAX_INLINE_SERIES:
            yield predict_batch(self.model_, signals)
            return
        with Executor(self.n_jobs, self.scheduler) as executor:
            yield from iter_predictions(self.model_, signals, executor)

    def _predict_values(self, X: Any) -> Floats:
        return np.concatenate([batch.values for batch in self._iter_predictions(X)])

    def _align_score_arguments(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Signals, Any, Floats | None]:
        model, signals = self._get_model(), self._conform_input(X)
        labels = (signals if y is None else self._attach_labels(signals, X, y, model.schema)).labels
        if labels is None:
            raise InputError("y is None, and X has no labels to score against.")
        weights = None if sample_weight is None else align_weights(sample_weight, X, signals)
        return signals, labels, weights


def fit_dataset(
    estimator: SignalEstimator,
    data: Dataset,
    schema: Schema | None,
    executor: Executor,
    sample_weight: Floats | None = None,
) -> None:
    """Fit `estimator` to series in memory or in files, which were read with `schema`."""
    from tsclf.pipeline.training import train_model

    schema = Schema() if schema is None else schema
    config = estimator.config_for(schema)
    task = schema.task if schema.task in estimator.tasks else estimator.tasks[0]
    estimator.model_, estimator.record_ = train_model(
        data, schema, config, executor, task, sample_weight
    )
    columns = [name for names in schema.roles.wide_columns.values() for name in names]
    set_input_names(estimator, columns, int(data.series.lengths.to_numpy().max()))
