"""Put checked ETA transforms and priors into a control stream.

examples:
  nmgen emit logit --param V --eta 2 --first-theta 5     the block alone
  nmgen emit boxcox run1.mod --param CL -o run2.mod
  nmgen emit boxcox run1.mod --eta 1 --eta 2 --diff
  nmgen emit all run1.mod -o candidates/                 the paper's three on each ETA
  nmgen emit prior run1.mod --param CL --median 4 --gsd 2 -o run2.mod
  nmgen emit prior run1.mod --from run0.ext              priors from an earlier run
  nmgen emit --spec edits.toml run1.mod --in-place
"""

import argparse
from pathlib import Path

from nmgen.cli.console import file_text, remark, result
from nmgen.cli.prior_options import add_prior_options, prior_fields
from nmgen.cli.shape_options import add_shape_options, has_shape_options, shape_fields
from nmgen.editing.refusal import Refusal
from nmgen.emitting import Edit, Emitted, emit, emit_all, emit_block, transform
from nmgen.errors import InputError
from nmgen.syntax.stream import read
from nmgen.transforms.kinds import kind_named, kind_names
from nmgen.transforms.spec import Transform
from nmgen.writing import require_writable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", nargs="?", metavar="EDIT", help=f"{', '.join(kind_names())}, all, or prior")
    add("model", nargs="?", type=Path, metavar="MODEL", help="without it, the block alone")
    add(
        "--param", action="append", metavar="NAME", help="the parameter whose ETA or THETA is meant"
    )
    add("--eta", type=int, action="append", default=[], metavar="N", help="may be repeated")
    add("--spec", type=Path, metavar="FILE", help="take the edits from a TOML file")
    add("--inits", type=Path, metavar="EXT", help="start from a run's final estimates")
    add("--first-theta", type=int, metavar="N", help="for the block alone (default: 2)")
    add_shape_options(parser)
    add_prior_options(parser)
    add = parser.add_argument_group("output", "By default the result goes to stdout.").add_argument
    add("-o", "--output", type=Path, metavar="PATH", help="write a new run; a folder for `all`")
    add("--in-place", action="store_true", help="replace MODEL")
    add("--diff", action="store_true", help="show the change, and write nothing")
    add("--force", action="store_true", help="replace a file that exists")


def run(arguments: argparse.Namespace) -> int:
    if arguments.spec and arguments.kind and not arguments.model:
        arguments.kind, arguments.model = None, Path(arguments.kind)
    _require_consistent(arguments)
    if arguments.kind == "all":
        return _emit_all(arguments)
    if arguments.model is None:
        first_theta = 2 if arguments.first_theta is None else arguments.first_theta
        emitted = emit_block(_transform(arguments), first_theta)
        result(emitted.text)
    else:
        emitted = _emit_one(arguments)
    for line in (*emitted.remarks, *emitted.checks):
        remark(str(line))
    return 0


def _require_consistent(arguments: argparse.Namespace) -> None:
    given = arguments
    for_transform, for_prior = given.eta or has_shape_options(given), prior_fields(given)
    chooses = given.param or for_transform or for_prior
    faults = (
        (
            not given.kind and not given.spec,
            "name a transform or prior, or give --spec; see --help",
        ),
        (given.spec and (given.kind or not given.model), "--spec takes a model and no transform"),
        (
            (given.spec or given.kind == "all") and chooses,
            "--spec and `all` choose their own ETAs and shapes",
        ),
        (
            given.kind == "all" and not (given.model and given.output),
            "`all` needs a model and -o FOLDER",
        ),
        (
            given.kind == "prior" and not given.model,
            "`prior` needs a model; see also `nmgen prior`",
        ),
        (given.kind == "prior" and for_transform, "--eta and the shape options are for transforms"),
        (
            given.kind != "prior" and for_prior,
            f"--{next(iter(for_prior), '').replace('_', '-')} is for `emit prior`",
        ),
        (
            len(given.param or ()) > 1 and "from" not in for_prior,
            "give one --param; a spec file takes several edits",
        ),
        (given.in_place and given.output, "give either --in-place or -o"),
        (given.model and given.first_theta is not None, "--first-theta is for the block alone"),
        (
            not given.model and (given.output or given.in_place or given.diff or given.inits),
            "-o, --in-place, --diff and --inits need a model",
        ),
    )
    for is_fault, message in faults:
        if is_fault:
            raise InputError(message)


def _edits(arguments: argparse.Namespace) -> list[Edit]:
    if arguments.spec:
        from nmgen.spec_file import read_spec

        return read_spec(arguments.spec)
    if arguments.kind != "prior":
        return [_transform(arguments)]
    from nmgen.priors.spec import checked_prior

    fields = prior_fields(arguments) | ({"param": arguments.param} if arguments.param else {})
    for name in {"param", "theta"} & fields.keys() if "from" not in fields else ():
        if len(fields[name]) > 1:
            raise InputError(f"give one --{name}; a spec file takes several priors")
        fields[name] = fields[name][0]
    return [checked_prior(fields, "prior")]


def _transform(arguments: argparse.Namespace) -> Transform:
    shapes = shape_fields(arguments, list(kind_named(arguments.kind).roles()))
    param = arguments.param[0] if arguments.param else None
    return transform(arguments.kind, param=param, eta=arguments.eta, **shapes)


def _show_diff(original: str, model: Path, emitted: Emitted) -> None:
    from nmgen.cli.diffs import unified_diff

    file_text(unified_diff(original, emitted.text, str(model), str(emitted.path or model)))


def _emit_one(arguments: argparse.Namespace) -> Emitted:
    edits = _edits(arguments)
    stream = read(arguments.model)
    output = arguments.model if arguments.in_place else arguments.output
    emitted = emit(stream, *edits, output=output, inits=arguments.inits)
    if arguments.diff:
        _show_diff(str(stream), arguments.model, emitted)
    elif emitted.path:
        emitted.write(arguments.force or arguments.in_place)
    else:
        file_text(emitted.text)
    return emitted


def _emit_all(arguments: argparse.Namespace) -> int:
    stream = read(arguments.model)
    outcomes = list(emit_all(stream, arguments.output, arguments.inits))
    candidates = [outcome for outcome in outcomes if isinstance(outcome, Emitted)]
    if not arguments.diff:
        require_writable((one.path for one in candidates if one.path), arguments.force)
    for refusal in dict.fromkeys(str(o) for o in outcomes if isinstance(o, Refusal)):
        remark(refusal)
    for emitted in candidates:
        if arguments.diff:
            _show_diff(str(stream), arguments.model, emitted)
        else:
            emitted.write(arguments.force)
            result(f"{emitted.path}\n")
        for line in (*emitted.remarks, *emitted.checks):
            remark(f"{emitted.path}: {line}")
    return 0 if candidates else Refusal.exit_code
