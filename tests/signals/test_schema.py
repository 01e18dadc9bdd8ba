import json
import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

from tsclf.core.signals import Schema
from tsclf.pipeline.archive import read_archive

MODELS = sorted((Path(__file__).parents[1] / "formats").rglob("model.tsclf"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: "-".join(path.parts[-4:-1]))
def test_released_schema_keeps_every_stored_key(path):
    stored = read_archive(path)["schema"]
    schema = Schema.from_dict(stored)
    written = json.loads(json.dumps(schema.to_dict()))
    assert {key: written[key] or None for key in stored} == {
        key: value or None for key, value in stored.items()
    }
    assert Schema.from_dict(written) == schema == pickle.loads(pickle.dumps(schema))


def test_stored_keys_map_to_typed_parts():
    schema = Schema.from_dict(
        {"window": 16, "context": 2, "columns": {"x": ["a", "b"]}, "sentinels": [-9.0, "n/a"]}
    )
    assert (schema.windowing.size, schema.domain.feature_version) == (16, 2)
    assert schema.roles.wide_columns == {"x": ("a", "b")}
    assert schema.missing.numeric_sentinels == (-9.0,)
    with pytest.raises(FrozenInstanceError):
        schema.layout = "long"
