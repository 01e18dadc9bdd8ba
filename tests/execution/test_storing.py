import json
import os
import runpy
import uuid
from dataclasses import replace

import fsspec
import numpy as np
import pandas as pd
import pytest

from tsclf.core.errors import InputError
from tsclf.core.files import create_scratch_directory
from tsclf.features import Plan
from tsclf.features.families.fitted_convolutions import fit_convolution_features
from tsclf.store import extract_to_directory, extract_to_store, prune_store
from tsclf.store.versions import dump_syntax_tree


def assert_parquet_matches(directory, source, plan):
    expected = pd.DataFrame(plan.compute(source.signals), columns=plan.names)
    expected.insert(0, "id", source.signals.ids)
    expected.insert(1, "start", source.signals.keys["start"])
    pd.testing.assert_frame_equal(pd.read_parquet(directory), expected, check_exact=True)


def assert_table_matches(table, source, plan):
    np.testing.assert_array_equal(table.read(plan.names), plan.compute(source.signals))


def record_loads(source, extract, *arguments):
    source.loaded.clear()
    extract(source, *arguments)
    return sorted(source.loaded)


def test_pandas_reads_ids_keys_and_features_in_input_order(source, plan, executor, tmp_path):
    extract_to_directory(source, plan, tmp_path, executor)
    assert_parquet_matches(tmp_path, source, plan)
    assert record_loads(source, extract_to_directory, plan, tmp_path, executor) == []


def test_output_directory_can_be_a_url(source, plan, executor):
    url = f"memory://{uuid.uuid4().hex}"
    extract_to_directory(source, plan.select_columns([0]), url, executor)
    table = extract_to_directory(source, plan, url, executor)
    np.testing.assert_array_equal(table.read(plan.names), plan.compute(source.signals))
    assert record_loads(source, extract_to_store, plan, url, executor) == []
    assert len(fsspec.open_files(f"{url}/**/*.parquet")) == 5


def test_a_run_that_failed_resumes(source, plan, executor, tmp_path):
    with pytest.raises(InputError, match="Row 21"):
        extract_to_directory(replace(source, bad_row=21), plan, tmp_path, executor)
    assert not (tmp_path / "_SUCCESS").exists()
    assert record_loads(source, extract_to_directory, plan, tmp_path, executor) == [21]
    assert_parquet_matches(tmp_path, source, plan)
    assert (tmp_path / "_SUCCESS").exists()


def corrupt_one_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("extract", [extract_to_directory, extract_to_store])
@pytest.mark.parametrize(
    ("pattern", "corrupt", "expected_loads"),
    [
        ("part-000002-*.[pa]*", truncate, [7]),
        ("part-000002-*.[pa]*", corrupt_one_bit, [7]),
        ("part-000002-*.[pa]*", lambda path: path.unlink(), [7]),
        ("part-000002-*.receipt", truncate, [7]),
        ("manifest.json", truncate, []),
    ],
)
def test_only_corrupt_partitions_are_recomputed(
    source, plan, executor, tmp_path, extract, pattern, corrupt, expected_loads
):
    table = extract(source, plan, tmp_path, executor)
    corrupt(next(tmp_path.rglob(pattern)))
    assert record_loads(source, extract, plan, tmp_path, executor) == expected_loads
    assert_table_matches(table, source, plan)


def test_a_changed_input_or_plan_replaces_the_table(make_source, plan, executor, tmp_path):
    first, second, subset = make_source(0), make_source(1), plan.select_columns([3, 1])
    extract_to_directory(first, plan, tmp_path, executor)
    extract_to_directory(second, plan, tmp_path, executor)
    assert_parquet_matches(tmp_path, second, plan)
    assert record_loads(second, extract_to_directory, subset, tmp_path, executor) == []
    assert_parquet_matches(tmp_path, second, subset)
    assert len(list(tmp_path.rglob("part-*"))) == 10
    assert not list(tmp_path.glob("_features-*"))


def test_complete_table_is_kept_when_its_replacement_fails(make_source, plan, executor, tmp_path):
    extract_to_directory(make_source(0), plan, tmp_path, executor)
    with pytest.raises(InputError):
        extract_to_directory(replace(make_source(1), bad_row=21), plan, tmp_path, executor)
    assert_parquet_matches(tmp_path, make_source(0), plan)
    assert record_loads(make_source(1), extract_to_directory, plan, tmp_path, executor) == [21]


def test_store_reuses_supersets_and_separates_inputs(make_source, plan, executor, tmp_path):
    first, second, subset = make_source(0), make_source(1), plan.select_columns([3, 1])
    store = tmp_path / "store"
    extract_to_directory(first, plan, store, executor)
    assert record_loads(second, extract_to_store, plan, store, executor)
    for source in (first, second):
        assert record_loads(source, extract_to_store, subset, store, executor) == []
        table = extract_to_store(source, subset, store, executor)
        np.testing.assert_array_equal(table.read([0, 1]), subset.compute(source.signals))
    assert (
        record_loads(second, extract_to_directory, subset, tmp_path / "out", executor, store) == []
    )
    assert_parquet_matches(tmp_path / "out", second, subset)
    assert_parquet_matches(store, first, plan)


@pytest.mark.parametrize("change", [{"steps": ("zscore",)}, {"engine": "tsfresh"}])
def test_changed_steps_or_engine_invalidate_the_table(source, plan, executor, tmp_path, change):
    extract_to_store(source, plan, tmp_path, executor)
    assert record_loads(source, extract_to_store, replace(plan, **change), tmp_path, executor)


def test_a_changed_custom_calculator_is_stale(source, executor, tmp_path):
    def build_sample_plan(index):
        def calculator(x):
            return x[index]

        return Plan.build({"value": {calculator: None}})

    extract_to_store(source, build_sample_plan(0), tmp_path, executor)
    assert record_loads(source, extract_to_store, build_sample_plan(0), tmp_path, executor) == []
    table = extract_to_store(source, build_sample_plan(1), tmp_path, executor)
    assert table.read([0])[0, 0] == source.signals[0][1]


def test_unrelated_files_are_never_modified(make_source, plan, executor, tmp_path):
    unrelated_file = tmp_path / "part-000000.parquet"
    unrelated_file.write_text("unrelated")
    with pytest.raises(InputError, match=r"did not write: 'part-000000\.parquet'"):
        extract_to_directory(make_source(), plan, tmp_path, executor)
    with pytest.raises(InputError, match="is a file"):
        extract_to_store(make_source(), plan, unrelated_file, executor)

    out = tmp_path / "out"
    extract_to_directory(make_source(0), plan, out, executor)
    unrelated_file = unrelated_file.rename(out / unrelated_file.name)
    extract_to_directory(make_source(1), plan, out, executor)
    assert unrelated_file.read_text() == "unrelated"


def test_pruning_preserves_kept_tables_and_unrelated_files(make_source, plan, executor, tmp_path):
    extract_to_directory(make_source(3), plan, tmp_path, executor)
    tables = [extract_to_store(make_source(seed), plan, tmp_path, executor) for seed in range(3)]
    notes = tmp_path / tables[1].directory.path / "notes.txt"
    notes.write_text("unrelated")
    prune_store(tmp_path, keep=tables[:1])
    assert_table_matches(tables[0], make_source(0), plan)
    assert_parquet_matches(tmp_path, make_source(3), plan)
    assert list(notes.parent.iterdir()) == [notes]
    assert not (tmp_path / tables[2].directory.path).exists()


def test_newer_format_is_rejected(source, plan, executor, tmp_path):
    extract_to_directory(source, plan, tmp_path, executor)
    (tmp_path / "_tsclf" / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        extract_to_directory(source, plan, tmp_path, executor)


def test_a_store_of_arrays_can_be_a_url(source, plan, executor):
    assert_table_matches(
        extract_to_store(source, plan, f"memory://{uuid.uuid4().hex}", executor), source, plan
    )


def test_other_fitted_constants_under_the_same_names_are_stale(source, executor, tmp_path):
    fitted = Plan(tuple(fit_convolution_features(source.signals, 5)))
    changed = Plan(tuple(f._replace(params=f.params | {"weights": [9.0]}) for f in fitted.features))
    for plan in (fitted, changed):
        assert_table_matches(extract_to_store(source, plan, tmp_path, executor), source, plan)


def test_comment_in_custom_calculator_does_not_invalidate_the_table(source, executor, tmp_path):
    def build_plan_from_source(text):
        (tmp_path / "calculator.py").write_text(text)
        return Plan.build(
            {"value": {runpy.run_path(tmp_path / "calculator.py")["calculator"]: None}}
        )

    original, other = (
        "def calculator(x):\n    return x[0]\n",
        "def calculator(x):\n    return x[1]\n",
    )
    commented = "# A comment.\n\ndef calculator(x):\n    # The first.\n    return x[0]\n"
    extract_to_store(source, build_plan_from_source(original), tmp_path / "store", executor)
    assert not record_loads(
        source, extract_to_store, build_plan_from_source(commented), tmp_path / "store", executor
    )
    assert record_loads(
        source, extract_to_store, build_plan_from_source(other), tmp_path / "store", executor
    )
    documented = f'"""About it."""\n{commented}'
    assert dump_syntax_tree(documented) == dump_syntax_tree(original) != dump_syntax_tree(other)


def test_concurrent_run_does_not_remove_temporary_files(
    source, plan, executor, tmp_path, monkeypatch
):
    def replace_during_other_run(temporary_file, file, replace=os.replace):
        with create_scratch_directory(tmp_path):
            replace(temporary_file, file)

    monkeypatch.setattr(os, "replace", replace_during_other_run)
    extract_to_directory(source, plan, tmp_path, executor)
    assert_parquet_matches(tmp_path, source, plan)
