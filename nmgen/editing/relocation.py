"""Making a stream a run of its own: its outputs get new names, and its inputs stay in reach."""

import os
import re
from pathlib import Path, PureWindowsPath

from nmgen.editing.draft import Draft
from nmgen.editing.file_names import FileName, file_names
from nmgen.editing.refusal import Reason
from nmgen.errors import InputError
from nmgen.syntax.includes import path_from
from nmgen.syntax.source import Span

_BASED_ON = re.compile(
    r"^ *(?:;;+ *(?:\w*\d\. *)?|; *\d+\. *)Based on *:( *)(\S*)(?= *$)",
    re.IGNORECASE | re.MULTILINE,
)
_NONMEM_OUTPUTS = (".ext", ".phi", ".cov", ".coi")  # named after the stream, and can be read back


def run_number(stem: str) -> str:
    """What PsN and Xpose call a run: "12" for run12.mod."""
    return re.sub(r"(?i)^run(?=\d)", "", stem)


def relocate(draft: Draft, target: Path) -> None:
    """Edit the stream so that it can run as `target` and leave its parent's results alone."""
    parent = draft.stream.path or Path("parent")
    same_folder = _real(parent.parent) == _real(target.parent)
    if same_folder and parent.stem.casefold() == target.stem.casefold():
        raise InputError(
            f"running {target} would overwrite {parent.stem}.ext and the other results of "
            f"{parent}; choose another name"
        )
    # Lines that PsN would bring to life for a simulation name files too.
    files = {file.span: file for view in draft.all_views for file in file_names(view)}
    mover = _Mover(draft, parent, target, list(files.values()))
    for span in sorted(files):
        mover.move(files[span])
    if pairs := [f"{old} to {new}" for old, new in mover.renamed.items() if old != new]:
        draft.remark(f"renamed {', '.join(pairs)}")
    if draft.stream.path and (found := _BASED_ON.search(draft.stream.text)):
        name = parent.stem if found[2].lower().startswith("run") else run_number(parent.stem)
        span = Span(*found.span(2)) if found[2] else Span(found.start(1), found.start(1))
        if not draft.stream.is_included(span):
            draft.replace(span, name if found[2] else f" {name}")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises for a loop of links before Python 3.13


def _split(name: str) -> tuple[str, str]:
    """A name's folder, with its last slash, and the rest."""
    cut = max(name.rfind("/"), name.rfind("\\")) + 1
    return name[:cut], name[cut:]


def _plain(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _replace_word(text: str, old: str, new: str) -> str:
    """Replace the last `old` that is not part of a longer word or number."""
    before, after = (r"\d" if edge.isdigit() else r"[^\W\d_]" for edge in (old[:1], old[-1:]))
    matches = list(re.finditer(rf"(?<!{before}){re.escape(old)}(?!{after})", text, re.IGNORECASE))
    return text[: matches[-1].start()] + new + text[matches[-1].end() :] if matches else text


class _Mover:
    def __init__(self, draft: Draft, parent: Path, target: Path, files: list[FileName]) -> None:
        self._draft = draft
        self._old_folder = _real(parent.parent)
        self._new_folder = _real(target.parent)
        self._old = parent.stem
        self._new = re.sub(r"[^A-Za-z0-9_.+-]", "_", target.stem)
        self._target = target
        self._taken = {_split(file.name)[1].casefold() for file in files} | {target.name.casefold()}
        self.renamed: dict[str, str] = {}

    def move(self, file: FileName) -> None:
        """Call in the order of the text: a later problem may read what an earlier one wrote."""
        folder, base = _split(file.name)
        is_later = file.span.start > self._draft.model.problem.records[-1].span.end
        if file.is_output or _plain(file.name) in self.renamed:
            key = _plain(file.name)
            if key not in self.renamed:
                self.renamed[key] = _split(key)[0] + self._new_base(base, key != base)
            name = folder + _split(self.renamed[key])[1]
            name = name if key == base else self._from_new_folder(name, file)
        elif is_later and base in (self._old + suffix for suffix in _NONMEM_OUTPUTS) and not folder:
            name = self._target.stem + Path(base).suffix
        else:
            name = self._from_new_folder(file.name, file)
        if name != file.name:
            self._draft.replace(file.span, self._quoted(name, file))

    def _new_base(self, base: str, in_other_folder: bool) -> str:
        if self._old == self._new and not in_other_folder:
            return base  # the run's new folder keeps it apart
        stem, dot, suffix = base.rpartition(".") if "." in base[1:] else (base, "", "")
        old_number, new_number = run_number(self._old), run_number(self._new)
        choices = [_replace_word(base, self._old, self._new)]
        if old_number != self._old:
            choices.append(_replace_word(base, old_number, new_number))
        choices += [
            f"{stem}_{self._new}{'_' * n}{dot}{suffix}" for n in range(len(self._taken) + 1)
        ]
        choice = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(choice.casefold())
        return choice

    def _from_new_folder(self, name: str, file: FileName) -> str:
        if self._old_folder == self._new_folder or PureWindowsPath(name).anchor:
            return name
        folder, base = _split(name)
        absolute = _real(path_from(self._old_folder, folder)) / base
        choices = [absolute]
        if absolute.drive == self._new_folder.drive:
            choices.insert(0, Path(os.path.relpath(absolute, self._new_folder)))
        names = [choice.as_posix() for choice in choices]
        best = next((choice for choice in names if len(choice) <= file.longest), names[0])
        return best.replace("/", "\\") if "\\" in name else best

    def _quoted(self, name: str, file: FileName) -> str:
        quote = self._draft.stream.text[file.span.start]
        quote = quote if quote in "'\"" else '"' * bool(re.search("[ ,;()=]", name))
        problem = ""
        if len(name) > max(file.longest, len(file.name)) and file.record != "OPEN":
            problem = f"is longer than the {file.longest} characters that NM-TRAN takes"
        elif " " in name and " " not in file.name and file.record not in ("DATA", "OPEN"):
            problem = "has a blank, which NM-TRAN takes only in $DATA"
        elif not name.isprintable() or (quote and quote in name):
            problem = "has a character that cannot stand in a control stream"
        if problem:
            message = f"this file would be {name}, which {problem}; choose another name or folder"
            raise self._draft.refusal(Reason.FILE_NAME, message, file.span)
        if file.name.isascii() and not name.isascii():
            self._draft.remark(f"{name} is written in UTF-8, which NM-TRAN on Windows may not read")
        return f"{quote}{name}{quote}"
