"""The linear engine against SciPy's ODE solver, driven one event at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import nmgen
from nmgen.estimate.predictions import predict

ITEMS = ["TIME", "EVID", "AMT", "RATE", "CMT", "ADDL", "II", "SS", "WT"]
EARLIER_DOSES = 40  # enough to reach a steady state at the rates used here


def row(time, evid=0, **items):
    return dict.fromkeys(ITEMS, 0) | {"TIME": time, "EVID": evid, "CMT": 1, "WT": 1} | items


def dose(time, amount=100, evid=1, **items):
    return row(time, evid, AMT=amount, **items)


def samples(*times, **items):
    return [row(time, **items) for time in times]


def computed(subroutines, code, subjects, size):
    amounts = [f"A({n})" for n in range(1, size + 1)]
    stream = nmgen.parse(
        f"$PROB\n$INPUT ID {' '.join(ITEMS)}\n$DATA d\n$SUB {subroutines}\n$PK\n"
        + code.replace("; ", "\n")
        + "\n$ERROR\nY=F+EPS(1)\n$SIGMA 1\n"
    )
    frame = pd.DataFrame([r | {"ID": n} for n, rows in enumerate(subjects) for r in rows])
    return predict(stream, amounts, data=frame).to_numpy()


class Reference:
    """`rates(WT)` maps (from, to) to a rate constant; 0 is the way out."""

    def __init__(self, rates, size, lag=0, fraction=lambda wt: 1, rate=None, duration=None):
        self.rates, self.size, self.lag, self.fraction = rates, size, lag, fraction
        self.modelled = {-1: lambda amount: rate, -2: lambda amount: amount / duration}

    def amounts(self, rows):
        found, self.now = [], None
        for r in rows:
            if self.now is None or r["EVID"] >= 3 or r["SS"] == 1:
                self.x, self.due, self.running = np.zeros(self.size), [], []
                self.now = r["TIME"]
            self.advance(r["TIME"], r["WT"])
            if r["SS"]:
                self.add_steady_state(r)
            if r["AMT"]:
                times = [r["TIME"] + self.lag + n * r["II"] for n in range(r["ADDL"] + 1)]
                if not self.lag:
                    self.enter(r, times.pop(0), r["WT"])
                self.due += [(time, r) for time in times]
            found.append(self.x.copy())
        return found

    def add_steady_state(self, r):
        past = Reference(self.rates, self.size, self.lag, self.fraction)
        past.modelled = self.modelled
        start = r["TIME"] - EARLIER_DOSES * (r["II"] or 12)
        series = (
            {"ADDL": EARLIER_DOSES - 1} if r["AMT"] else {"AMT": r["RATE"] * (r["TIME"] - start)}
        )
        history = [r | {"TIME": start, "SS": 0} | series, row(r["TIME"], WT=r["WT"])]
        self.x = self.x + past.amounts(history)[-1]
        self.running += past.running

    def enter(self, r, time, wt):
        amount = r["AMT"] * self.fraction(wt)
        if r["RATE"]:
            rate = r["RATE"] if r["RATE"] > 0 else self.modelled[r["RATE"]](amount)
            self.running.append((time + amount / rate, r["CMT"], rate))
        else:
            self.x[r["CMT"] - 1] += amount

    def advance(self, until, wt):
        while self.now < until:
            for time, r in self.due:
                if time == self.now:
                    self.enter(r, time, wt)
            self.due = [entry for entry in self.due if entry[0] > self.now]
            self.running = [entry for entry in self.running if entry[0] > self.now]
            stop = min([until, *(entry[0] for entry in self.due + self.running)])
            solution = solve_ivp(
                self.slope, (self.now, stop), self.x, "LSODA", args=(wt,), rtol=1e-10, atol=1e-11
            )
            self.x, self.now = solution.y[:, -1], stop

    def slope(self, _, x, wt):
        change = np.zeros(self.size + 1)
        for (source, to), rate in self.rates(wt).items():
            change[source] -= rate * x[source - 1]
            change[to] += rate * x[source - 1]
        for _, compartment, rate in self.running:
            change[compartment] += rate
        return change[1:]


def check(subroutines, code, subjects, reference):
    expected = [x for rows in subjects for x in reference.amounts(rows)]
    found = computed(subroutines, code, subjects, reference.size)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


TWO = {(1, 0): 0.4, (1, 2): 0.3, (2, 1): 0.2}
THREE = TWO | {(1, 3): 0.1, (3, 1): 0.5}


def oral(rates):
    return {(1, 2): 1.5} | {(a + 1, b and b + 1): rate for (a, b), rate in rates.items()}


def exponents(rates, size):
    matrix = np.zeros((size + 1, size + 1))
    for (source, to), rate in rates.items():
        matrix[source, source] -= rate
        matrix[to, source] += rate
    values = sorted(-np.linalg.eigvals(matrix[1:, 1:]).real, reverse=True)
    return dict(zip(("ALPHA", "BETA", "GAMMA"), map(float, values), strict=False))


def settings(values):
    return "; ".join(f"{name}={value!r}" for name, value in values.items())


ROOTS = exponents(TWO, 2)
MACRO = settings(ROOTS)
RATIO = f"{MACRO}; AOB={(ROOTS['ALPHA'] - 0.2) / (0.2 - ROOTS['BETA'])}"
MACRO3 = settings(exponents(THREE, 3))
GENERAL = "\n$MODEL COMP=(A) COMP=(B) COMP=(C) COMP=(D)"
CYCLE = {(1, 2): 0.9, (2, 3): 0.8, (3, 1): 0.7, (3, 4): 0.3, (4, 0): 0.5, (2, 0): 0.1}
CHAIN = {(1, 2): 0.7, (2, 3): 0.7, (3, 4): 0.7, (4, 0): 0.7}
MODELS = [
    ("ADVAN1", "K=0.4", {(1, 0): 0.4}),
    ("ADVAN1 TRANS2", "CL=4; V=10", {(1, 0): 0.4}),
    ("ADVAN1", "K=0.2; TSCALE=2", {(1, 0): 0.4}),
    ("ADVAN2", "K=0.4; KA=1.5", oral({(1, 0): 0.4})),
    ("ADVAN2", "K=1.5; KA=1.5", oral({(1, 0): 1.5})),
    ("ADVAN2", "K=1.500000001; KA=1.5", oral({(1, 0): 1.5})),
    ("ADVAN2 TRANS2", "CL=40; V=10; KA=1.5", oral({(1, 0): 4})),
    ("ADVAN3", "K=0.4; K12=0.3; K21=0.2", TWO),
    ("ADVAN3 TRANS3", "CL=4; V=10; Q=3; VSS=25", TWO),
    ("ADVAN3 TRANS4", "CL=4; V1=10; Q=3; V2=15", TWO),
    ("ADVAN3 TRANS5", RATIO, TWO),
    ("ADVAN3 TRANS6", f"{MACRO}; K21=0.2", TWO),
    ("ADVAN4", "KA=1.5; K=0.4; K23=0.3; K32=0.2", oral(TWO)),
    ("ADVAN4 TRANS3", "KA=1.5; CL=4; V=10; Q=3; VSS=25", oral(TWO)),
    ("ADVAN4 TRANS4", "KA=1.5; CL=4; V2=10; Q=3; V3=15", oral(TWO)),
    ("ADVAN4 TRANS5", f"KA=1.5; {RATIO}", oral(TWO)),
    ("ADVAN4 TRANS6", f"KA=1.5; {MACRO}; K32=0.2", oral(TWO)),
    ("ADVAN4 TRANS6", f"{MACRO}; KA=ALPHA; K32=0.2", oral(TWO) | {(1, 2): ROOTS["ALPHA"]}),
    ("ADVAN11", "K=0.4; K12=0.3; K21=0.2; K13=0.1; K31=0.5", THREE),
    ("ADVAN11 TRANS4", "CL=4; V1=10; Q2=3; V2=15; Q3=1; V3=2", THREE),
    ("ADVAN11 TRANS6", f"{MACRO3}; K21=0.2; K31=0.5", THREE),
    ("ADVAN12", "KA=1.5; K=0.4; K23=0.3; K32=0.2; K24=0.1; K42=0.5", oral(THREE)),
    ("ADVAN12 TRANS4", "KA=1.5; CL=4; V2=10; Q3=3; V3=15; Q4=1; V4=2", oral(THREE)),
    ("ADVAN12 TRANS6", f"KA=1.5; {MACRO3}; K32=0.2; K42=0.5", oral(THREE)),
    (f"ADVAN5{GENERAL}", "K12=0.9; K2T3=0.8; K31=0.7; K34=0.3; K45=0.5; K20=0.1", CYCLE),
    (f"ADVAN7{GENERAL}", "K12=0.7; K23=0.7; K34=0.7; K4T0=0.7", CHAIN),
]


@pytest.mark.parametrize(("subroutines", "code", "rates"), MODELS)
@pytest.mark.parametrize("rate", [0, 40])
def test_every_advan_and_trans(subroutines, code, rates, rate):
    size = max(max(route) for route in rates)
    rows = [dose(0, RATE=rate, ADDL=2, II=6), *samples(0.1, 2, 6, 7, 13, 40)]
    check(subroutines, code, [rows], Reference(lambda wt: rates, size))


LATER = samples(0.2, 1, 5, 12, 12.4, 30)
SCHEDULES = {
    "boluses": [row(0), dose(0), row(0), dose(0, 50, CMT=2), *LATER],
    "additional": [dose(0, ADDL=9999, II=4), *LATER],
    "overlapping infusions": [dose(0, RATE=10, ADDL=2, II=3), dose(0.1, RATE=7, CMT=2), *LATER],
    "modelled": [dose(0, RATE=-1), dose(0.1, RATE=-2, ADDL=1, II=5), *LATER],
    "resets": [dose(0, RATE=5, ADDL=3, II=4), row(3), row(0, 3), row(9), dose(0, evid=4), *LATER],
    "steady": [dose(-3, RATE=1), dose(0, SS=1, II=12, ADDL=1), *LATER],
    "steady sum": [dose(0, SS=1, II=24), dose(0.1, 30, SS=2, II=12, CMT=2), *LATER],
    "steady infusion": [dose(0, SS=1, II=12, RATE=-2), *LATER],
    "long steady infusion": [dose(0, SS=1, II=12, RATE=3), *LATER],
    "changing weight": [dose(0, ADDL=3, II=4), row(3, WT=2), row(4, WT=0.7), row(9, WT=1.4)],
}


@pytest.mark.parametrize("lag", [0, 0.75])
def test_every_kind_of_dose_in_one_data_set(lag):
    code = "KA=1.5; K=0.4*WT; K23=0.3; K32=0.2; F1=0.8*WT; F2=F1; R1=25; D1=11.5"
    reference = Reference(
        lambda wt: oral(TWO | {(1, 0): 0.4 * wt}), 3, lag, lambda wt: 0.8 * wt, 25, 11.5
    )
    check("ADVAN4", f"{code}; ALAG1={lag}; ALAG2=ALAG1", list(SCHEDULES.values()), reference)


def test_constant_infusion_at_steady_state_ends_at_its_record():
    rows = [dose(0, 0, SS=1, RATE=5), *LATER]
    check("ADVAN3", "K=0.4; K12=0.3; K21=0.2", [rows], Reference(lambda wt: TWO, 2))


def test_initial_amounts_return_at_a_reset():
    found = computed(
        "ADVAN1", "K=0.5; A_0(1)=10*WT", [[row(1), row(3), row(0, 3, WT=2), dose(2, 1)]], 1
    )
    np.testing.assert_allclose(found[:, 0], [10, 10 / np.e, 20, 20 / np.e + 1])


def test_urine_collects_only_while_the_output_compartment_is_on():
    rows = [
        dose(0),
        row(1),
        row(1, 2, CMT=2),
        row(2, CMT=-2),
        row(3),
        row(3, 2, CMT=2),
        row(5, CMT=2),
    ]
    central, urine = computed("ADVAN1", "K=0.5; F0=0.3", [rows], 2).T
    lost = [0, 0, 0, central[2] - central[3], 0, 0, central[5] - central[6]]
    np.testing.assert_allclose(urine, 0.3 * np.array(lost))
    np.testing.assert_allclose(central, 100 * np.exp(-0.5 * np.array([0, 1, 1, 2, 3, 3, 5])))


def test_turning_the_depot_off_discards_its_drug():
    found = computed("ADVAN2", "K=0.5; KA=1", [[dose(0), row(1, 2, CMT=-1), row(3)]], 2)
    np.testing.assert_allclose(found[1:], [[0, found[1, 1]], [0, found[1, 1] / np.e]])


def test_many_compartments_and_regular_doses():
    rates = {(n, n + 1): 1 + n / 10 for n in range(1, 8)} | {(8, 0): 0.3, (8, 2): 0.2}
    code = "; ".join(f"K{a}T{b}={rate}*WT" for (a, b), rate in rates.items())
    model = "ADVAN5\n$MODEL" + "".join(f" COMP=(C{n})" for n in range(1, 9))
    rows = [dose(0, ADDL=9, II=2), *samples(5, 6, 7), *samples(8, 9, 25, WT=2)]
    check(model, code, [rows], Reference(lambda wt: {k: x * wt for k, x in rates.items()}, 8))


def test_tiny_amounts_keep_their_relative_accuracy():
    found = computed(
        f"ADVAN5{GENERAL}", "K12=2; K23=2; K34=2; K40=2", [[dose(0), *samples(1e-4, 90)]], 4
    )
    x = 2 * np.array([1e-4, 90])
    np.testing.assert_allclose(found[1:, 3], 100 * x**3 / 6 * np.exp(-x), rtol=1e-9)


@pytest.mark.parametrize(
    ("code", "rows", "message"),
    [
        ("K=1", [dose(2), row(1)], ":2: TIME falls"),
        ("K=1", [dose(0, CMT=5)], "CMT names no compartment"),
        ("K=1", [dose(0, CMT=2)], "cannot take a dose"),
        ("K=1", [dose(0, ADDL=2)], "ADDL needs an II"),
        ("K=1", [dose(0, SS=1)], "needs AMT and II"),
        ("K=1", [dose(0, evid=0)], "not a dose"),
        ("K=1", [dose(0, RATE=-2)], "Dn is not set"),
        ("K=-1", [dose(0)], "negative"),
        ("K=0", [dose(0, SS=1, II=1)], "no steady state"),
        ("K=1; ALAG1=2", [dose(0, SS=1, II=1)], "as long as II"),
        ("K=1; R1=WT", [dose(0, RATE=-1), row(1, WT=2)], "Rn changes"),
        ("K=1; S1=0", [dose(0), row(1)], "S1 is not above 0"),
        ("CL=1", [dose(0)], "needs K"),
        ("K=1; MTIME(1)=2; K=K+MPAST(1)", [dose(0)], "MPAST"),
        ("CALLFL=-2; K=1+AMT", [dose(0, ADDL=1, II=1)], "CALLFL=-2"),
    ],
)
def test_what_cannot_be_computed_is_refused(code, rows, message):
    with pytest.raises(nmgen.InputError, match=message):
        computed("ADVAN1", code, [rows], 1)
