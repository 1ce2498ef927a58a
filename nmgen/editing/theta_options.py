"""GRD and MUM, which hold a letter for each THETA and then for each SIGMA, or lists of numbers."""

import re

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.syntax.options import Option
from nmgen.syntax.source import upper

_DEFAULT = "D"
_LIST = re.compile(r"([A-Z]+)\(([-0-9, ]+)\)")
_RANGE = re.compile(r"([0-9]{1,4})(?: *- *([0-9]{1,4}))?")


def follow_in_options(draft: Draft, numbers: dict[int, int], added: int = 0) -> None:
    """`numbers` has the new number of each of the model's THETAs, and `added` more follow them."""
    options = {
        option.span: option
        for view in draft.all_views
        for problem in view.stream.problems
        for option in problem.options("ESTIMATION") + problem.options("DESIGN")
        if option.name in ("GRD", "MUM")
    }
    for option in options.values():
        value = upper(option.value or "")
        if value.isalpha():
            text = _letters(value, numbers, added)
        else:
            text = _lists(draft, option, numbers, added)
        if text != value and (span := option.value_span):
            draft.replace(span, upper(span.of(draft.stream.text)).replace(value, text))


def _letters(value: str, numbers: dict[int, int], added: int) -> str:
    letters = value.ljust(len(numbers), _DEFAULT)
    thetas = "".join(letters[old - 1] for old in sorted(numbers, key=numbers.__getitem__))
    if sigmas := letters[len(numbers) :]:
        return thetas + _DEFAULT * added + sigmas
    return thetas.rstrip(_DEFAULT).ljust(len(value), _DEFAULT)


def _lists(draft: Draft, option: Option, numbers: dict[int, int], added: int) -> str:
    def renumbered(found: re.Match[str]) -> str:
        kind, listed = found.groups()
        if option.name == "GRD" and len(kind) == 2 and kind[0] == "S":  # a list of SIGMAs
            return found[0]
        ranges = _RANGE.findall(listed)
        old = [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]
        if added and max(old, default=0) > len(numbers):
            message = f"{option.name} names a THETA past the last, which a new one would become"
            raise draft.refusal(Reason.THETA_ORDER, message, option.span)
        new = sorted(numbers.get(n, n) for n in old)
        return found[0] if new == sorted(old) else f"{kind}({','.join(map(str, new))})"

    value = upper(option.value or "")
    if not re.fullmatch(f"(?:{_LIST.pattern}:?)+", value):
        message = f"nmgen cannot read this {option.name}, which goes by the THETAs' numbers"
        raise draft.refusal(Reason.THETA_ORDER, message, option.span)
    return _LIST.sub(renumbered, value)
