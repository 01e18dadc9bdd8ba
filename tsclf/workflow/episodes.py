"""The options and the input order that episodes need."""

from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.config.data import Span
from tsclf.core.config.section import ConfigSection
from tsclf.core.signals import Signals


class _EpisodeOptions(ConfigSection):
    min_duration: Span = None


def validate_min_duration(min_duration: Any) -> int | str | None:
    """Validate `min_duration`, which is a row count or a duration string."""
    return _EpisodeOptions.from_values({"min_duration": min_duration}).min_duration


def sort_by_time(data: Any) -> Any:
    """Sort `Signals`, which may have been shuffled. The reader yields windows in order."""
    if not isinstance(data, Signals) or data.keys is None or "end" not in data.keys:
        return data
    return data[np.lexsort((data.keys["end"].rank(), pd.factorize(data.ids)[0]))]
