"""s3fs against a moto server on loopback."""

import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import s3fs
from moto.server import ThreadedMotoServer

import tsclf
from tests.io.formats.savers import FRAME, LEFT, RIGHT, SAVERS
from tsclf import InputError
from tsclf.core.files import TEMPORARY_PREFIX, check_output, open_output, write_text

PREDICTIONS = b"id,prediction,proba_a\n1,a,1\n"


@pytest.fixture(scope="module")
def s3():
    """A client for the bucket `data`. The environment directs all clients to the mock server."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setattr("fsspec.config.conf", {})
        s3fs.S3FileSystem.clear_instance_cache()
        client = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
        assert client.s3.meta.endpoint_url == environment["AWS_ENDPOINT_URL"]
        client.mkdir("data")
        yield client
        s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def save_archive(path, archive_format):
    FRAME.to_csv(member := path.parent / "a.csv", index=False)
    shutil.make_archive(path.parent / "a", archive_format, path.parent, member.name)
    member.unlink()


TS_LINE = ":".join(",".join(map(str, samples)) for samples in (LEFT, RIGHT))
ALL_SAVERS = SAVERS | {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.tsv": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "a.parquet": lambda path: FRAME.to_parquet(path, row_group_size=25),
    "a.npy": lambda path: np.save(path, [[LEFT, RIGHT]]),
    "a.npz": lambda path: np.savez_compressed(path, X=[[LEFT, RIGHT]]),
    "a.ts": lambda path: path.write_text(f"@classLabel false\n@data\n{TS_LINE}\n"),
    "a.zip": lambda path: save_archive(path, "zip"),
    "a.tar.gz": lambda path: save_archive(path, "gztar"),
}


@pytest.mark.parametrize("name", ALL_SAVERS)
def test_every_format_is_read_from_s3(s3, read, tmp_path, name):
    ALL_SAVERS[name](tmp_path / name)
    for path in tmp_path.iterdir():
        s3.pipe(f"data/{name}/{path.name}", path.read_bytes())
    options = {} if name.endswith(("npy", "npz", "ts")) else {"window": 60}
    assert read(f"s3://data/{name}/{name}", **options)["samples"] == [[[*LEFT]], [[*RIGHT]]]


def test_csv_on_s3_is_read_in_many_chunks(s3, read, small_parts):
    frame = pd.DataFrame({"id": np.arange(900) // 30, "time": np.arange(900) % 30})
    frame["x"] = np.random.default_rng(0).normal(size=900).round(3)
    s3.pipe("data/long.csv", frame.to_csv(index=False).encode())
    assert read("s3://data/long.csv") == read(frame)


def test_file_added_after_a_listing_is_read(s3):
    s3.pipe("data/logs/a.csv", b"id,time,x\na,0,0.5\na,1,1.5\n")
    assert list(tsclf.read("s3://data/logs").ids) == ["a"]
    s3.pipe("data/logs/b.csv", b"id,time,x\nb,0,0.5\nb,1,1.5\n")
    assert list(tsclf.read("s3://data/logs/b.csv").ids) == ["b"]
    assert list(tsclf.read("s3://data/logs").ids) == ["a", "b"]


def test_output_path_with_brackets_is_literal(s3):
    for _ in range(2):
        with open_output("s3://data/out/run[1]/p[2].csv", "predictions") as file:
            file.write(PREDICTIONS)
    assert s3.find("data/out") == ["data/out/run[1]/p[2].csv"]
    assert s3.cat_file("data/out/run[1]/p[2].csv") == PREDICTIONS


def test_output_never_creates_a_bucket(s3):
    with pytest.raises(InputError, match="bucket 'dtaa' does not exist"):
        check_output("s3://dtaa/out/p.csv", "predictions")
    with pytest.raises(FileNotFoundError):
        write_text("s3://dtaa/out/manifest.json", "{}")
    assert s3.ls("") == ["data"]


def test_features_are_extracted_from_s3_to_a_path_with_brackets(s3):
    s3.pipe("data/series.csv", b"id,time,x\na,0,0.5\na,1,1.5\nb,0,2.5\nb,1,0.25\n")
    tsclf.extract("s3://data/series.csv", out="s3://data/features[1]", features="minimal")
    paths = s3.find("data/features[1]")
    assert not any(TEMPORARY_PREFIX in path for path in paths)
    [part] = [path for path in paths if path.endswith(".parquet")]
    assert list(pd.read_parquet(io.BytesIO(s3.cat_file(part)))["x__maximum"]) == [1.5, 2.5]
