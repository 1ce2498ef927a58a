import subprocess
import sys

import pandas as pd
import pytest

import nmgen
from nmgen.files.data import read_data
from nmgen.files.data_options import DataOptions
from nmgen.model.model import Model


@pytest.fixture
def read(tmp_path):
    def read(data, labels="ID TIME DV", options="", code="$PRED\nY=1"):
        (tmp_path / "d.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        text = f"$PROB\n$INPUT {labels}\n$DATA d.csv {options}\n{code}\n"
        events = read_data(Model.load(nmgen.parse(text, tmp_path / "run.mod")))
        return {label: values.tolist() for label, values in events.items.items()}

    return read


@pytest.mark.parametrize(
    "data",
    [
        "1,0,0\n1,2,0.03\n",
        "\ufeffID,TIME,DV\r\n1,0,0\r\n1,2,0.03\r\n\r\n",
        "ID,TIME,DV\r1,0,0\r1,2,0.03",
        " ID TIME DV\n  1   0  .\n 1 , 2\t3-2\n",
        "1\t\t\n1,2 3D-2\n",
        "1\n#note\n1,+2.,.03,surplus\n",
        "1,-,+,,\n1,2,3E-2,,\n",
        b"ID,TIME,DV \xb5g\n1,0,0\n1,2,0.03\n",
    ],
)
def test_spellings_of_one_data_set(read, data):
    assert read(data, options="IGNORE=@") == {"ID": [1, 1], "TIME": [0, 2], "DV": [0, 0.03]}


def test_synonyms_dropped_columns_and_nulls(read):
    found = read("C,x\n1,a,.,b\n", "ID DROP CP=DV SEX=SKIP", "IGNORE=C NULL=9")
    assert found == {"ID": [1], "CP": [9], "DV": [9]}


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("IGNORE=(DV.EQ.1)", [2, 3, 4]),
        ("IGNORE=(DV 1.0)", [1, 3, 4]),
        ("IGNORE=(SEX='x',DV.EQN.1)", [3]),
        ("IGNORE(SEX==x) IGNORE=(DV<2 ; a comment\n)", [3]),
        ("ACCEPT=(SEX.NE.m,ID.GE.3)", [2, 3, 4]),
        ("RECORDS=2 IGNORE=(ID=1)", [2]),
        ("RECORDS=SEX", [1]),
    ],
)
def test_filters(read, options, kept):
    last = "NA" if "x" in options else "7"
    data = f"1,m,1\n2,f,1.0\n3,m,2\n4,x,{last}\n"
    assert read(data, "ID SEX=DROP DV", options)["ID"] == kept


@pytest.mark.parametrize(
    ("labels", "options", "data", "times"),
    [
        ("ID TIME", "", "1,9:15\n1,14:40\n2,8\n2,8:30:36", [0, 5.42, 0, 0.51]),
        ("ID DATE=DROP TIME", "", "1,12/31/99,23:00\n1,1/1/00,1:30", [0, 2.5]),
        ("ID DAT1=DROP TIME", "", "1,28.2.2024,8\n1,1.3.2024,8", [0, 48]),
        ("ID DAT2=DROP TIME", "TRANSLATE=(TIME/24/3)", "1,2023-2-28,8\n1,2023-3-1,9", [0, 1.042]),
        ("ID DATE TIME EVID", "", "1,1,8,0\n1,2,8,0\n1,5,9,4\n1,5,11,0", [0, 24, 0, 2]),
        ("ID TIME", "MISDAT=-99", "1,-99\n1,2", [0, 2]),
    ],
)
def test_times(read, labels, options, data, times):
    assert read(data, labels, options)["TIME"] == times


def test_the_data_end_at_a_finish_record(read):
    assert read("1,0,1\n   FIN\n2,0,2\n")["DV"] == [1]
    assert read("1,0,1\nFIN\n", options="IGNORE=@ BLANKOK")["DV"] == [1]
    assert read("1,0,1\nFIN\n2,0,2\n", options="IGNORE=@ RECORDS=2")["DV"] == [1, 2]
    with pytest.raises(nmgen.InputError, match=":2: FIN may end the data, or be skipped"):
        read("1,0,1\nFIN\n2,0,2\n", options="IGNORE=@")


def test_a_filter_may_drop_the_blank_lines_that_blankok_keeps(read):
    assert read("1,0,1\n\n1,1,2\n", options="BLANKOK ACCEPT=(ID.GT.0)")["DV"] == [1, 2]
    assert read("1,0,1\n", options="BLANKOK")["DV"] == [1]


def test_a_filter_compares_bytes_that_are_not_utf8(read):
    data = b"1,Malm\xf6,1\n2,Malm\xf8,1\n"
    assert read(data, "ID SITE=DROP DV", "IGNORE=(SITE=Malm\udcf6)")["ID"] == [2]


def test_evid_and_mdv_are_derived_only_for_predpp(read):
    kinetics = "$SUB ADVAN1\n$PK\nK=1"
    assert read("1,5,0\n1,0,0\n1,0,1", "ID AMT MDV", code=kinetics)["EVID"] == [1, 0, 2]
    assert read("1,5\n1,0", "ID AMT", code=kinetics)["MDV"] == [1, 0]
    assert "MDV" not in read("1,5\n1,0", "ID AMT")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("1;0;0,5\n", "", r"d.csv:1: column 1 \(ID\).*semicolons"),
        ("1\t0\t0,5\n", "", r":1: column 3 \(DV\).*decimal comma"),
        ("1 0,5 2\n", "", r":1: column 2 \(TIME\).*decimal comma"),
        ("1,1 000,2\n", "", r"column 2 \(TIME\).*a blank"),
        ("1,0,5\n1,1,5\n1,2,1,500\n", "", ":3: this row has 4 values"),
        ("1,0,1\n1,1,NA\n", "", r":2: column 3 \(DV\): 'NA'.*missing value"),
        ("1,0,inf\n", "", "'inf' is not a number"),
        ("1,0,True\n", "", "'True' is not a number"),
        ("Study 12\nID,TIME,DV\n1,0,1\n", "", ":1: .*IGNORE=@"),
        ("ID,TIME,DV\n,h,mg/L\n1,0,1\n", "IGNORE=@", ":2: this row is not data.*row of units"),
        ("ID,TIME,DV\n,-,-\n1,0,1\n", "IGNORE=@", ":2: .*row of units"),
        ("ID,TIME,DV\n-,(h),(1/h)\n1,0,1\n", "IGNORE=@ IGNORE=(DV.GT.5)", ":2: .*row of units"),
        ('"ID","TIME","DV"\n1,0,1\n', "IGNORE=@", "quotes"),
        ("1,0,1\n\n1,1,1\n", "", ":2: this row is empty"),
        ("1,0,1\n,,\n", "", ":2: this row is empty"),
        ("1,0,1\n\n1,1,1\n", "BLANKOK", ":2: this row is empty.*record of zeros"),
        ("1,0,1\n\n", "BLANKOK", ":2: this row is empty"),
        ("ID,DV,TIME\n1,0,1\n", "IGNORE=@", "column 2 is DV in the header and TIME in"),
        ("1,0,1\n".encode("utf-16"), "", "UTF-16"),
        ("1,0,1\n,1,2\n", "", r":2: column 1 \(ID\): it is empty"),
        ("1,0\n1,1\n", "", r"\(DV\): the model reads it, and no row has it"),
        (b"1,0,5\xb5g\n", "", "is not a number"),
        ("", "", "no data rows"),
        ("1,1:75,1\n", "", "'1:75' is neither"),
        ("1,0,1\n", "IGNORE=(ID=1)", "no row is left"),
        ("1,0,1\n", "IGNORE=(AGE=1)", "no AGE"),
        ("1,0,1\n", "IGNORE=(ID=2) ACCEPT=(ID=1)", "both"),
        ("1,0,1\n", "IGNORE=(ID.EQ.2.AND.DV.EQ.1)", "no .AND."),
        ("1,0,1\n", "(3F2.0)", "Fortran format"),
    ],
)
def test_what_nmtran_would_reject_or_misread(read, data, options, message):
    with pytest.raises(nmgen.InputError, match=message):
        read(data, options=options)


def test_a_frame_is_matched_by_name_and_filtered():
    model = Model.load(
        nmgen.parse("$PROB\n$INPUT ID CP=DV FLAG WT SITE=DROP\n$DATA d IGNORE=(FLAG=1,SITE=c)\n")
    )
    frame = pd.DataFrame(
        {"site": ["a", "b", "c"], "flag": [0, 1, 0], "cp": [None, "x", 3], "ID": [1, 1, 2]}
    )
    events = read_data(model, frame)
    assert (events.items["DV"].tolist(), events.ids.tolist()) == ([0], [1])
    with pytest.raises(nmgen.InputError, match=r":2: CP is 'x'"):
        read_data(model, frame.drop(columns="flag"))


def test_conditions_know_their_places():
    stream = nmgen.parse("$PROB\n$DATA d IGNORE=( wt >= 70 ,\n Sex.EQ.'m')\n")
    found = [
        (c.label, c.operator, c.numeric, c.label_span.of(stream.text), c.value_span.of(stream.text))
        for c in DataOptions(stream).conditions
    ]
    assert found == [("WT", ">=", True, "wt", "70"), ("SEX", "==", False, "Sex", "'m'")]


def test_options_and_estimates_need_no_numpy():
    code = (
        "import sys, nmgen.files.data_options, nmgen.files.estimates; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"
