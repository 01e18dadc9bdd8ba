import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import tsclf
from tsclf import InputError
from tsclf.core.errors import TsclfWarning
from tsclf.io.formats import compute_stamp, find_inputs

pytestmark = pytest.mark.filterwarnings("error::tsclf.core.errors.TsclfWarning")


def list_relative_paths(data, **how):
    return [file.relative_path for file in find_inputs(data, **how)]


def test_directory_files_are_read_or_listed_in_one_warning(write_file, tmp_path):
    for name in ("b10.csv", "b2.CSV.gz", "sub/c.ndjson", "d.dat", "README.txt", "_old.csv"):
        write_file("x\n1\n", name)
    for name in (".DS_Store", "_SUCCESS", "~$open.xlsx", "labels.csv"):
        write_file("", name)
    with pytest.warns(TsclfWarning, match=r"3 file.*'README.txt', '_old.csv', 'd.dat'") as caught:
        result = list_relative_paths(tmp_path, excluded=tmp_path / "labels.csv")
    assert (result, len(caught)) == (["b2.CSV.gz", "b10.csv", "sub/c.ndjson"], 1)


def test_dat_files_are_a_fallback_and_a_directory_without_data_raises(write_file, tmp_path):
    write_file("1\n", "text/a.dat")
    write_file("", "pictures/a.png")
    assert list_relative_paths(tmp_path / "text") == ["a.dat"]
    with pytest.raises(InputError, match=r"contains no data, only 'a.png'"):
        find_inputs(tmp_path / "pictures")


def test_run_directory_inside_the_input_is_excluded(write_file, tmp_path):
    run_files = ["held_out.parquet", "report.html", "tables/scores.csv"]
    for name in ("a.csv", *(f"run/{name}" for name in run_files)):
        write_file("x\n1\n", name)
    write_file(json.dumps({"format": 1, "files": run_files}), "run/tsclf-manifest.json")
    write_file("{}", "store/table/_tsclf/manifest.json")
    write_file("", "store/table/part-00000.parquet")
    assert (
        list_relative_paths(tmp_path) == list_relative_paths(tmp_path / "**" / "*.csv") == ["a.csv"]
    )


def test_relative_path_starts_after_the_glob_prefix(write_file, tmp_path):
    write_file("x\n1\n", "dev1/a.csv")
    assert (
        list_relative_paths(tmp_path / "*" / "a.csv")
        == list_relative_paths(tmp_path)
        == ["dev1/a.csv"]
    )


def test_brackets_in_an_existing_directory_name_are_literal(write_file, tmp_path):
    write_file("x\n1\n", "ecg [2024]/a.csv")
    assert list_relative_paths(tmp_path / "ecg [2024]" / "*.csv") == ["a.csv"]


def test_skip_bad_files_skips_a_corrupt_archive(write_file, tmp_path):
    write_file("id,x\na,1\na,5\n", "a.csv")
    write_file("no archive", "b.csv.zip")
    with pytest.warns(TsclfWarning, match=r"b\.csv\.zip"):
        assert len(tsclf.read(tmp_path, skip_bad_files=True)) == 1


def test_symlinked_directories_are_followed_once(write_file, tmp_path):
    write_file("x\n1\n", "elsewhere/a.csv")
    write_file("x\n1\n", "in/b.csv")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    assert list_relative_paths(tmp_path / "in") == ["b.csv", "linked/a.csv"]


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_archive_is_read_as_a_directory(read_columns, write_file, tmp_path, form):
    write_file("x\n0.5\n", "in/a.csv")
    assert read_columns(shutil.make_archive(tmp_path / "one", form, tmp_path / "in")) == {
        "x": [0.5]
    }
    write_file("x\n1.5\n", "in/sub/b.csv.gz")
    archive = shutil.make_archive(tmp_path / "two", form, tmp_path / "in")
    assert read_columns(archive) == {"x": [0.5, 1.5]}
    assert list_relative_paths(archive) == ["a.csv", "sub/b.csv.gz"]
    assert read_columns(f"{archive}/a.csv") == {"x": [0.5]}


def test_corrupt_or_oversized_archive_raises_with_its_cause(
    read_columns, write_file, tmp_path, monkeypatch
):
    with pytest.raises(InputError, match=r"Cannot read .*a.tar.gz"):
        read_columns(write_file("x\n1\n", "a.tar.gz"))
    write_file("x\n1\n", "in/a.csv")
    write_file("x\n1\n", "in/b.csv")
    monkeypatch.setattr("tsclf.io.formats.locate._MAX_TAR_BYTES", 1)
    with pytest.raises(InputError, match=r"archive of 2 files.*Unpack"):
        read_columns(shutil.make_archive(tmp_path / "two", "gztar", tmp_path / "in"))


def test_a_chain_of_urls_is_read(read_columns, write_file, tmp_path):
    write_file("x\n0.5\n", "in/a.csv")
    archive = shutil.make_archive(tmp_path / "z", "zip", tmp_path / "in")
    for inside in ("a.csv", "*.csv", ""):
        assert read_columns(f"zip://{inside}::{archive}") == {"x": [0.5]}


@pytest.fixture
def http_url(tmp_path):
    class QuietHandler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_keeps_its_host_port_and_query(read_columns, write_file, tmp_path, http_url):
    write_file("x\n0.5\n", "in/a.csv.gz")
    pd.DataFrame({"x": [1.5]}).to_parquet(tmp_path / "in" / "b.parquet")
    assert read_columns(f"{http_url}/in/a.csv.gz?token=a.b") == {"x": [0.5]}
    assert read_columns(f"{http_url}/in/b.parquet?v=1") == {"x": [1.5]}
    assert read_columns(f"{http_url}/in/") == {"x": [0.5, 1.5]}
    with pytest.raises(InputError, match="There is no file"):
        read_columns(f"{http_url}/c.csv")


def test_modified_http_file_is_downloaded_again(read_columns, write_file, http_url):
    stamps = set()
    for value in (0.5, 1.5):
        write_file(f"x\n{value}\n")
        assert read_columns(f"{http_url}/data.csv") == {"x": [value]}
        stamps.add(compute_stamp(find_inputs(f"{http_url}/data.csv")[0]))
    assert len(stamps) == 2


def test_names_in_an_http_listing_are_decoded(write_file, http_url):
    for name in ("a 1.csv", "é 50%.csv"):
        write_file("time,x\n0,0.5\n1,1.5\n", f"in/{name}")
    assert list(tsclf.read(f"{http_url}/in/").ids) == ["a 1", "é 50%"]
