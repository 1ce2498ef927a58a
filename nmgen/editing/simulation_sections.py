"""PsN's `;Sim_start` ... `;Sim_end` sections.

PsN makes a simulation model by flipping them: commented lines come alive, and live lines are
commented out. So a stream with such sections is two models, and an edit must be right for both.
"""

import re

from nmgen.editing.refusal import Reason, Refusal
from nmgen.model.model import Model
from nmgen.syntax.source import Source, Span, line_end
from nmgen.syntax.stream import Stream

MARKER = re.compile(r"^ *;+ *sim_(start|end)", re.IGNORECASE | re.MULTILINE)


def find_sections(text: str) -> list[Span]:
    """Each section, from the start of its opening line to the start of the line after it."""
    sections = []
    start = None
    for marker in MARKER.finditer(text):
        if marker[1].lower() == "start":
            start = marker.start() if start is None else start
        elif start is not None:
            sections.append(Span(start, min(line_end(text, marker.end()) + 1, len(text))))
            start = None
    return sections if start is None else [*sections, Span(start, len(text) + 1)]


def _flip(line: str) -> str:
    if MARKER.match(line):
        return line
    return line.replace(";", " ", 1) if line.lstrip().startswith(";") else " " * len(line)


def flipped(stream: Stream) -> Model:
    """The simulation model, with every character at the offset that it has in `stream.text`."""
    text = stream.text
    for section in find_sections(text):
        lines = map(_flip, section.of(text).split("\n"))
        text = text[: section.start] + "\n".join(lines) + text[section.end :]
    twin = Stream(Source(text, stream.path))
    for include in twin.includes:  # a pasted file would shift the offsets below it
        if include.source or include.hides_code:
            message = f"PsN's simulation model alone includes {include.file}; paste it in"
            raise Refusal(Reason.HIDDEN_CODE, message, stream, include.file_span)
    return Model(twin)


def differs(model: Model, twin: Model) -> bool:
    """Whether the simulation model has other code or other THETAs."""

    def content(one: Model) -> list[tuple[Span, str]]:
        # A section may lie inside one statement, or change what an alias stands for.
        lines = (statement.line for block in one.statements.values() for statement in block)
        thetas = (item.span for p in one.stream.problems for _, item in p.numbered_thetas())
        return [(x.span, x.text) for x in lines] + [(x, x.of(one.stream.text)) for x in thetas]

    return content(model) != content(twin)
