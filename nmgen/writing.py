"""Writing files so that none is lost or left half written."""

import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from nmgen.errors import InputError


def require_writable(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if not os.path.lexists(path):
            continue
        if not path.is_file():
            raise InputError(f"{path} is not a regular file")
        if not overwrite:
            raise InputError(f"{path} exists; give --force to replace it")
        if not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only")


def write_atomically(path: Path, data: bytes, overwrite: bool = False) -> None:
    """Put the whole of `data` at `path`, or leave that as it was. Missing folders are made."""
    require_writable([path], overwrite)
    target = Path(os.path.realpath(path))  # a symbolic link stays one
    draft = target.with_name(f".nmgen-{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            undo.callback(draft.unlink, missing_ok=True)
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if overwrite and target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            elif not overwrite:
                target.touch(exist_ok=False)  # fails if another process has just taken the name
                undo.callback(target.unlink)
            draft.replace(target)
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
