"""The largest input that nmgen reads. `docs/language.md` states the same figures."""

MAX_STREAM_BYTES = 2_000_000  # with include files pasted in
MAX_DATA_BYTES = 1_000_000_000  # a data set, or one of NONMEM's output files
MAX_STATEMENT_CHARACTERS = 67_000  # NM-TRAN's own limit, after joining and replacement
MAX_EXPRESSION_DEPTH = 300  # a bracket is one level, and so is each operator of a chain
MAX_BRACKET_DEPTH = 50
MAX_BLOCK_DEPTH = 50  # IF and DO WHILE blocks inside each other
MAX_BRANCHES = 1_000  # of an IF, with the earlier ones of the IFs around it
MAX_PARAMETERS = 10_000  # THETAs, ETAs or EPSs in one problem
MAX_BLOCK_SIZE = 500  # rows of one BLOCK(n)
