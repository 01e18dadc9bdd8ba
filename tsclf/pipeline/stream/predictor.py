"""The stream object: atomic pushes, skipped rows and warnings."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from tsclf.core.config.data import DataConfig
from tsclf.core.domain import Domain, get_domain
from tsclf.core.errors import InputError, SkippedFilesWarning, format_option, warn
from tsclf.core.signals import Signals
from tsclf.core.signals.training_range import warn_about_drift
from tsclf.pipeline.model import Model
from tsclf.pipeline.prediction import predict_batch
from tsclf.pipeline.stream.buffers import SeriesBuffer, Update, WindowBuffer, has_series_rows
from tsclf.pipeline.stream.recording import SkippedRows

_ROW_LOCATION = re.compile(r"[^,]*, row (\d+), ")
_MAX_LEADING_BAD_ROWS = 100
"""If more rows fail before any is accepted, the cause is an option or a column, not a row."""


def can_stream(model: Model, options: DataConfig) -> bool:
    """Whether `model` can predict before a recording has ended."""
    schema = model.schema
    has_domain = type(get_domain(schema)) is not Domain
    return not has_domain and bool(
        options.window or schema.windowing.size or has_series_rows(schema)
    )


class Stream:
    """What `model.stream()` returns. For each id it buffers the rows that later windows need.

    However the rows are split into pushes, the predictions are those of the complete recording.
    """

    def __init__(
        self, model: Model, options: DataConfig, output_options: Mapping[str, Any]
    ) -> None:
        if not can_stream(model, options):
            raise InputError(
                "A stream needs a model of windows, or of a table with a series in each row. Give "
                f"{format_option('window')}, or pass complete recordings to predict."
            )
        self._model, self._output_options = model, output_options
        schema = model.input_schema
        self._is_windowed = bool(options.window or schema.windowing.size)
        self._skips_bad_rows = options.skip_bad_rows
        # `push_valid_rows` locates the rows that the reader rejects, whatever the reason.
        options = options.model_copy(update={"skip_bad_rows": False})
        self._buffer = (
            WindowBuffer(schema, options, self._skips_bad_rows)
            if self._is_windowed
            else SeriesBuffer(schema, options)
        )
        self._has_rows = False
        self._reported_drift: dict[str, set[str]] = {}
        self._skip_counts: Counter[str | None] = Counter()
        """The skipped rows of each open id. None counts those that could not be read."""
        self._total_skip_count = 0
        self._empty_result: tuple[Signals, pd.DataFrame] | None = None

    def push(self, rows: Any) -> pd.DataFrame:
        """Take the next rows, of one recording or of several.

        Parameters
        ----------
        rows : frame, dict, list of dicts or array
            Any number of rows, in order of time for each id. Columns are matched by name.

        Returns
        -------
        DataFrame
            The predictions for the windows that these rows complete, which may be none.

        Raises
        ------
        InputError
            If a row is invalid, unless the stream has `skip_bad_rows=True`. None of `rows` is
            then taken, so they can be corrected and pushed again.
        """
        try:
            return self._apply(self._buffer.prepare_push(rows))
        except InputError:
            if not self._skips_bad_rows:
                raise
        table = self._buffer.convert_to_table(rows)
        frames = list(self.push_valid_rows(table, "Row", range(1, len(table) + 1)))
        return pd.concat(frames or [self._apply(self._buffer.prepare_push([]))], ignore_index=True)

    def close(self, id: Any = None) -> pd.DataFrame:
        """End one recording or all of them. Later rows of a closed id start a new recording.

        Parameters
        ----------
        id : optional
            The id to close. By default every id is closed.

        Returns
        -------
        DataFrame
            For each closed recording whose newest rows are in no window yet, the prediction for a
            window that ends on its last row.
        """
        frame = self._apply(self._buffer.prepare_close(id))
        if id is None:
            count, self._total_skip_count = self._total_skip_count, 0
            self._skip_counts.clear()
            if count > 1:
                warnings.warn(
                    f"Skipped {count:,} rows in total.", SkippedFilesWarning, stacklevel=2
                )
        return frame

    def push_valid_rows(
        self, table: Any, location: str, row_numbers: Sequence[int]
    ) -> Iterator[pd.DataFrame]:
        """Push `table`, and split it on an error, so that only the bad rows are rejected."""
        try:
            update = self._buffer.prepare_push(table)
        except InputError as error:
            message = str(error)
        else:
            if len(frame := self._apply(update)):
                yield frame
            return
        match = _ROW_LOCATION.match(message)
        # The reader names the row of a bad cell. Any other cause is located by bisection.
        row, problem = (int(match[1]), message[match.end() :]) if match else (0, message)
        bounds = sorted({0, max(row - 1, 0), row, (row + len(table)) // 2, len(table)})
        for start, stop in pairwise(bounds):
            if stop == row or len(table) == 1:
                self.reject_row(f"{location} {row_numbers[start]}: {problem}")
            else:
                part = _slice_rows(table, start, stop)
                yield from self.push_valid_rows(part, location, row_numbers[start:stop])

    def reject_row(self, message: str) -> None:
        """Count a bad row if the stream skips them, and raise InputError otherwise."""
        advice = f"{format_option('skip_bad_rows', True)} skips such rows."
        message = message.removesuffix(advice).rstrip()
        if not self._skips_bad_rows:
            raise InputError(f"{message} {advice}") from None
        if not self._has_rows and self._skip_counts[None] >= _MAX_LEADING_BAD_ROWS:
            raise InputError(f"None of the first {_MAX_LEADING_BAD_ROWS} rows is valid. {message}")
        self._count_skipped(SkippedRows(None, 1, message))

    def _apply(self, update: Update) -> pd.DataFrame:
        """Predict and warn before the commit, so that no exception can lose a window."""
        frame = self._predict(update.signals)
        for skipped in update.events.skipped:
            self._count_skipped(skipped)
        for message in update.events.warnings:
            warn(message)
        self._buffer.commit(update)
        self._has_rows = self._has_rows or bool(update.recordings or len(frame))
        for name, recording in update.recordings.items():
            if recording is None:
                self._reported_drift.pop(name, None)
                self._skip_counts.pop(name, None)
        return frame

    def _count_skipped(self, skipped: SkippedRows) -> None:
        """Warn at the 1st, 10th, 100th ... skipped row of an id, to bound the log."""
        previous = self._skip_counts[skipped.id]
        count = self._skip_counts[skipped.id] = previous + skipped.row_count
        self._total_skip_count += skipped.row_count
        if not previous or len(str(count)) > len(str(previous)):
            subject = "" if skipped.id is None else f" of id {skipped.id!r}"
            message = f"Skipped {count:,} row(s){subject} so far. {skipped.reason}"
            warnings.warn(message, SkippedFilesWarning, stacklevel=4)

    def _predict(self, signals: Signals) -> pd.DataFrame:
        # The buffer returns the same empty object for as long as the column types stay the same.
        if self._empty_result and signals is self._empty_result[0]:
            return self._empty_result[1].copy(deep=False)
        model = self._model
        self._warn_of_drift(signals)
        frame = predict_batch(model, signals).to_frame(self._output_options)
        if not len(signals):
            # pandas cannot infer text from no values, and a concatenation needs the same types.
            frame = frame.astype({name: "str" for name in frame if frame[name].dtype == object})
            self._empty_result = signals, frame.copy(deep=False)
        return frame

    def _warn_of_drift(self, signals: Signals) -> None:
        """Warn once per recording and problem. A series in one row is reported in each push."""
        for problem, ids in self._model.training_range.detect_drift(signals).items():
            if not self._is_windowed:
                warn_about_drift([{problem: ids}])
                continue
            for id, id_windows in pd.Series(ids).groupby(ids, sort=False):
                reported = self._reported_drift.setdefault(str(id), set())
                if problem not in reported:
                    reported.add(problem)
                    warn_about_drift([{problem: id_windows.to_numpy()}])


def _slice_rows(table: Any, start: int, stop: int) -> Any:
    """The reader takes any index but the default one for a column, so keep that one default."""
    is_default = isinstance(table, pd.DataFrame) and table.index.identical(
        pd.RangeIndex(len(table))
    )
    return table[start:stop].reset_index(drop=True) if is_default else table[start:stop]
