"""With an output path, the new model must not touch its parent's results."""

import pytest

import nmgen

from support import PLAIN, changed


@pytest.fixture
def emit(tmp_path):
    def run(*changes, parent="run1.mod", output="run2.mod"):
        stream = nmgen.parse(changed(PLAIN, *changes), tmp_path / parent)
        return nmgen.emit(stream, nmgen.transform("logit", eta=1), output=tmp_path / output).text

    return run


def adding(records):
    return ("INTER\n", f"INTER\n{records}\n")


@pytest.mark.parametrize(
    ("parent", "output", "old", "new"),
    [
        ("run1.mod", "run2.mod", "sdtab1", "sdtab2"),
        ("run1.mod", "run2.mod", "RUN1.tab", "run2.tab"),
        ("run1.mod", "run2.mod", "sdtab11", "sdtab11_run2"),
        ("run1.mod", "run2.mod", "sdtab2", "sdtab2_run2"),
        ("run1.mod", "run2.mod", "'a,b.csv'", "'a,b_run2.csv'"),
        ("101.ctl", "102.ctl", "./101par.tab", "./102par.tab"),
        ("base.mod", "my model.mod", "base.tab", "my_model.tab"),
        ("run1.mod", "sub/run2.mod", "tables\\sdtab1", "..\\tables\\sdtab2"),
        ("run1.mod", "sub/run1.mod", "sdtab1", "sdtab1"),
        ("run1.mod", "sub/run1.mod", "/results/sdtab1", "/results/sdtab1_run1"),
    ],
)
def test_tables_are_renamed(emit, parent, output, old, new):
    assert emit(adding(f"$TABLE ID FILE={old}"), parent=parent, output=output).endswith(
        f"FILE={new}\n"
    )


def test_every_kind_of_output_is_renamed_and_read_back(emit):
    def records(n):
        return (
            f"$EST MSF msf{n} FILE=run{n}.ext\n$NONP MSFO=np{n}\n$TAB ID FIL=tab{n}\n"
            f";Sim_start\n;$TABLE ID FILE=simtab{n}\n;Sim_end\n"
            f"$PROBLEM two\n$DATA tab{n}\n$MSFI msf{n}\n$ETAS FILE=run{n}.phi"
        )

    text = emit(adding(records(1)), ("S1 = V", "S1 = V\nOPEN(50,FILE='Out1.txt')"))
    assert text.endswith(records(2) + "\n")
    assert "OPEN(50,FILE='Out2.txt')" in text


def test_an_output_never_takes_the_name_of_an_input(emit):
    text = emit(("pk.csv", "run2.csv"), adding("$TABLE ID FILE=run1.csv"))
    assert "$DATA run2.csv" in text
    assert text.endswith("FILE=run1_run2.csv\n")


@pytest.mark.parametrize(
    ("name", "parent", "expected"),
    [
        ("pk.csv", "run1.mod", "../pk.csv"),
        ("../data/pk.csv", "models/run1.mod", "../data/pk.csv"),
        ("data\\pk.csv", "run1.mod", "..\\data\\pk.csv"),
        ("C:\\data\\pk.csv", "run1.mod", "C:\\data\\pk.csv"),
        ("/data/pk.csv", "run1.mod", "/data/pk.csv"),
        ("pk.csv", "my models/run1.mod", '"../my models/pk.csv"'),
    ],
)
def test_data_stay_in_reach(emit, name, parent, expected):
    assert f"$DATA {expected} IGNORE" in emit(
        ("pk.csv", name), parent=parent, output="new/run2.mod"
    )


def test_a_new_name_outside_ascii_is_pointed_out(tmp_path):
    stream = nmgen.parse(PLAIN, tmp_path / "Größe" / "run1.mod")
    emitted = nmgen.emit(stream, nmgen.transform("logit", eta=1), output=tmp_path / "run2.mod")
    assert "Größe/pk.csv is written in UTF-8" in emitted.remarks[-1]


def test_other_inputs_stay_in_reach(emit, tmp_path):
    (tmp_path / "scale.txt").write_text("S1 = V\n")
    text = emit(
        ("S1 = V", "INCLUDE scale.txt"),
        ("TRANS2", "TRANS2 OTHER=f.f90"),
        adding("$ETAS FILE=run1.phi"),
        output="new/run2.mod",
    )
    for expected in ("INCLUDE ../scale.txt", "OTHER=../f.f90", "FILE=../run1.phi"):
        assert expected in text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (";; 1. Based on: 0\r", ";; 1. Based on: 1\r"),
        (";; 1. Based on:", ";; 1. Based on: 1"),
        (";; x1. based on: run0", ";; x1. based on: run1"),
        ("; Based on: Smith", "; Based on: Smith"),
    ],
)
def test_the_run_record_names_the_parent(emit, line, expected):
    assert emit(("$PROBLEM", f"{line}\n$PROBLEM")).startswith(f"{expected}\n$PROBLEM")


def test_text_that_is_not_saved_can_replace_another_run(emit, tmp_path):
    (tmp_path / "run2.mod").touch()
    assert emit(adding("$TABLE ID FILE=sdtab1")).endswith("FILE=sdtab2\n")


def test_the_parents_own_stem_is_refused(emit):
    with pytest.raises(nmgen.InputError, match=r"would overwrite run1\.ext"):
        emit(output="run1.ctl")


def test_a_name_that_nmtran_would_not_take_is_refused(emit):
    with pytest.raises(nmgen.Refusal, match="longer than the 71 characters"):
        emit(adding("$TABLE ID FILE=sdtab1"), output=f"{'x' * 70}.mod")
