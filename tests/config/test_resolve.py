import pytest

from tsclf import InputError
from tsclf.core.config import resolve_config


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "settings.toml"
        path.write_text(text, encoding=encoding, newline="\r\n")
        return path

    return write


def test_option_overrides_config_overrides_default(config):
    path = config("[model]\nfolds = 3\nrandom_state = 7\n", encoding="utf-8-sig")
    model = resolve_config(path, {"folds": 4, "random_state": None}).model
    assert (model.folds, model.random_state, model.fdr_level) == (4, 7, 0.05)


def test_resolved_config_round_trips(config):
    features = ["minimal", {"mean": None, "quantile": [{"q": 0.5}]}]
    first = resolve_config(
        None, {"label": "Klasse", "features": features, "lightgbm": {"max_bin": 15}}
    )
    again = resolve_config(config(first.to_toml()))
    assert again.to_toml() == first.to_toml()
    assert list(again.model.features[1]) == ["mean", "quantile"]
    assert (again.data.label, again.model.lightgbm) == ("Klasse", {"max_bin": 15})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nfold = 3", r"'fold' under \[model\] in .*settings.toml. Did you mean 'folds'"),
        ("[data]\nfolds = 3", r"Put it under \[model\]"),
        ("folds = 3", r"Put it under \[model\]"),
        ("[modle]\nfolds = 3", "Did you mean 'model'"),
        ("[model]\nfolds = 0", "folds = 0 in .*settings.toml.*greater than or equal to 1"),
        ("[model]\nfolds 3", "settings.toml is not TOML.*line 2"),
    ],
)
def test_invalid_config_error_names_the_fix(config, text, message):
    with pytest.raises(InputError, match=message):
        resolve_config(config(text))


def test_unknown_options_and_missing_files():
    with pytest.raises(InputError, match="Did you mean 'label'"):
        resolve_config(None, {"lable": "y"})
    with pytest.raises(InputError, match=r"Cannot open the config nowhere\.toml"):
        resolve_config("nowhere.toml")


def test_labels_in_memory_stay_out_of_the_written_config():
    assert "labels" not in resolve_config(None, {"labels": {"a": 1}}).to_toml()
    assert 'labels = "labels.csv"' in resolve_config(None, {"labels": "labels.csv"}).to_toml()
