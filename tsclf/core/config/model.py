"""The settings of a model: the estimators' parameters, and the `[model]` table."""

from typing import Annotated, Any, Literal, Protocol, runtime_checkable

from pydantic import Field, InstanceOf, field_validator

from tsclf.core.config.section import ConfigSection


@runtime_checkable
class SupportsFit(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...


@runtime_checkable
class SupportsFitResample(Protocol):
    def fit_resample(self, X: Any, y: Any) -> Any: ...


Member = str | InstanceOf[SupportsFit]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class NetworkConfig(ConfigSection):
    hidden: list[Annotated[int, Field(ge=1, le=4096)]] = Field(
        [192, 192], description="The sizes of the hidden layers."
    )
    effort: float = Field(
        1.0, gt=0, le=100, description="A factor on the number of rows drawn in training."
    )
    noise: float = Field(
        0.7, ge=0, le=4, description="Noise added to those rows, in standard deviations."
    )


class ModelConfig(ConfigSection):
    features: str | dict[Any, Any] | list[str | dict[Any, Any]] = Field(
        "auto",
        description="Candidate features: auto, none, a tsfresh preset (comprehensive, efficient, "
        "minimal), a family (samples, intervals, summaries, correlations, convolutions or "
        "fitted_convolutions, the last two with an optional :COUNT), tsfresh settings, or several.",
    )
    preprocess: list[str] = Field(
        [],
        description="Steps for each series, in order: trim_zeros, zscore, minmax, winsorize:0.01, "
        "log, resample:128.",
    )
    engine: Literal["compiled", "tsfresh"] = Field(
        "compiled", description="What computes tsfresh's features."
    )
    fdr_level: float = Field(
        0.05,
        gt=0,
        le=1,
        description="False discovery rate of the relevance tests. 1 lets every feature pass.",
    )
    max_features: int | None = Field(
        None,
        ge=0,
        description="The maximum number of features per fold, for all learners. 0 keeps all that "
        "are "
        "relevant. By default at most 600 are selected, and some learners take whole families "
        "besides.",
    )
    members: list[Member] | dict[Member, Positive] | None = Field(
        None,
        description="The learners (lightgbm, linear, network, summary, convolution_network), or a "
        "table of their weights. In Python also any scikit-learn estimator. By default they follow "
        "the size of the data.",
    )
    ensemble: Literal["stack", "vote"] = Field(
        "stack",
        description="stack learns the learners' weights from held-out rows; vote averages their "
        "predictions by the weights given.",
    )
    class_weight: Literal["sqrt", "balanced", "none"] | dict[Any, Positive] = Field(
        "sqrt",
        description="Weights for rare classes: sqrt, balanced, none, or a table by class. For "
        "multilabel the default is none.",
    )
    sampler: Literal["none", "over", "under", "smote"] | InstanceOf[SupportsFitResample] = Field(
        "none",
        description="An imbalanced-learn sampler, applied to training rows only. In Python also "
        "any object with fit_resample.",
    )
    loss: Literal["squared_error", "absolute_error", "poisson"] = Field(
        "squared_error",
        description="For regression: squared_error estimates the mean, absolute_error the "
        "median, and poisson the mean of a count.",
    )
    calibrate: bool = Field(
        True,
        description="Fit the stacking weights on held-out rows, so that probabilities follow the "
        "true priors.",
    )
    validation: Literal["auto", "holdout", "kfold", "group", "time"] = Field(
        "auto",
        description="How series are held out. Groups, copies and windows are always respected.",
    )
    folds: int | None = Field(
        None,
        ge=1,
        description="The folds of the cross-validation. 1 is a single hold-out. "
        "By default 5, or 1 on large data.",
    )
    holdout: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Share of the rows in a hold-out. By default it shrinks as the data grows.",
    )
    lightgbm: dict[str, Any] = Field(
        {},
        description="LightGBM parameters by their primary names. They override the settings that "
        "follow the size of the data.",
    )
    network: dict[str, Any] = Field(
        {}, description="Settings of the networks: hidden, effort and noise."
    )
    distributed: bool = Field(
        False,
        description="Train LightGBM on the cluster's workers, for the rounds that suit a sample.",
    )
    random_state: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same model.")

    @field_validator("preprocess", "members", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [name.strip() for name in value.split(",")]
        return value

    @field_validator("random_state", mode="before")
    @classmethod
    def _draw_seed(cls, value: Any) -> Any:
        """Accept a `numpy.random.RandomState`, as scikit-learn does."""
        return int(value.randint(2**31 - 1)) if hasattr(value, "randint") else value

    @field_validator("network")
    @classmethod
    def _validate_network(cls, value: dict[str, Any]) -> dict[str, Any]:
        return NetworkConfig.from_values(value, "the network table").get_explicit_values()

    @field_validator("members")
    @classmethod
    def _validate_members(cls, value: Any) -> Any:
        if value is not None and not value:
            raise ValueError("name at least one learner")
        return value
