"""The in-memory form of data, which every reader returns and every later step takes."""

from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Channel, Floats, Indices
from tsclf.core.signals.metadata import SeriesMetadata
from tsclf.core.signals.schema import Schema

__all__ = ["Channel", "Floats", "Indices", "Schema", "SeriesMetadata", "Signals"]
