import pytest
from tsfresh.feature_extraction import settings as tsfresh_settings

import tsclf
from tsclf.features import Plan


@pytest.mark.parametrize("preset", ["Comprehensive", "Efficient", "Minimal"])
def test_presets_and_from_columns_match_tsfresh(preset):
    settings = getattr(tsclf, f"{preset}FCParameters")()
    assert list(settings.items()) == list(
        getattr(tsfresh_settings, f"{preset}FCParameters")().items()
    )
    names = Plan.build({"a": settings, "b": {"mean": None}}).names
    assert tsclf.from_columns(["age", *names], ["age"]) == tsfresh_settings.from_columns(names)
    assert Plan.build(tsclf.from_columns(names)).names == names


@pytest.mark.parametrize("column", ["age", "x__meen", "x__quantile__q", "x__quantile__q_a b"])
def test_invalid_feature_name_is_rejected(column):
    with pytest.raises(tsclf.InputError, match=r"columns_to_ignore|Did you mean 'mean'"):
        tsclf.from_columns([column])
