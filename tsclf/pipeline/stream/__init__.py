"""Predictions on rows as they arrive."""

from tsclf.pipeline.stream.predictor import Stream, can_stream

__all__ = ["Stream", "can_stream"]
