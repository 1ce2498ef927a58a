"""The command line. It parses arguments and prints; the work is done elsewhere."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from glob import glob
from importlib import import_module

from nmgen.cli import commands
from nmgen.cli.console import remark, result
from nmgen.errors import NmgenError

_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        print(f"nmgen {version('nmgen')}")
        parser.exit()


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def _summary(name: str) -> str:
    """The first line of a command's docstring, read without importing the command's libraries."""
    import ast
    from importlib.resources import files

    source = files(commands).joinpath(f"{name}.py").read_text("utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]


def command_parser(name: str) -> argparse.ArgumentParser:
    module = import_module(f"{commands.__name__}.{name}")
    summary, _, example = (module.__doc__ or "").partition("\n")
    parser = argparse.ArgumentParser(
        prog=f"nmgen {name}",
        description=summary,
        epilog=example.strip("\n"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def top_parser(with_options: bool = False) -> argparse.ArgumentParser:
    """The parser that lists the commands. Their options cost an import of every command."""
    parser = argparse.ArgumentParser(
        prog="nmgen",
        description="Checked edits and analyses of NONMEM control streams.",
        epilog="example: nmgen emit boxcox run1.mod --param CL -o run2.mod",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in command_names():
        summary = _summary(name).replace("%", "%%")  # argparse formats help with %
        parents = [command_parser(name)] if with_options else []
        subparsers.add_parser(name, help=summary, parents=parents, add_help=False)
    return parser


def _run(words: list[str]) -> int:
    if not words or words[0] not in command_names():
        top = top_parser()
        top.parse_args(words)  # prints help, the version or an error, and exits
        top.error("the command must come first")
    arguments = command_parser(words[0]).parse_intermixed_args(words[1:])
    code: int = arguments.run(arguments)
    return code


def with_wildcards_expanded(words: Sequence[str]) -> list[str]:
    """What a POSIX shell does, and those of Windows leave to the program."""

    def files(word: str) -> list[str]:
        is_pattern = ("*" in word or "?" in word) and not word.startswith("-")
        return sorted(glob(word.replace("[", "[[]"))) if is_pattern else []  # noqa: PTH207

    return [name for word in words for name in files(word) or [word]]


def main(words: Sequence[str] | None = None) -> int:
    """Run a command. 0 is success, 1 a failed check, 2 bad input or a refusal."""
    if sys.stdout is None:  # the caller has closed it
        remark("cannot write the output: stdout is closed")
        return NmgenError.exit_code
    if words is None:
        words = with_wildcards_expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    try:
        try:
            return _run(list(words))
        finally:
            result("")  # flushes, also after --help, which ends in SystemExit
    except NmgenError as error:
        remark(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        remark("interrupted")
        return _INTERRUPTED
    except MemoryError:
        remark("there is not enough memory for this input")
        return NmgenError.exit_code
    except BrokenExecutor:
        remark("a worker process was stopped, perhaps for lack of memory; try --jobs 1")
        return NmgenError.exit_code
    except OSError as error:
        # Python would flush stdout again on its way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        remark(f"{error.filename or 'cannot write the output'}: {error.strerror}")
        return NmgenError.exit_code
