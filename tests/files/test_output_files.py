import re

import numpy as np
import pytest

from nmgen import InputError
from nmgen.files.estimates import read_covariance, read_estimates
from nmgen.files.individuals import read_individuals
from nmgen.files.tables import read_tables

from support import model_of

STREAM = "$PROB\n$PRED\nY=THETA(1)+ETA(1)+EPS(1)\n$THETA (0,1)\n$OMEGA 1 2\n$SIGMA 1 FIX\n"
NAMES = ' ITERATION ,THETA1 ,"OMEGA(1,1)",OMEGA(2,2) ,OMEGA(2,1) ,SIGMA(1,1) ,OBJ\n'
EXT = (
    f"TABLE NO. 1: First Order: Problem=1\n{NAMES} -1000000000,1,1,1,0,1,9\n"
    f"TABLE NO. 2: Laplacian: Problem=1\n{NAMES} 0,1,1,1,0,1,9\n"
    " -1000000000,2.5E+00,0.1,2.0-101,0,1,-7.5\n -1000000001,0.2,1E+10,0,0,0,0\n"
    f"TABLE NO. 1: First Order: Problem=2\n{NAMES} -1000000000,8,1,1,0,1,9\n"
)
PHI = "TABLE NO. 1: ITS\n SUBJECT_NO ID PHI(1) PHC(1,1) OBJ\n 1 7 0.5 1 3.25\n 2 9 -0.5 1 4.25\n"


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "output").write_text(text, encoding="utf-8")
        return tmp_path / "output"

    return file


def test_estimates_are_those_of_the_first_problems_last_step(file):
    found = read_estimates(file(EXT), model_of(STREAM))
    assert found[:5] == ([2.5], [[0.1, 0], [0, 2e-101]], [[1]], -7.5, "Laplacian")
    assert found.standard_errors == {"THETA1": 0.2}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(0,1)", "(0,1) 3", "1 THETAs and the stream has 2"),
        ("(0,1)", "(0,1,2)", "outside the stream's bounds"),
        ("(0,1)", "1 FIX", "fixed to 1"),
        ("1 2\n", "1\n", "2 ETAs"),
        ("1 2\n", "BLOCK(1) 1\n$OMEGA BLOCK(1) SAME\n", r"OMEGA\(2,2\)"),
        ("$SIGMA 1", "$SIGMA 2", r"SIGMA\(1,1\)"),
    ],
)
def test_estimates_of_another_model(file, old, new, message):
    with pytest.raises(InputError, match=f"belongs to another model: .*{message}"):
        read_estimates(file(EXT), model_of(STREAM.replace(old, new)))


@pytest.mark.parametrize("end", [" 0,1,1,1", " -1000000000,2.5", ",2.0-101", "7.5"])
def test_an_ext_that_is_cut_short(file, end):
    text = EXT[: EXT.index(end)]
    with pytest.raises(InputError, match=r"cut short|not a number"):
        read_estimates(file(text))


def test_an_ext_whose_iterations_a_spreadsheet_has_rounded(file):
    with pytest.raises(InputError, match="spreadsheet"):
        read_estimates(file(re.sub("-100000000[01]", "-1.00E+09", EXT)))


def test_a_damaged_title_is_not_taken_for_a_file_cut_short(file):
    with pytest.raises(InputError, match=r":2: .*not as NONMEM writes it"):
        read_tables(file(PHI.replace("TABLE NO. 1: ITS", "TABLE\xa0NO. 1: Iterative Two Stage")))


def test_a_termination_code_that_is_no_number(file):
    assert (
        read_estimates(
            file(f"{NAMES} -1000000000,1,1,1,0,1,9\n -1000000007,NaN,0,0,0,0,0\n")
        ).termination
        is None
    )


def test_phi(file):
    found = read_individuals(file(PHI), np.array([7.0, 9]), 1)
    assert (found.values.tolist(), found.has_mu) == ([[0.5], [-0.5]], True)


@pytest.mark.parametrize(
    ("ids", "count", "message"),
    [([7, 9], 2, "another model"), ([7, 8], 1, "other data"), ([7, 9, 10], 1, "cut short")],
)
def test_phi_of_another_run(file, ids, count, message):
    with pytest.raises(InputError, match=message):
        read_individuals(file(PHI), np.array(ids, float), count)


def test_repeated_headers_continue_a_table(file):
    (table,) = read_tables(file("TABLE NO.  1\n ID DV\n 1 2\n" * 2))
    assert table.column("DV") == [2, 2]


def test_a_table_cut_inside_its_last_number(file):
    with pytest.raises(InputError, match="cut short"):
        read_tables(file(" ID DV\n 1.0E+00 2.0E+01\n 1.0E+00 2.0"))


def test_covariance(file):
    text = "TABLE NO. 1: FO\n NAME THETA1 OMEGA(1,1)\n THETA1 4 1\n OMEGA(1,1) 1 9\n"
    assert read_covariance(file(text))["OMEGA(1,1)"] == {"THETA1": 1, "OMEGA(1,1)": 9}
    with pytest.raises(InputError, match="cut short"):
        read_covariance(file(text.removesuffix(" OMEGA(1,1) 1 9\n")))
