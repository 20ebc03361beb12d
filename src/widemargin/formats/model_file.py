"""The model file: an uncompressed zip of `model.json` and raw arrays. See docs/model-files.md."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from widemargin.formats.values import decode, encode
from widemargin.runtime.arrays import Array
from widemargin.tables import TableModel

_VERSION = 1


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. An existing file is replaced only once the new one is whole."""
    if not isinstance(model, TableModel):
        check_is_fitted(model)
    arrays: list[Array] = []
    value = encode(model, arrays)
    document = {"format": "widemargin", "version": _VERSION, "arrays": len(arrays), "model": value}
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file, so the model cannot replace it.")
    draft = path.with_name(f".{os.urandom(8).hex()}.wm-draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)  # a private model stays private
            with zipfile.ZipFile(file, "w") as archive:
                # ZipInfo has a fixed date, so equal models give equal files.
                archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, indent=1))
                for position, array in enumerate(arrays):
                    archive.writestr(zipfile.ZipInfo(f"arrays/{position}"), array.tobytes())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("its contents are larger than the file")
    document = json.loads(archive.read("model.json"))
    if document["format"] != "widemargin":
        raise ValueError("it belongs to another program")
    if document["version"] > _VERSION:
        raise ValueError(f"it has format version {document['version']}: upgrade widemargin")
    buffers = [archive.read(f"arrays/{position}") for position in range(document["arrays"])]
    return decode(document["model"], buffers)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `widemargin train` wrote. No code in the file is ever run."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size)
        except zipfile.BadZipFile as fault:
            raise ValueError(f"{path} is not a widemargin model, or is damaged.") from fault
        except Exception as fault:  # an altered document can fail in any way
            cause = str(fault).rstrip(".")
            raise ValueError(f"{path} cannot be opened as a widemargin model: {cause}.") from fault
