import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tsclf.core.records import Predictions
from tsclf.tasks.reporting import load_reporter


def test_loading_reporters_imports_no_page_code():
    script = """
import sys
from tsclf.tasks.reporting import load_reporter
load_reporter("classification"), load_reporter("regression")
print([name for name in ("tsclf.report", "jinja2", "vl_convert") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("task", "classes", "values", "expected"),
    [
        ("classification", np.array([1.0, 2.0]), [[0.2, 0.8], [0.7, 0.3]], [2.0, 1.0]),
        ("regression", None, [0.5, 1.5], [0.5, 1.5]),
    ],
)
def test_predictions_round_trip_through_columns(metadata, task, classes, values, expected):
    reporter = load_reporter(task)
    predictions = Predictions(metadata(2), classes, np.array(values), task=task)
    table = pd.DataFrame(reporter.to_columns(predictions))
    assert table["prediction"].tolist() == expected
    assert reporter.from_columns(table, None if classes is None else ["1", "2"]).tolist() == values
