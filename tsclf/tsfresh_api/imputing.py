"""Imputation of the non-finite cells of a feature frame."""

import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tsclf.core.errors import format_values
from tsclf.core.signals import Floats
from tsclf.features.exceptions import TsclfRuntimeWarning


class ImputationValues(NamedTuple):
    """Each column's replacements for NaN, -inf and inf. All are 0 if no value is finite."""

    medians: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def from_values(cls, block: Floats) -> Self:
        fills = np.zeros((3, block.shape[1]))
        for index, column in enumerate(block.T):
            if len(finite := column[np.isfinite(column)]):
                fills[:, index] = np.median(finite), finite.min(), finite.max()
        return cls(*fills)

    def apply(self, block: Floats) -> Floats:
        return np.select([np.isnan(block), block == -np.inf, block == np.inf], self, block)


def impute(df_impute: pd.DataFrame) -> pd.DataFrame:
    """Replace NaN, -inf and inf by their column's median, minimum and maximum, in place.

    The values come from the frame itself, so imputing before a split leaks across it. LightGBM and
    tsclf's selection take NaN as it is.

    Parameters
    ----------
    df_impute : pandas.DataFrame
        A frame of features.

    Returns
    -------
    pandas.DataFrame
        The same frame, with all columns as float64.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tsclf
    >>> tsclf.impute(pd.DataFrame({"f": [1, 3, np.nan, np.inf]}))["f"].tolist()
    [1.0, 3.0, 2.0, 3.0]
    """
    for position in np.flatnonzero(df_impute.dtypes != np.float64):
        df_impute.isetitem(position, df_impute.iloc[:, position].astype(np.float64))
    non_finite = np.flatnonzero(~np.isfinite(df_impute.to_numpy()).all(axis=0))
    if not len(non_finite):
        return df_impute
    block = df_impute.iloc[:, non_finite].to_numpy()
    if (is_empty := ~np.isfinite(block).any(axis=0)).any():
        names = format_values(df_impute.columns[non_finite[is_empty]], 3)
        message = f"No finite value in {names}: filled with 0."
        warnings.warn(message, TsclfRuntimeWarning, stacklevel=2)
    df_impute.iloc[:, non_finite] = ImputationValues.from_values(block).apply(block)
    return df_impute
