"""Time and peak memory as the data grows. It needs about 10 GB of temporary disk space.

With a baseline, each command also runs from that older checkout, which may need 25 GB.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows, run_measured

BLOCK_SIZE = 20_000


def save_repeated(beats: np.ndarray, labels: np.ndarray, count: int, path: Path) -> None:
    """Write `count` beats in the packed layout, by repeating `beats` with 1% noise."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, count, BLOCK_SIZE):
            ids = np.arange(first, first + BLOCK_SIZE)
            block = beats[ids % len(beats)]
            block = (block * rng.normal(1, 0.01, block.shape)).round(5)
            texts = pa.array(block.ravel()).cast(pa.string())
            lists = pa.ListArray.from_arrays(np.arange(BLOCK_SIZE + 1) * beats.shape[1], texts)
            table = {
                "id": ids,
                "beat": pc.binary_join(lists, ","),
                "label": labels[ids % len(beats)],
            }
            csv.write_csv(pa.table(table), file, csv.WriteOptions(include_header=first == 0))


def _save_long_record(header: Path, repeat_count: int, directory: Path) -> Path:
    """Write a half-hour MIT-BIH record `repeat_count` times in succession."""
    first, *signals = header.read_text().splitlines()[:3]
    name, leads, rate, length = first.split()[:4]
    (directory / f"{name}.dat").write_bytes(header.with_suffix(".dat").read_bytes() * repeat_count)
    lines = [f"{name} {leads} {rate} {int(length) * repeat_count}", *signals]
    (directory / header.name).write_text("\n".join(lines) + "\n")
    return directory / header.name


def _save_motion_windows(directory: Path, path: Path) -> int:
    """Write the labelled windows of HAPT as arrays, which every version of tsclf reads."""
    windows = tsclf.read(
        directory,
        path_pattern="{kind}_exp{id:d}_user{group}.txt",
        columns="x,y,z",
        window=128,
        step=64,
        labels=directory / "labels.txt",
        label_columns="id,_,label,start,end",
    )
    np.savez(path, X=list(windows), y=windows.labels.astype(int))
    return len(windows)


def _save_many_channels(path: Path) -> None:
    """Write noise, with a bump in one channel of one class."""
    X, y = np.random.default_rng(0).normal(size=(200, 1_024, 50)), np.arange(200) % 2
    X[:, 7, 20:30] += y[:, None]
    np.savez(path, X=X.astype(np.float32), y=y)


class _Checkout:
    """Runs the commands of one checkout, each with an empty output directory."""

    def __init__(self, source: Path, scratch: Path) -> None:
        self.source, self.scratch, self.out = source.resolve(), scratch, scratch / "out"

    def run(self, command: str, *arguments: object) -> tuple[float, int, int]:
        """Return seconds, peak memory and output bytes. `MODEL` denotes the last saved model."""
        shutil.rmtree(self.out, ignore_errors=True)
        arguments = tuple(
            self.scratch / "model.tsclf" if argument == "MODEL" else argument
            for argument in arguments
        )
        out = self.out / "p.csv" if command == "predict" else self.out
        argv = [sys.executable, "-P", "-m", "tsclf", command, *arguments, "--out", out]
        seconds, peak = run_measured(argv, PYTHONPATH=str(self.source))
        return seconds, peak, sum(f.stat().st_size for f in self.out.rglob("*") if f.is_file())

    def save_model(self) -> None:
        shutil.copy(self.out / "model.tsclf", self.scratch)


def measure(context: BenchmarkContext) -> TableRows:
    current = _Checkout(Path(__file__).parents[2], context.scratch_directory / "ours")
    baseline = context.baseline and _Checkout(context.baseline, context.scratch_directory / "older")
    checkouts = [current, baseline] if baseline else [current]

    def measure_row(
        title: str, *arguments: object, skip_baseline: bool = False
    ) -> dict[str, object]:
        seconds, peak, disk = current.run(*arguments)
        row = {"Work": title, "Seconds": f"{seconds:.1f}", "Peak memory": _format_gigabytes(peak)}
        row["On disk"] = _format_gigabytes(disk)
        if baseline and skip_baseline:
            row |= {"Baseline": "", "Ratio": ""}
        elif baseline:
            baseline_seconds, peak, disk = baseline.run(*arguments)
            sizes = f"{_format_gigabytes(peak)}, {_format_gigabytes(disk)} on disk"
            row["Baseline"] = f"{baseline_seconds:.1f} s, {sizes}"
            row["Ratio"] = f"{baseline_seconds / seconds:.2f}"
        return row

    for checkout in checkouts:  # compiles the kernels
        checkout.run("demo")
    beats, labels = context.load_beats()
    files = {count: context.scratch_directory / f"{count}.csv" for count in (100_000, 1_000_000)}
    for count, path in files.items():
        save_repeated(beats, labels, count, path)
        yield measure_row(f"`train`, {count:,} beats", "train", path)
        for checkout in checkouts if count == min(files) else ():
            checkout.save_model()
    for count, path in files.items():
        yield measure_row(
            f"`extract`, {count:,} beats", "extract", path, skip_baseline=count == max(files)
        )
    for count, path in files.items():
        yield measure_row(f"`predict`, {count:,} beats", "predict", "MODEL", path)
    np.save(long := context.scratch_directory / "long.npy", beats[beats != 0][None, :100_000])
    yield measure_row("`extract`, one series of 100,000 samples", "extract", long)
    _save_many_channels(wide := context.scratch_directory / "channels.npz")
    # Version 0.1.0 runs out of memory on it.
    yield measure_row(
        "`train`, 200 series of 1,024 channels",
        "train",
        wide,
        "--axes",
        "series,channel,time",
        skip_baseline=True,
    )

    if context.data_directory:
        count = _save_motion_windows(
            context.data_directory / "hapt", motion := context.scratch_directory / "hapt.npz"
        )
        yield measure_row(f"`train`, {count:,} HAPT windows of 6 x 128", "train", motion)
        records = context.data_directory / "mitdb"
        for checkout in checkouts:
            checkout.run("train", *sorted(records.glob("10?.hea")))
            checkout.save_model()
        for hours in (2, 24):
            record = _save_long_record(records / "100.hea", 2 * hours, context.scratch_directory)
            title = f"`predict`, an ECG record of {hours} hours, with detection"
            yield measure_row(title, "predict", "MODEL", record)


def _format_gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
