"""Results go to stdout, and remarks to stderr."""

import errno
import os
import sys
from contextlib import suppress

from nmgen.syntax.diagnostics import printable
from nmgen.syntax.source import encode


def result(text: str) -> None:
    """Write text byte for byte: a stream's line ends and encoding must not be translated."""
    left = memoryview(encode(text))
    try:
        sys.stdout.flush()
        while left:  # under PYTHONUNBUFFERED, a write may take only a part
            left = left[sys.stdout.buffer.write(left) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError from error
        raise


def file_text(text: str) -> None:
    """A stream or a diff of one: exact for a file or a pipe, and harmless for a terminal."""
    if sys.stdout.isatty():
        text = "\t".join(map(printable, text.replace("\r\n", "\n").split("\t")))
    result(text)


def has_colour() -> bool:
    """Windows's old console prints colour codes as text. Its newer terminals name themselves."""
    is_able = os.name != "nt" or "WT_SESSION" in os.environ or "TERM_PROGRAM" in os.environ
    return is_able and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def remark(message: str) -> None:
    """With nowhere to go it is dropped: `print` would put it on stdout, inside the result."""
    prefix = "" if message.startswith("nmgen ") else "nmgen: "
    if sys.stderr is not None:
        with suppress(OSError):
            print(prefix + printable(message), file=sys.stderr)
