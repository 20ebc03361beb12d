"""Writing a file so that an existing one is replaced only once the new one is whole."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)").fullmatch
_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


@contextmanager
def _by_draft(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{os.urandom(8).hex()}.wm-draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    if found := _DESCRIPTOR(_STREAMS.get(str(path), str(path))):  # it may be appending to a file
        return os.fdopen(os.dup(int(found[1])), "wb")
    return path.open("wb") if path.exists() and not path.is_file() else _by_draft(path.resolve())


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A device, a pipe, or a stream such as /dev/stdout is written in place."""
    try:
        with _opened(Path(target)) as file:
            yield file
    except OSError as fault:
        if str(fault.filename or ".wm-draft").endswith(".wm-draft"):
            fault.filename = os.fspath(target)
        raise
