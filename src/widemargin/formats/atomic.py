"""Writing a file so that an existing one is replaced only once the new one is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A device or a pipe, such as /dev/stdout, is written in place."""
    if Path(target).exists() and not Path(target).is_file():
        with Path(target).open("wb") as stream:
            yield stream
        return
    path = Path(target).resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.wm-draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as fault:
        if fault.filename in (None, str(draft)):
            fault.filename = os.fspath(target)
        raise
    finally:
        draft.unlink(missing_ok=True)
