"""One recording, and functions that save it in each format."""

import edfio
import h5py
import numpy as np
import openpyxl
import pandas as pd
from scipy.io import savemat

RATE = 10
# Integers, which every format stores exactly.
LEFT, RIGHT = np.random.default_rng(0).integers(-99, 99, (2, 60)).astype(float)
FRAME = pd.DataFrame({"time": np.arange(60) / RATE, "left": LEFT, "right": RIGHT})


def save_edf(path, signals=None, annotations=None):
    kind, signal = (
        (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    )
    ranges = {"physical_range": (-100, 100), "digital_range": (-100, 100)}
    signals = {"left": (LEFT, RATE), "right": (RIGHT, RATE)} if signals is None else signals
    edf_annotations = annotations and [edfio.EdfAnnotation(*mark) for mark in annotations]
    kind(
        [signal(*pair, label=n, **ranges) for n, pair in signals.items()],
        annotations=edf_annotations,
    ).write(path)
    return path


def save_wfdb(path, rows=slice(None)):
    lines = [f"{path.stem}.dat 16 1(0)/mV 16 0 0 0 0 {name}" for name in ("left", "right")]
    path.write_text("\n".join([f"{path.stem} 2 {RATE} {len(LEFT[rows])}", *lines, ""]))
    np.column_stack([LEFT, RIGHT])[rows].astype("<i2").tofile(path.with_suffix(".dat"))
    return path


def save_mat(path, variables):
    savemat(path, variables)
    return path


def save_mat_73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            is_text = isinstance(value, str)
            file[name] = np.atleast_2d([*map(ord, value)] if is_text else value).T
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


VECTORS = {name: column.to_numpy() for name, column in FRAME.items()}
SAVERS = {
    "a.edf": save_edf,
    "a.bdf": save_edf,
    "a.hea": save_wfdb,
    "a.mat": lambda path: save_mat(path, VECTORS),
    "v73.mat": lambda path: save_mat_73(path, VECTORS),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.ndjson": lambda path: FRAME.to_json(path, orient="records", lines=True),
}
