"""Explanations of predictions, by feature, by channel and by time segment."""

from tsclf.explain.class_medians import ClassMedians
from tsclf.explain.explanations import describe_features, explain
from tsclf.explain.occlusion import Occlusion, compute_saliency
from tsclf.explain.protocols import Contrast, FittedModel, TaskExplainer

__all__ = [
    "ClassMedians",
    "Contrast",
    "FittedModel",
    "Occlusion",
    "TaskExplainer",
    "compute_saliency",
    "describe_features",
    "explain",
]
