"""The check of a command's files, before its work starts.

A command's arguments are what it reads, and its options of type `Path` are what it writes. So a new option is
checked without being listed anywhere.
"""

import os
import stat
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, get_type_hints

from typer.models import ArgumentInfo

from jaxfourier.cli.black_box import files_of
from jaxfourier.io.atomic import check_writable

Named = tuple[str, Path]  # how the user knows a file, and its path


class Folder:
    """Marks an option that names a folder, which is made if it is missing, and gives the files written there."""

    def __init__(self, *files: str) -> None:
        self.files = files


def checking_paths(command: Callable[..., None]) -> Callable[..., None]:
    marks = {
        name: getattr(hint, "__metadata__", ()) for name, hint in get_type_hints(command, include_extras=True).items()
    }

    @wraps(command)
    def checked(**values: Any) -> None:
        inputs: list[Path] = []
        outputs: list[Named] = []
        folders: list[Path] = []
        for name, value in values.items():
            flag = "--" + name.replace("_", "-")
            folder = next((mark for mark in marks[name] if isinstance(mark, Folder)), None)
            if any(isinstance(mark, ArgumentInfo) for mark in marks[name]):
                inputs += files_of(str(value))
            elif folder and value:
                folders.append(value)
                outputs += [(f"{value / file} (of {flag})", value / file) for file in folder.files]
            elif isinstance(value, Path):
                outputs.append((f"{flag} {value}", value))
        _check_distinct(inputs, outputs)
        for label, path in outputs:
            _check_writable(label, path, folders)
        command(**values)

    return checked


def _check_distinct(inputs: list[Path], outputs: list[Named]) -> None:
    taken = {_identity(path): f"the input {path}" for path in inputs if path.exists()}
    for label, identity in [*_redirection(), *((label, _identity(path)) for label, path in outputs)]:
        if identity is not None and identity in taken:
            raise ValueError(f"{label} is the same file as {taken[identity]}, and would overwrite it: name another")
        taken[identity] = label


def _identity(path: Path) -> Hashable:
    """The same for every path and link to one file. None for a device such as /dev/null, which keeps nothing."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return None if stat.S_ISCHR(status.st_mode) else (status.st_dev, status.st_ino)


def _redirection() -> Iterator[tuple[str, Hashable]]:
    with suppress(OSError):  # a notebook's stream has no file
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode):
            yield "standard output", (status.st_dev, status.st_ino)


def _check_writable(label: str, path: Path, folders: list[Path]) -> None:
    real = Path(os.path.realpath(path))
    made = {made for folder in map(Path, map(os.path.realpath, folders)) for made in (folder, *folder.parents)}
    try:
        if real in made:
            raise IsADirectoryError(None, "It is a folder")
        while real.parent in made and not real.parent.exists():
            path = real = real.parent
        check_writable(path)
    except OSError as error:
        raise ValueError(
            f"{label} cannot be written ({error.strerror}): name a file in a folder that exists and is writable"
        ) from None
