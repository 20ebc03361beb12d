"""Models as JSON values plus a list of arrays. Only the classes named here can be rebuilt."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import estimators, kernels
from widemargin.estimators.common import Estimator, public_sparse
from widemargin.estimators.parameters import check_parameters
from widemargin.kernels.external import Precomputed
from widemargin.runtime.arrays import Array
from widemargin.solvers import Certificate
from widemargin.tables.encoders import ENCODERS, Scaling
from widemargin.tables.encoding import Encoding
from widemargin.tables.labels import Target
from widemargin.tables.model import TableModel
from widemargin.tables.spelling import Spelling
from widemargin.tables.study import Source

_RECORDS = (Certificate, TableModel, Source, Spelling, Target, Encoding, Scaling, *ENCODERS)
_CLASSES = {
    **{name: getattr(estimators, name) for name in estimators.__all__},
    **{name: getattr(kernels, name) for name in kernels.__all__},
    **{each.__name__: each for each in (Precomputed, *_RECORDS)},
}


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def encode(value: Any, arrays: list[Array]) -> Any:
    """The value as JSON. Its numeric arrays are appended to `arrays`, and named by position."""

    def each(items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in items.items()}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState):
        return None  # no fit draws from it
    if isinstance(value, list | tuple):
        items = [encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
    if sparse.issparse(value):
        parts = [value.data, value.indices, value.indptr]
        return {"csr": encode(parts, arrays), "shape": list(value.shape)}
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return {"objects": encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value))
        return {"array": len(arrays) - 1, "dtype": value.dtype.str, "shape": list(value.shape)}
    if _CLASSES.get(name := type(value).__name__) is not type(value):
        raise ValueError(
            f"A model file holds no code, so it cannot hold {value!r}. Save one of widemargin's "
            "estimators (of a search, its best_estimator_) with one of its kernels, or use pickle."
        )
    if is_dataclass(value):
        return {
            "class": name,
            "arguments": each({f.name: getattr(value, f.name) for f in fields(value)}),
        }
    if isinstance(value, Estimator):
        check_parameters(value, value._rules)  # or the file would not open
    fitted = {name: item for name, item in vars(value).items() if _is_fitted_name(name)}
    return {"class": name, "arguments": each(value.get_params(deep=False)), "fitted": each(fitted)}


def decode(value: Any, buffers: list[bytes]) -> Any:
    match value:
        case list():
            return [decode(item, buffers) for item in value]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(decode(items, buffers))
        case {"dict": pairs}:
            return dict(decode(pairs, buffers))
        case {"objects": items}:
            return np.array(decode(items, buffers), object)
        case {"array": position, "dtype": dtype, "shape": shape}:
            array = np.frombuffer(buffers[position], dtype).reshape(shape)
            return array.astype(array.dtype.newbyteorder("="))
        case {"csr": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(decode(parts, buffers)), shape=tuple(shape))
            matrix.check_format()
            return public_sparse(matrix)
        case {"class": name, "arguments": arguments}:
            result = _CLASSES[name](**{key: decode(arguments[key], buffers) for key in arguments})
            if fitted := value.get("fitted"):
                for key in filter(_is_fitted_name, fitted):
                    setattr(result, key, decode(fitted[key], buffers))
                result._restore()
            return result
        case dict():
            raise ValueError(f"it holds an unknown kind of value, with the keys {list(value)}")
    return value
