"""`examples/run1.mod`, grown in one direction at a time."""

import sys
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
RUN1 = (EXAMPLES / "run1.mod").read_text()


def _with_code(code: list[str], thetas: int = 0, omega: str = "") -> str:
    """The code ends in a small X, which changes KA."""
    text = RUN1.replace("KA = THETA(3)", "\n".join([*code, "KA = THETA(3)*EXP(X)"]))
    text = text.replace("$OMEGA 0.1", "$THETA (-1,0.001,1)\n" * thetas + "$OMEGA 0.1")
    return text.replace("$SIGMA", f"{omega}$SIGMA")


def with_lines(count: int) -> str:
    """A stream of about this many lines, nearly all of them code, and no two statements alike."""
    code = ["X0 = 0"]
    for n in range(1, (count - RUN1.count("\n")) // 8 + 1):
        code += [
            f"; Effect {n}",
            f"COV{n} = LOG(WT/{60 + n})",
            f"IF (COV{n}.GT.0) THEN",
            f"  EFF{n} = THETA(4)*COV{n}",
            "ELSE",
            f"  EFF{n} = THETA(5)*COV{n}/(1+COV{n}**2)",
            "ENDIF",
            f"X{n} = 0.5*X{n - 1}+EFF{n}",
        ]
    return _with_code([*code, f"X = {code[-1].split()[0]}"], thetas=2)


def with_thetas(count: int) -> str:
    code = [f"X = X+THETA({n})*LOG(WT/70)/{n}" for n in range(4, count + 1)]
    return _with_code(["X = 0", *code], thetas=count - 3)


def with_block(size: int) -> str:
    rows = "".join("0.001 " * row + "0.01\n" for row in range(size))
    code = [f"X = X+ETA({n})/{n}" for n in range(3, size + 3)]
    return _with_code(["X = 0", *code], omega=f"$OMEGA BLOCK({size})\n{rows}")


def with_ifs(count: int) -> str:
    code = [f"IF (WT.GT.{40 + n / 4}) X = 0.9*X+ETA(3)/{n}" for n in range(1, count + 1)]
    return _with_code(["X = ETA(3)", *code], omega="$OMEGA 0.01\n")


def data_of(subjects: int) -> str:
    """The subjects of `oral.csv`, over and over."""
    header, *rows = (EXAMPLES / "oral.csv").read_text().splitlines()
    by_subject: dict[str, list[str]] = {}
    for subject, _, rest in (row.partition(",") for row in rows):
        by_subject.setdefault(subject, []).append(rest)
    known = list(by_subject.values())
    lines = (f"{n + 1},{rest}\n" for n in range(subjects) for rest in known[n % len(known)])
    return f"{header}\n{''.join(lines)}"


def with_etas(count: int) -> str:
    """Each ETA has a parameter of its own."""
    code = [
        f"P{n} = THETA(3)*EXP(ETA({n}))\nX = X+LOG(P{n}/THETA(3))/{n}" for n in range(3, count + 1)
    ]
    return _with_code(["X = 0", *code], omega="$OMEGA 0.01\n" * (count - 2))


def with_occasions(count: int) -> str:
    """An occasion lasts a day, and has an ETA of its own."""
    code = [f"IF (TIME.GE.{24 * n}) X = ETA({n + 3})" for n in range(1, count)]
    omega = "$OMEGA BLOCK(1) 0.01\n" + "$OMEGA BLOCK(1) SAME\n" * (count - 1)
    return _with_code(["X = ETA(3)", *code], omega=omega)


def with_compartments(count: int) -> str:
    """A chain of transit compartments."""
    names = "".join(f" COMP=(C{n})" for n in range(1, count))
    text = RUN1.replace("ADVAN2 TRANS2", f"ADVAN5\n$MODEL{names} COMP=(CENTRAL)")
    rates = "".join(f"K{n}T{n + 1} = KA*{count - 1}\n" for n in range(1, count))
    return text.replace("S2 = V", f"{rates}K{count}T0 = CL/V\nS{count} = V")


def with_a_sum() -> str:
    """X builds on its own value from the record before."""
    return _with_code(["IF (NEWIND.NE.2) X = 0", "X = X+AMT/1E6"])


WITH_ADDL = RUN1.replace("MDV WT", "MDV WT II ADDL")


def data_of_days(subjects: int, days: int, is_written_out: bool = True) -> str:
    """A dose each day. Each has a record and three samples, or else only the last has."""
    header, *rows = data_of(subjects).splitlines()
    cells = [row.split(",") for row in rows]
    kept = [row for row in cells if row[1] in ("0", "1", "4", "12")]
    lines = [f"{header},II,ADDL"]
    for _, own in groupby(kept, lambda row: row[0]):
        dose, *samples = own
        if not is_written_out:
            lines.append(",".join([*dose, "24", str(days - 2)]))
        for day in range(0 if is_written_out else days - 1, days):
            for subject, time, *rest in (dose, *samples):
                lines.append(",".join([subject, str(24 * day + int(time)), *rest, "0", "0"]))
    return "\n".join(lines) + "\n"


def write_run(path: Path, text: str, ofv: float, subjects: int) -> None:
    """A stream, and an .ext and a .phi as if NONMEM had stayed at its initial estimates."""
    from nmgen import parse
    from nmgen.evaluate.values import initial_values
    from nmgen.model.model import Model

    def write(suffix: str, names: list[str], rows: Iterable[list[float]]) -> None:
        title = "TABLE NO.     1: First Order Conditional Estimation with Interaction: Problem=1"
        lines = (f"{first:13d}" + "".join(f"{x:13.5E}" for x in rest) for first, *rest in rows)
        path.with_suffix(suffix).write_text("\n".join([title, " ".join(names), *lines, ""]))

    path.write_text(text)
    theta, omega, sigma = initial_values(Model.load(parse(text)))
    pairs = [(i, j) for i in range(len(omega)) for j in range(i + 1)]
    values = {f"THETA{n}": x for n, x in enumerate(theta, 1)} | {"SIGMA(1,1)": sigma[0, 0]}
    values |= {f"OMEGA({i + 1},{j + 1})": omega[i, j] for i, j in pairs} | {"OBJ": ofv}
    rows = ([n, *values.values()] for n in (*range(100), -1_000_000_000))
    write(".ext", ["ITERATION", *values], rows)
    names = [f"ETA({i + 1})" for i in range(len(omega))]
    names += [f"ETC({i + 1},{j + 1})" for i, j in pairs]
    rows = ([n, n, *[(n % 7 - 3) / 10] * len(names), 1] for n in range(1, subjects + 1))
    write(".phi", ["SUBJECT_NO", "ID", *names, "OBJ"], rows)


def write_runs(stream: Path, count: int, subjects: int) -> None:
    """Beside a stream, its run as `base`, and a folder `runs` of runs with a Box-Cox transform."""
    from nmgen import emit, transform

    write_run(stream.with_name("base.mod"), stream.read_text(), 100, subjects)
    (folder := stream.with_name("runs")).mkdir()
    text = emit(stream, transform("boxcox", eta=1), output=folder / "run1.mod").text
    for n in range(1, count + 1):
        write_run(folder / f"run{n}.mod", text.replace("(0,4)", f"(0,4.{n})"), 99 - n, subjects)


if __name__ == "__main__":
    write_runs(Path(sys.argv[1]), *map(int, sys.argv[2:]))
