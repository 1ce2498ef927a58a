"""`nmgen emit`: from a stream and specifications to a checked stream."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from nmgen.checking.cross_check import CheckReport
from nmgen.editing.draft import Draft
from nmgen.editing.file_names import file_names
from nmgen.editing.refusal import Refusal
from nmgen.editing.relocation import relocate
from nmgen.errors import InputError, NmgenError
from nmgen.model import names
from nmgen.model.model import Model, StreamOrPath
from nmgen.syntax.source import encode
from nmgen.syntax.stream import Stream, StreamError, parse
from nmgen.transforms.apply import apply_transforms
from nmgen.transforms.kinds import kind_named, kind_names, paper_kinds
from nmgen.transforms.spec import Transform
from nmgen.transforms.targets import eta_groups
from nmgen.transforms.verify import verify
from nmgen.validation import Specification
from nmgen.writing import write_atomically

if TYPE_CHECKING:
    from nmgen.priors.spec import Prior

PathLike = str | os.PathLike[str]
Edit: TypeAlias = "Transform | Prior"


@dataclass(frozen=True)
class Emitted:
    """Text that has passed its checks. `bytes()` gives the file, and `write` saves it."""

    text: str
    checks: list[CheckReport]
    remarks: list[str] = field(default_factory=list)
    path: Path | None = None  # where it was made to run

    def __bytes__(self) -> bytes:
        return encode(self.text)

    def __str__(self) -> str:
        return self.text

    def write(self, force: bool = False) -> None:
        if self.path is None:
            raise InputError("give `output` to emit, so that file names suit the new run")
        write_atomically(self.path, bytes(self), force)


def transform(kind: str, **fields: Any) -> Transform:
    """A validated transform: `transform("logit", param="CL", p=0.3, w={"fix": True})`."""
    return kind_named(kind).checked({key.rstrip("_"): v for key, v in fields.items()}, kind)


def emit(
    stream: StreamOrPath,
    *edits: Edit,
    output: PathLike | None = None,
    inits: PathLike | None = None,
) -> Emitted:
    """Apply transforms and priors to a stream and check the result. Nothing is written.

    With `output`, the files that the run writes are renamed after it, and those that it reads
    stay in reach from there. With `inits`, an .ext file, it starts from that run's estimates.
    """
    if not edits:
        raise InputError("there is nothing to emit")
    if not all(isinstance(edit, Specification) for edit in edits):
        raise InputError("each edit must come from nmgen.transform, nmgen.prior or nmgen.read_spec")
    return _emit(*_starting_model(stream, inits), edits, None if output is None else Path(output))


def _starting_model(stream: StreamOrPath, inits: PathLike | None) -> tuple[Model, list[str]]:
    from nmgen.linting.blocking import blocking_errors

    model = Model.load(stream)
    if errors := blocking_errors(model):
        raise StreamError(errors)
    if inits is None:
        return model, []
    from nmgen.editing.initial_values import start_from
    from nmgen.priors.same_run import require_same_thetas

    require_same_thetas(Path(inits), model)
    draft = Draft(model)
    return Model(start_from(draft, Path(inits))), draft.remarks


def _emit(model: Model, remarks: list[str], edits: Sequence[Edit], output: Path | None) -> Emitted:
    """Transforms come first: their shapes follow the last THETA, so a prior's number holds."""
    transforms = [edit for edit in edits if isinstance(edit, Transform)]
    priors = [edit for edit in edits if not isinstance(edit, Transform)]
    stream, checks, remarks = model.stream, [], list(remarks)
    if transforms:
        draft = Draft(model)
        applied = apply_transforms(draft, transforms)
        stream = draft.finish()
        checks.append(verify(draft, stream, applied))
        remarks += draft.remarks
    if priors:
        draft = Draft(Model(stream) if transforms else model)
        try:
            stream, check = _with_priors(draft, priors, model)
        except Refusal as refusal:
            if transforms:
                _refuse_in_original(model, priors, refusal)
            raise
        checks.append(check)
        remarks += draft.remarks
    stream, on_files = _as_run(stream, output)
    return Emitted(str(stream), checks, remarks + on_files, output)


def _with_priors(draft: Draft, priors: list["Prior"], model: Model) -> tuple[Stream, CheckReport]:
    from nmgen.priors.apply import apply_priors
    from nmgen.priors.verify import verify_priors

    applied = apply_priors(draft, priors, model)
    edited = draft.finish()
    return edited, verify_priors(draft, edited, applied)


def _refuse_in_original(model: Model, priors: list["Prior"], refusal: Refusal) -> None:
    """Transforms move lines. If the original meets the same obstacle, point at it there."""
    try:
        _with_priors(Draft(model), priors, model)
    except NmgenError as error:
        if isinstance(error, Refusal) and error.reason == refusal.reason:
            raise error from None


def _as_run(stream: Stream, output: Path | None) -> tuple[Stream, list[str]]:
    draft = Draft(Model(stream))
    if output and not _is_same_file(output, stream.path):
        relocate(draft, output)
        stream = draft.finish()
        stream.require_valid()
    elif kept := dict.fromkeys(file.name for file in file_names(draft.model) if file.is_output):
        draft.remark(
            f"this model writes {', '.join(kept)}, as the original does; `emit -o` renames them"
        )
    return stream, draft.remarks


def _is_same_file(path: Path, other: Path | None) -> bool:
    try:
        return other is not None and path.samefile(other)
    except OSError:  # one is not there, as for text that has not been saved
        return False


def emit_all(
    stream: StreamOrPath, folder: PathLike, inits: PathLike | None = None
) -> Iterator[Emitted | Refusal]:
    """Each of the paper's transforms on each ETA, or the reason why an ETA cannot take them."""
    model, remarks = _starting_model(stream, inits)
    if not model.etas:
        raise InputError(f"{model.stream.source.name} has no ETA to transform")
    for first, *_ in eta_groups(model, range(1, len(model.etas) + 1)):
        try:
            for kind in paper_kinds():
                output = Path(folder, candidate_path(model, kind.kind, first).name)
                yield _emit(model, remarks, [transform(kind.kind, eta=first)], output)
        except Refusal as refusal:
            yield refusal


def candidate_path(model: Model, kind: str, eta: int) -> Path:
    """Beside the model: run1.mod gives run1_boxcox_eta2.mod."""
    parent = model.stream.path or Path("run.mod")
    return parent.with_stem(f"{parent.stem}_{kind}_eta{eta}")


def parent_stem(candidate: Path) -> str | None:
    """The inverse of `candidate_path`, or None for any other name."""
    match = re.fullmatch(rf"(.+)_(?:{'|'.join(kind_names())})_eta[0-9]+", candidate.stem)
    return match[1] if match else None


def emit_block(edit: Transform, first_theta: int = 2) -> Emitted:
    """A transform's code and $THETA records alone, to paste into a model. It is checked too."""
    parameter, etas = (edit.param or "CL").upper(), edit.eta or [1]
    is_taken = parameter in names.FUNCTIONS | names.KEYWORDS | names.INPUT_VARIABLES
    if (
        not names.VARIABLE_NAME.fullmatch(f"TV{parameter}")
        or not parameter[0].isalpha()
        or is_taken
    ):
        raise InputError(f"'{edit.param}' cannot be the name of a parameter")
    if len(etas) > 1:
        raise InputError("a block on its own is for one ETA; name a model to transform several")
    if not (1 <= etas[0] < 1000 and 1 <= first_theta < 1000):
        raise InputError("the numbers of the ETA and of the first THETA must be from 1 to 999")
    earlier = f"$THETA (1)x{first_theta - 1}\n" if first_theta > 1 else ""
    frame = parse(
        f"$PRED\n{parameter} = TV{parameter}*EXP(ETA({etas[0]}))\n"
        f"{earlier}$OMEGA (0.1)x{etas[0]}\n$SIGMA 1\n"
    )
    on_eta = edit.model_copy(update={"param": None, "eta": etas})
    whole = _emit(Model.load(frame), [], [on_eta], None)
    problem = parse(whole.text).problems[0]
    code = problem.named("PRED")[0].body.of(whole.text).lstrip("\n")
    records = problem.named("THETA")[bool(earlier) :]
    text = code + "\n" + "".join(record.span.of(whole.text) for record in records)
    return Emitted(text, whole.checks, whole.remarks)
