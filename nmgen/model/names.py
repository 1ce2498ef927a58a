"""Names that mean something to NM-TRAN."""

import re
from functools import lru_cache


def _names(table: str) -> frozenset[str]:
    return frozenset(table.split())


FUNCTION_SYNONYMS = {
    f"D{name}": name for name in _names("EXP LOG LOG10 SQRT ABS SIN COS TAN ASIN ACOS ATAN INT MOD")
} | {"DMIN1": "MIN", "DMAX1": "MAX"}
PROTECTED_FUNCTIONS = _names("PLOG PLOG10 PSQRT PEXP PDZ PZR PNP PNG PHE PTAN PATAN PASIN PACOS")
# NM-TRAN takes no ETA derivative through these.
UNDIFFERENTIATED_FUNCTIONS = _names("INT MOD MIN MAX PHI")
FUNCTIONS = (
    _names("EXP LOG LOG10 SQRT ABS SIN COS TAN ASIN ACOS ATAN GAMLN RANDMT RANDMTU")
    | UNDIFFERENTIATED_FUNCTIONS
    | PROTECTED_FUNCTIONS
    | {f"{name}{derivative}" for name in PROTECTED_FUNCTIONS for derivative in ("D1", "D2")}
    | set(FUNCTION_SYNONYMS)
)
USER_FUNCTION = re.compile(r"FUNC[A-Z]{1,3}")

KEYWORDS = _names("""
    IF THEN ELSE ELSEIF ENDIF DO WHILE DOWHILE ENDDO EXIT CALL RETURN WRITE PRINT OPEN CLOSE REWIND
""")
DATA_LABELS = _names("""
    ID L1 L2 DV MDV RAW_ MRG_ RPT_ TIME DATE DAT1 DAT2 DAT3 DROP SKIP EVID AMT RATE SS II ADDL CMT
    PCMT CALL CONT XVID1 XVID2 XVID3 XVID4 XVID5 REPL_
""")
PK_PARAMETERS = _names("""
    K KA CL V V1 V2 V3 V4 Q Q2 Q3 Q4 VSS AOB ALPHA BETA GAMMA VM KM SC S0 F0 FO TSCALE XSCALE
""")
# What code sets for NONMEM to read, beside the PK parameters.
OUTPUT_VARIABLES = _names("""
    Y F_FLAG YLO YUP CTLO CTUP MDVRES CORRL2 A_0 A_INITIAL A_U A_UFLG MTIME MTDIFF I_SS DADT E P
    NSPOP MIXP NRD ANRD NRDC ANRDC COM RPTO RPTON PRDFL SKIP_ ETASXI NPDE_MODE DV_LOQ DV_LAQ CDF_L
    CDF_LA PRED_IGNORE_DATA
""")
# What NONMEM sets for code to read.
INPUT_VARIABLES = _names("""
    THETA ETA EPS ERR OMEGA SIGMA ICALL NEWIND NEWL2 F A T TSTATE A_0FLG DOSTIM DOSREC MNOW MPAST
    MNEXT ISFINL MIXNUM MIXEST COMACT NPROB IPROB NREP IREP S1IT S1NIT S1NUM S2IT S2NIT S2NUM NTHES_
    NETAS_ NEPSS_ NIREC NDREC LIREC NINDR INDR1 INDR2 NIND_7 RPTI I_REC ISSMOD TEMPLT CNTID IIDX
    DEN_ CDEN_ PR_Y PR_CT OBJECT IERE IERC THETAF THETAFR OMEGAF SIGMAF SETHET SETHETR SEOMEG SESIGM
    THSIMP THSIMPR OMSIMP SGSIMP PRED_IGNORE_DATA_TEST R MODE
""")
# Arguments and variables of the Fortran routines that NM-TRAN generates.
INTERNAL_NAMES = _names("""
    DATREC INDXS G H HH GG IDEF IREV EVTREC NVNT IRGG NETAS IR DA DP DT BBBBBB GETETA SIMETA SIMEPS
    COMRES COMSAV CALLFL NWIND ETEXT NETEXT IERPRD IERPRDU MSEC MFIRST IFIRSTEM IDEFD IDEFA
    NOFIRSTDERCODE PASSRC DATA MXSTEP DES_DER MITER METH DPSIZE ISIZE GPRD HPRD GERD HERD GPKD LDF
    FLDF IQUIT FIRSTEM ITASK_ STOP_TIME ADDL_ACTUAL ADDL_TIME ADDL_TIMEDIFF PRIORINFO PRIOR_INFO
    PASTZERO VRBL SIZES NMPRD4 NMPRD_INT
""")
TABLE_ITEMS = frozenset(
    f"{form.format(item)}{tail}"
    for item in ("PRED", "RES", "WRES")
    for form in ("{}", "N{}", "C{}", "CI{}", "E{}", "{}I", "C{}I", "CI{}I", "I{}I", "NI{}", "EI{}")
    for tail in ("", "_")
) | _names("IPRD IRS IWRS ECWRES NPDE NPD OBJI ECWRES_ NPDE_ NPD_ OBJI_")

MU = re.compile(r"MU_([0-9]+)")
_RESERVED_PATTERNS = re.compile(
    r"""ETA[0-9]{1,2} | MU_.* | [A-FPQ][0-9]{5,6} | M[CEGT][0-9]{4} | (FUNC|VECTR)[A-Z]{1,3}
      | ([SFRDK]|ALAG|TAU)[0-9]+ | K[0-9]+T[0-9]+ | A[DP]_[0-9]+_[0-9]+""",
    re.VERBOSE,
)
_RESERVED = FUNCTIONS.union(
    KEYWORDS,
    DATA_LABELS,
    PK_PARAMETERS,
    OUTPUT_VARIABLES,
    INPUT_VARIABLES,
    INTERNAL_NAMES,
    TABLE_ITEMS,
)
VARIABLE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,19}")


def is_reserved(name: str) -> bool:
    """Whether generated code must keep clear of this upper-case name."""
    return name in _RESERVED or _RESERVED_PATTERNS.fullmatch(name) is not None


@lru_cache(maxsize=10_000)
def index_of(key: str, array: str) -> int | None:
    """The n of a key such as "ETA(n)", or None if the key is something else."""
    name, _, subscript = key.partition("(")
    digits = subscript.removesuffix(")") if name == array else ""
    return int(digits) if digits.isdigit() else None
