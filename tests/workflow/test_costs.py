import pandas as pd
import pytest

from tsclf import InputError
from tsclf.workflow.costs import read_costs

EXPECTED = ((0, 1.5), (20, 0))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("true,a,b\na,0,1.5\nb,20,0\n", "ab"),
        (";b;a;\nb;0;20;\na;1,5;0;\n", "ab"),
        ("a,true,b,Remarks\n0,a,1.5,mild\n20,b,0,grave\n", "ab"),
        (",0.0,1.0\n0.0,0,1.5\n1.0,20,0\n", "01"),
    ],
)
def test_costs_are_matched_by_class_name(tmp_path, text, classes):
    (tmp_path / "costs.csv").write_text(text)
    assert read_costs(tmp_path / "costs.csv", list(classes)) == EXPECTED


def test_frame_is_accepted_and_gains_raise():
    frame = pd.DataFrame(EXPECTED, index=[*"ab"], columns=[*"ab"])
    assert read_costs(frame, [*"ab"]) == EXPECTED
    with pytest.raises(InputError, match="costs and not gains"):
        read_costs(-frame, [*"ab"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("true,a,b\na,0,high\nb,20,0\n", "line 2.*column 'b'"),
        ("true,a,b\na,0,\nb,20,0\n", "row 'a' and column 'b' is missing"),
        ("true,a,b\na,0,1\na,20,0\n", "2 rows for the class 'a'"),
        ("true,a,c\na,0,1\nb,20,0\n", "0 columns for the class 'b'"),
        ("a,b\n0,1\n20,0\n", "needs a column of true classes"),
    ],
)
def test_invalid_table_raises_with_its_cause(tmp_path, text, cause):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_costs(tmp_path / "costs.csv", [*"ab"])
