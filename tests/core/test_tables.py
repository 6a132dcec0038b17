import contextlib
import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tomobench.core.errors import InputError
from tomobench.core.tables import read_numbers, read_table, write_table


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "name,dose_ugy\na b,1.5\nc,-20\n",
        "\ufeffName;Dose (\u00b5Gy)\r\na b;1,5\r\nc;\u221220\r\n",
        "Doses, by hand\n\nname\tdose_ugy\tnote\na b\t1.5\n\t\t\nc\t-2e1\tlow",
        'sep=,\n,"dose_ugy", "name",,\n,"1,5", "a b",,\n,-20,c ,,\n',
        "name,dose_ugy\ra b,1.5\r# second day\rname,dose_ugy\rc,-20\r",
    ],
)
def test_ways_of_saving_give_the_same_table(saved, text):
    table = read_table(saved(text), ["name", "dose_ugy"])
    assert (table.texts("name"), table.numbers("dose_ugy").tolist()) == (["a b", "c"], [1.5, -20])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,5\nb,"1,234"', "line 3: x '1,234' could mean 1234 or 1.234"),
        ('a,"1,5"\nb,2.5', "line 2: x '1,5' has a comma"),
        ("a,1,5", "line 2 has 3 cells"),
        ("a,1\nb,", "line 3: x '' is empty"),
        ("a,nan", "not a number"),
        ("a,1e999", "not a number"),
        ("a,5 mR", "no unit"),
        ('a,1\n"b,2\nc,3', "quote"),
        ("", "no rows"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(saved, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(f"name,x\n{rows}\n"), ["name", "x"]).numbers("x")


def test_columns_are_mapped_and_rows_selected(saved):
    path = saved("Study,Day,Value\nA,1,10\nb,1,20\nB,2.0,30\n")
    assert read_table(path, ["x"], columns={"x": "value"}, where={"study": "B", "day": "2"}).numbers("x") == [30]
    with pytest.raises(InputError, match=r"no column x\. Its headings are: Study, Day, Value"):
        read_table(path, ["x"])
    with pytest.raises(InputError, match="no row where study is C"):
        read_table(path, ["value"], where={"study": "C"})


@pytest.mark.parametrize(
    "text",
    [
        "-20\n0.5\n20\n",
        "\ufeff-20,0\r\n0,5\r\n\r\n20,0",
        "Scan 3, Monday\nAngle\n-20\n.5\n+20\n",
        "2024 scan\nangle\n-20\n.5\n+20\n",
        "# angles\n-2.0e+01\n5.0e-01\n2.0e+01\n",
        "view,angle (deg)\n1,-20\n2,0.5\n3,20\n",
        "view angle_deg\n1 -20\n2 0.5\n3 20\n",
    ],
)
def test_an_angles_file(saved, text):
    assert read_numbers(saved(text), "angle_deg").tolist() == [-20, 0.5, 20]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "angle\n",
        "1\ntwo\n3\n",
        "1;10\n2;20\n",
        "1,10\n2,20\n",
        "view,tilt\n1,10\n2,20\n",
        "nan\n1\n2\n",
        "1O\n20\n",
    ],
)
def test_a_doubtful_angles_file_is_refused(saved, text):
    with pytest.raises(InputError, match=r"table\.csv"):
        read_numbers(saved(text), "angle_deg")


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('x1.,;"\t \n\r#-e\0', max_size=25))
def test_any_text_is_read_or_refused(saved, text):
    with contextlib.suppress(InputError):
        assert read_numbers(saved(text), "x").size
    with contextlib.suppress(InputError):
        assert read_table(saved(text), ["x"]).numbers("x").size


def test_written_text_cannot_become_a_formula(tmp_path):
    path = write_table(tmp_path / "out.csv", ["name", "x"], [["=1+1", -2.5], [" @SUM(A1)", "-3"], ['é,"', 0]])
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-2.5"], ["' @SUM(A1)", "-3"], ['é,"', "0"]]


@pytest.mark.parametrize("first", ["#DIV/0!", "#N/A", "(20.5)", "about -20.5", "\uff0d\uff12\uff10"])
def test_a_spoiled_first_number_is_not_taken_for_a_title(saved, first):
    with pytest.raises(InputError, match="line 2"):
        read_numbers(saved(f"angle_deg\n{first}\n0\n20.5\n"), "angle_deg")


def test_a_final_full_stop_makes_no_new_label(saved):
    assert read_table(saved("reader\nAnn\nAnn.\nAnn\n"), ["reader"]).texts("reader") == ["Ann"] * 3
