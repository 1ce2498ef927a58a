"""Every rule's bad and good example, completed to a whole stream."""

import re

import pytest

from nmgen.linting.manual import page_of, whole_manual
from nmgen.linting.registry import all_rules
from nmgen.linting.running import lint

from support import ROOT

BASE = {
    "SIZ": "",
    "PRO": "$PROBLEM Example\n",
    "INP": "$INPUT ID TIME AMT DV WT SEX\n",
    "DAT": "$DATA pk.csv IGNORE=@\n",
    "SUB": "$SUBROUTINES ADVAN1 TRANS2\n",
    "MOD": "",
    "PK": "",
    "DES": "",
    "ERR": "$ERROR\nY = F*(1+EPS(1))\n",
    "THETA": "$THETA (0,3) (0,25)\n",
    "OMEGA": "$OMEGA 0.09 0.04\n",
    "SIG": "$SIGMA 0.01\n",
    "EST": "$ESTIMATION METHOD=1 INTERACTION\n",
}
BASE_CODE = {
    "CL": "CL = THETA(1)*EXP(ETA(1))\n",
    "V": "V = THETA(2)*EXP(ETA(2))\n",
    "S1": "S1 = V\n",
}
DATA = "ID,TIME,AMT,DV,WT,SEX\n1,0,100,.,70,1\n1,1,0,3.2,70,1\n"
RULES = [pytest.param(rule, id=name) for name, rule in all_rules().items()]


def completed(example):
    """The base stream, with the example's records and assignments in place of its own."""
    code, *records = re.split(r"(?m)^(?=\$)", example)
    missing = {
        name: line for name, line in BASE_CODE.items() if not re.search(rf"\b{name} =", code)
    }
    below = missing.pop("S1", "")
    given = {}
    for record in records:
        word = re.match(r"\$(\w+)", record)[1]
        key = "PRO" if word == "SIZES" else word if word[:5] in BASE else word[:3]
        given[key] = given.get(key, "") + record
    default = BASE | {"PK": "$PK\n" + "".join(missing.values()) + code + below}
    return "".join((default | given).values())


def findings_of(example, folder, ending=""):
    stream, *others = re.split(r"(?m)^--- (\S+)\n", example + "\n")
    files = {"run.mod": completed(stream) + ending, "pk.csv": DATA}
    for name, text in (files | dict(zip(others[::2], others[1::2], strict=True))).items():
        (folder / name).write_text(text)
    return lint(folder / "run.mod")


@pytest.mark.parametrize("rule", RULES)
def test_the_bad_example_is_found(rule, tmp_path):
    found = findings_of(page_of(rule).bad, tmp_path)
    assert rule.name in [finding.rule for finding in found]
    assert all(finding.advice for finding in found)


@pytest.mark.parametrize("rule", RULES)
def test_the_good_example_is_not(rule, tmp_path):
    found = findings_of(page_of(rule).good, tmp_path)
    assert [str(f) for f in found if f.rule == rule.name or f.severity == "error"] == []


@pytest.mark.parametrize("rule", RULES)
def test_the_other_rules_can_run_when_a_fault_is_dismissed(rule, tmp_path):
    bad = page_of(rule).bad
    found = findings_of(bad, tmp_path, f"; nmgen: noqa: {rule.name}\n")
    assert (rule.name in [finding.rule for finding in found]) == ("--- run.mod" in bad)


def test_an_unknown_advan_can_be_dismissed(tmp_path):
    found = findings_of("$SUBROUTINES ADVAN99 ; noqa", tmp_path)
    assert [str(finding) for finding in found if finding.severity != "note"] == []


def test_rules_are_quieted_only_by_rules_that_exist():
    assert {cause for rule in all_rules().values() for cause in rule.unless} <= all_rules().keys()


def test_the_page_of_rules_is_current():
    page = (ROOT / "docs" / "rules.md").read_text("utf-8")
    assert page == whole_manual(), "run: nmgen rule --all > docs/rules.md"
