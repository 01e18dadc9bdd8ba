import os
import pickle
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tsclf.core.errors import InputError
from tsclf.core.files import (
    ResolvedPath,
    check_output,
    find_outputs,
    open_atomic,
    open_output,
    write_text,
)
from tsclf.io.formats.locate import find_files
from tsclf.workflow.runs import lock_output_directory

PREDICTIONS = "id,prediction,proba_a\n1,a,1\n"
RELEASED = Path(__file__).parent / "formats" / "1"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_failed_write_keeps_the_old_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "new" / "out.csv"
    write_text(path, PREDICTIONS)
    for opened in (open_atomic(path), open_output(path, "predictions")):
        with pytest.raises(RuntimeError), opened as file:
            file.write(b"half")
            raise RuntimeError
    assert path.read_text() == PREDICTIONS
    assert list(path.parent.iterdir()) == [path]


def test_a_name_with_pattern_characters_is_taken_literally(tmp_path):
    directory = tmp_path / "run[1]"
    for text in ("first", "second"):
        write_text(directory / "a[b].csv", text)
    assert [(p.name, p.read_text()) for p in directory.iterdir()] == [("a[b].csv", "second")]


@pytest.mark.parametrize(
    "given", ["in/a.csv", "in/../in/a.csv", "~/in/a.csv", "in", "i*", "in/*.csv", "link", "links"]
)
@pytest.mark.parametrize("out", ["in/a.csv", "~/in/a.csv", "link"])
def test_an_input_is_not_replaced_under_any_name(home, given, out):
    write_text("in/a.csv", PREDICTIONS)
    Path("links").mkdir()
    for link in ("link", "links/b.csv"):
        Path(link).symlink_to(home / "in" / "a.csv")
    check_output(out, "predictions", [None, pd.DataFrame(), "other.csv"])
    with pytest.raises(InputError, match="among the inputs"):
        check_output(out, "predictions", [None, ["other.csv", given]])


def test_only_a_file_of_the_same_kind_is_replaced_whatever_its_suffix(tmp_path):
    samples = {
        "model": [(RELEASED / "run" / "model.tsclf").read_bytes()],
        "config": [(RELEASED / "run" / "config.toml").read_bytes()],
        "predictions": [
            PREDICTIONS.encode(),
            b"id,label_0,label_1\r\n",
            b"id,start,end,prediction,lower,upper\n",
            pd.DataFrame({"id": [1], "prediction": [2]}).to_parquet(),
        ],
        "page": ["<!doctype html>\n<title>Run · tsclf</title>".encode()],
        "figure": [b"\x89PNG\r\n", b"<svg>"],
        None: [
            b"id,x,label\n1,2,a\n",
            b"id,x,y,prediction\n1,2,3,a\n",
            b"id,prediction,x_0,x_1\n1,a,2,3\n",
            b"\n\xff\xfe",
            b"# a comment\n",
            b"[project]\nname = 'mine'\n",
            b"<!doctype html><title>Mine</title>",
            pd.DataFrame({"id": [1], "x": [2]}).to_parquet(),
        ],
    }
    path = tmp_path / "file.tsclf"
    for kind in filter(None, samples):
        for actual_kind, contents in samples.items():
            for content in contents:
                path.write_bytes(content)
                if actual_kind == kind:
                    check_output(path, kind)
                    continue
                with pytest.raises(InputError, match="not replaced"), open_output(path, kind):
                    pass
                assert path.read_bytes() == content


@pytest.mark.parametrize("given", ["in", "in/*.csv"])
def test_earlier_predictions_are_excluded_from_the_input(home, given):
    write_text("in/a.csv", "id,x\n1,2\n")
    write_text("in/p.csv", PREDICTIONS)
    check_output("in/p.csv", "predictions", [given])
    assert [file.location.name for file in find_files([given])] == ["a.csv"]


def test_directory_or_path_below_a_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Give the name of a file"):
        check_output(tmp_path, "model")
    write_text(tmp_path / "a", "")
    with pytest.raises(InputError, match="a directory is required"):
        check_output(tmp_path / "a" / "b" / "c", "model")


def test_a_link_is_written_through(home):
    write_text("a.csv", PREDICTIONS)
    Path("link.csv").symlink_to("a.csv")
    with open_output("~/link.csv", "predictions") as file:
        file.write(b"new")
    assert Path("link.csv").is_symlink() and Path("a.csv").read_text() == "new"


def test_outputs_are_distinguished_from_user_files():
    paths = ResolvedPath.from_location(RELEASED).filesystem.find(str(RELEASED))
    outputs = {
        Path(path).name for path in find_outputs(ResolvedPath.from_location(RELEASED), paths)
    }
    assert {"held_out.parquet", "part-000000-4a723e9b4b055386.parquet"} < outputs
    assert "beats.csv" not in outputs
    with pytest.raises(InputError, match="belongs to the results"):
        check_output(RELEASED / "run" / "held_out.parquet", "predictions")


def test_only_temporary_files_of_dead_processes_are_removed(tmp_path):
    program = (
        "import os, sys; from tsclf.core.files import open_output\n"
        "with open_output(sys.argv[1], 'model'): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "killed"], check=False)
    assert list(tmp_path.glob(".tsclf-draft-*"))
    with open_output(tmp_path / "a", "model"), open_output(tmp_path / "b", "model"):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_second_run_waits_for_the_directory_lock(home):
    order = []

    def claim_second():
        with lock_output_directory(home / "run", "run"):
            order.append("second")

    with lock_output_directory("~/run", "run") as directory:
        assert directory == home / "run"
        (thread := threading.Thread(target=claim_second)).start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_run_is_not_written_among_extracted_features():
    with (
        pytest.raises(InputError, match="extracted"),
        lock_output_directory(RELEASED / "store", "run"),
    ):
        pass


def test_run_does_not_replace_its_input_config(home):
    write_text("run/config.toml", "[model]")
    write_text("run/tsclf-manifest.json", '{"format": 1, "files": ["config.toml"]}')
    claim = lock_output_directory("run", "run", ["run/config.toml"])
    with pytest.raises(InputError, match="among the inputs"), claim:
        pass


def test_archive_path_is_valid_after_chdir_and_pickling(home):
    with zipfile.ZipFile("z.zip", "w") as archive:
        archive.writestr("in/a.csv", "text")
    root, file = (
        ResolvedPath.from_location("zip://::z.zip"),
        ResolvedPath.from_location("zip://in/a.csv::z.zip"),
    )
    with ResolvedPath.from_location("zip://in/a.csv::z.zip").open() as stream:
        stream.seek(1)
    with pytest.raises(InputError, match="only be read"):
        check_output("zip://p.csv::z.zip", "predictions")
    os.chdir(home.parent)
    assert root / "in" / "a.csv" == file == file.parent.list_children()[0]
    for resolved in (
        pickle.loads(pickle.dumps(file)),
        ResolvedPath.from_location(str(root / "in/a.csv")),
    ):
        with resolved.open() as stream:
            assert stream.read() == b"text"


@pytest.mark.parametrize(
    ("path", "url", "sibling"),
    [
        ("/d/a.csv", "sftp://me@host:22/d/a.csv", "sftp://me@host:22/d/b"),
        ("d/a.csv", "s3://d/a.csv?versionId=1", "s3://d/b?versionId=1"),
        ("http://h:8/a.csv?k=/v", "http://h:8/a.csv?k=/v", "http://h:8/b?k=/v"),
    ],
)
def test_sibling_path_keeps_host_port_and_query(path, url, sibling):
    resolved = ResolvedPath(None, path, url)
    assert (resolved.name, str(resolved.parent / "b")) == ("a.csv", sibling)


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_full_disk_error_names_the_output_and_keeps_the_old_file(tmp_path):
    write_text(path := tmp_path / "out.csv", PREDICTIONS)
    program = (
        "import resource, sys; from tsclf.core.files import open_output\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "with open_output(sys.argv[1], 'predictions') as file: file.write(bytes(2000))"
    )
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert result.stderr.strip().endswith(f"File too large: '{path}'")
    assert (path.read_text(), list(tmp_path.iterdir())) == (PREDICTIONS, [path])
