"""What `fuzz.py` starts from, and the edits that it makes: mostly those a modeller might."""

import ast
import re
from pathlib import Path

import nmgen
from nmgen.syntax.source import decode

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

EXT = """TABLE NO.     1: First Order Conditional Estimation with Interaction: Problem=1
 ITERATION THETA1 THETA2 THETA3 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ
 -1000000000 4.1E+00 2.9E+01 1.2E+00 2.0E-02 1.0E-01 0.0E+00 5.0E-02 -12.5
 -1000000001 2.0E-01 1.0E+00 1.0E-01 2.0E-03 2.0E-02 1.0E+10 1.0E-02 0.0
"""
PHI = """TABLE NO.     1: First Order Conditional Estimation with Interaction: Problem=1
 SUBJECT_NO ID ETA(1) ETA(2) ETC(1,1) ETC(2,1) ETC(2,2) OBJ
 1 1 1.0E-01 -1.0E-01 1.0E-02 0.0E+00 1.0E-02 -6.0
 2 2 2.0E-01 1.0E-01 1.0E-02 0.0E+00 1.0E-02 -6.5
"""
COV = """TABLE NO.     1: First Order Conditional Estimation with Interaction: Problem=1
 NAME THETA1 THETA2 THETA3
 THETA1 4.0E-02 1.0E-02 0.0E+00
 THETA2 1.0E-02 1.0E+00 0.0E+00
 THETA3 0.0E+00 0.0E+00 1.0E-02
"""
LISTING = """ #METH: First Order Conditional Estimation with Interaction
 TOT. NO. OF OBS RECS:       14
 TOT. NO. OF INDIVIDUALS:      2
 #TERM:
0MINIMIZATION SUCCESSFUL
 #TERE:
 #OBJT:**************      MINIMUM VALUE OF OBJECTIVE FUNCTION      ********************
 #OBJV:********************************************      -12.500       *****************
"""
SPEC = """[[transform]]
kind = "logit"
eta = [2]
p = { init = 0.3, lower = 0.1, fix = false }
[[prior]]
param = "CL"
median = 4
gsd = 2
unit = "L/h"
correlation = { V = 0.5 }
[[prior]]
param = "V"
interval = [10, 60]
[[prior]]
omega = 1
df = 20
"""
SETTINGS = (
    '[lint]\nselect = ["all"]\nignore = ["note"]\n[lint.per-file-ignores]\n"*.mod" = ["mu"]\n'
)

NUMBERS = "0 1 2 3 -1 99 0.5 1E-300 1E308 1E-320 999999 NaN INF 99999999999999999999"
SIGNS = ". , ; ( ) = & \" ' * ** / : [ ] { }"
NAMES = "x2 FIX SAME BLOCK(2) ETA(1) THETA(2) EPS(1) A(1) MU_1 F ICALL NEWIND LOG EXP true"
WORDS = [
    *f"{NUMBERS} {SIGNS} {NAMES}".split(),
    *("\n", "\r\n", "\r", "\t", " ", "\0", "\f", "\x1b[2J", "é", "ß", "٣", "²", "\U0001f600"),
    *("\udcff", "\u2028", "\n;Sim_start\n", "\n;Sim_end\n"),
]
LINE_ENDS = [" FIX\n", " SD\n", " ; CL\n", " ; \x1b[2Jé (L/h)\n", " &\n", " ", "\n\n"]
TOKEN = re.compile(r"[\w.]+|\s+|.", re.DOTALL)
RECORD = re.compile(r"(?ms)^\$.*?(?=^\$|^--- |\Z)")
STATEMENT = re.compile(r"(?ims)^ *IF[^\n]*THEN *\n.*?END ?IF\n|^ *(?:IF|CALL|[\w()]+ *=)[^\n]*\n")
EDITS = {"statement": 6, "record": 4, "swap": 3, "alike": 6, "word": 2}  # with their weights
LINE_EDITS = {"lines": 4, "end": 2, "section": 3, "join": 2, "break": 2}
INCLUDED = {"code.inc": "X9 = THETA(2)*EXP(ETA(2))\n", "values.inc": "$THETA (0,5) ; LAST"}


def clean_files():
    """A finished run of two subjects, a second to compare it with, and nmgen's own files."""
    stream = (ROOT / "examples/run1.mod").read_text()
    files = {"run1.mod": stream, "run1.ext": EXT, "run1.phi": PHI, "run1.cov": COV}
    files |= {"run1.lst": stream + "\nNM-TRAN MESSAGES\n" + LISTING, "m.mod": stream}
    files |= {"edits.toml": SPEC, "nmgen.toml": SETTINGS, **INCLUDED}
    files["run2.mod"] = nmgen.emit(nmgen.parse(stream), nmgen.transform("boxcox", eta=1)).text
    files["run2.ext"] = re.sub(
        r"( 1\.2E\+00| 1\.0E-01(?= 2))", r"\1 0.5", EXT.replace("A3", "A3 THETA4")
    )
    for data in [*ROOT.glob("examples/*.csv"), *SHARED.glob("twists/data.csv")]:
        files[data.name] = "".join(data.read_text().splitlines(keepends=True)[:17])
    return files | {"pk.csv": "ID,TIME,AMT,DV,WT,OCC\n1,0,100,.,70,1\n1,1,0,3.2,70,1\n"}


def _texts():
    """The examples, the rules' examples, the tests' strings, and short public streams if there."""
    for pattern in ("examples/*.mod", "../shared/[ct]*/**/*.mod"):
        found = (decode(path.read_bytes()) for path in sorted(ROOT.glob(pattern)))
        yield from (text for text in found if len(text) < 2500)
    yield from re.findall(r"(?s)```\w*\n(.*?)```", (ROOT / "docs/rules.md").read_text("utf-8"))
    for path in sorted(ROOT.glob("tests/**/*.py")):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        yield from (text for text in values if isinstance(text, str) and "\n" in text)


class Mutator:
    def __init__(self):
        texts = list(_texts())
        whole = (text for text in texts if "$PROB" in text and "$OMEGA" in text)
        self.streams = [text for text in whole if not nmgen.parse(text).diagnostics]
        self.streams += [text for text in self.streams if re.search("NWPRI|REPLACE", text)] * 5
        self._records, self._statements = (
            sorted({piece.rstrip() + "\n" for text in texts for piece in pattern.findall(text)})
            for pattern in (RECORD, STATEMENT)
        )
        self._statements += [
            '"X=1\n',
            "RETURN\n",
            "$INCLUDE m.mod\n",
            *["$INCLUDE code.inc\n"] * 40,
        ]
        self._records += ["$INCLUDE values.inc\n"] * 100

    def changed(self, text, rng):
        """The text after one edit. One that is no stream has its lines and words changed."""
        (edit,) = rng.choices([*EDITS, *LINE_EDITS], [*EDITS.values(), *LINE_EDITS.values()])
        statements, records = list(STATEMENT.finditer(text)), list(RECORD.finditer(text))
        if edit == "statement" and statements:
            place = rng.choice(rng.choice(statements).span())
            new = _with_names_of(text, rng.choice(self._statements), rng)
            return text[:place] + new + text[place:]
        if edit in ("record", "swap") and records:
            start, end = rng.choice(records).span()
            if edit == "record":
                return text[:end] + rng.choice(self._records) + text[end:]
            alike = [new for new in self._records if new[:4] == text[start : start + 4]]
            return text[:start] + rng.choice(alike or [""]) + text[end:]
        parts = (text.splitlines(True) if edit in LINE_EDITS else TOKEN.findall(text)) or [""]
        place = rng.randrange(len(parts))
        if edit == "lines":  # deleted, moved or doubled
            taken = parts.pop(place)
            for _ in range(rng.randrange(3)):
                parts.insert(rng.choice([place, rng.randint(0, len(parts))]), taken)
        elif edit == "end":
            parts[place] = parts[place].split(";")[0].rstrip() + rng.choice(LINE_ENDS)
        elif edit == "section":  # PsN's, with other lines to simulate from
            live = "".join(parts[place : place + (size := rng.randint(0, 3))])
            other = re.sub(r"(?m)^(?=.)", ";", self.changed(live, rng).rstrip())
            parts[place : place + size] = [f";Sim_start\n{live}{other}\n;Sim_end\n"]
        elif edit == "break":
            parts[place] = re.sub(r"[*+=](?!\*)", "\\g<0> &\n", parts[place], count=2)
        elif edit == "join":  # two records of one name become one
            joined = r"(?m)^((\$\w+)[^;\n]*)(;.*)?\n\2\b"
            return re.sub(joined, rng.choice([r"\1", r"\1\3\n"]), text, count=rng.randint(1, 3))
        elif edit == "alike" and (words := [i for i, p in enumerate(parts) if p[:1].isalnum()]):
            place = rng.choice(words)
            others = NUMBERS.split() if parts[place][0].isdigit() else [parts[i] for i in words]
            parts[place] = rng.choice([*others, parts[place].lower()])
        else:
            parts[place : place + rng.randint(0, 1)] = [rng.choice(WORDS)]
        return "".join(parts)


def _with_names_of(stream, statement, rng):
    """The statement, made to read what the stream has, so that it is more than a first error."""
    known = re.findall(r"(?m)^ *([A-Z]\w*) *=", stream) + ["ETA(1)", "ETA(2)", "THETA(2)"] * 2

    def name(found):
        is_kept = found[0] in known or found[0] in ("ICALL", "NEWIND") or rng.random() < 0.1
        return found[0] if is_kept else rng.choice(known)

    read = r"\b(?:THETA|ETA)\(\d+\)|(?<=[=(+*/-]) ?\b[A-Z]\w*\b(?! *\()"
    return re.sub(read, name, statement)
