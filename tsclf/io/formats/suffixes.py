"""File name suffixes, by format."""

TEXT = (".csv", ".tsv", ".txt", ".ts")
PARQUET = (".parquet", ".pq")
NUMPY = (".npy", ".npz")
JSON_LINES = (".jsonl", ".ndjson")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MATLAB = (".mat",)
EDF = (".edf", ".bdf")
WFDB = (".hea",)

TABLES = (*TEXT, *PARQUET, *NUMPY, *JSON_LINES, *EXCEL)
RECORDINGS = (*MATLAB, *EDF)
FALLBACK_TEXT = (".dat", ".data", ".log", ".tab", ".asc", ".part")
"""Read as text only if the directory has no file with a known suffix."""
UNSUPPORTED = (".h5", ".hdf5", ".nc", ".pkl", ".pickle", ".arff", ".feather", ".arrow", ".wav")
UNSUPPORTED_ARCHIVES = (".7z", ".rar")
