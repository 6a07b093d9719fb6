"""Writes output files whole or not at all, and never over an input."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from dispersio.errors import DispersioError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    target = Path(os.path.expanduser(path))
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        raise DispersioError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if not os.path.isdir(target.parent):
        raise DispersioError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    for source in inputs:
        with contextlib.suppress(OSError):  # one of them is no file, so they are not the same file
            if target.samefile(os.path.expanduser(source)):
                raise DispersioError(f"Cannot write {path}: it is the input file. Choose another name.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise DispersioError(f"Cannot write {path}: there is no permission to. Choose another place.")


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Write beside the target and then rename, so that a failure leaves any earlier file as it was. Text is UTF-8."""
    check_destination(path)
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
        else:
            _replace(target.resolve(), data)
    except OSError as error:
        raise DispersioError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".dispersio-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
