"""The model file: an uncompressed zip of `model.json` and raw arrays. See docs/model-files.md."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from widemargin.formats.atomic import replacing
from widemargin.formats.libsvm_model import read_libsvm_model
from widemargin.formats.values import decode, encode
from widemargin.runtime.arrays import Array
from widemargin.runtime.memory import available_bytes
from widemargin.tables.model import TableModel

_VERSION = 1
_LONGEST_DOCUMENT = 2**28
_TOO_LONG = "its text, such as strings and words, is over the format's limit of 256 MB"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. An existing file is replaced only once the new one is whole."""
    if not isinstance(model, TableModel):
        check_is_fitted(model)
    arrays: list[Array] = []
    value = encode(model, arrays)
    document = {"format": "widemargin", "version": _VERSION, "arrays": len(arrays), "model": value}
    if len(text := json.dumps(document, indent=1)) > _LONGEST_DOCUMENT:
        raise ValueError(f"The model cannot be saved: {_TOO_LONG}. Pickle it instead.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo("model.json"), text)
        for position, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{position}"), array.tobytes())


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("its contents are larger than the file")
    if archive.getinfo("model.json").file_size > _LONGEST_DOCUMENT:
        raise ValueError(_TOO_LONG)
    if 3 * size > available_bytes():
        raise ValueError(f"at {size / 2**20:,.0f} MB it is too large for the available memory")
    document = json.loads(archive.read("model.json"))
    if document["format"] != "widemargin":
        raise ValueError("it belongs to another program")
    if document["version"] > _VERSION:
        raise ValueError(f"it has format version {document['version']}: upgrade widemargin")
    buffers = [archive.read(f"arrays/{position}") for position in range(document["arrays"])]
    return decode(document["model"], buffers)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save`, `widemargin train` or LIBSVM wrote. No code in it is ever run."""
    with Path(path).open("rb") as file:
        if not file.seekable():
            raise ValueError(f"{path} is a pipe, but a model must be a file.")
        if b"svm_type" in file.peek()[:20]:
            return read_libsvm_model(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size)
        except zipfile.BadZipFile as fault:
            raise ValueError(f"{path} is not a widemargin model, or is damaged.") from fault
        except Exception as fault:  # an altered document can fail in any way
            cause = str(fault).rstrip(".")
            raise ValueError(f"{path} cannot be opened as a widemargin model: {cause}.") from fault
