"""The decorators that compile a function with Numba."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature
from numba.extending import register_jitable

from widemargin.runtime import lanes, matrix

# Numba's disk cache notices changes to a function's own file only. Compiled modules depend on two
# other files, so their checksum goes into the name that each function is cached under.
_SHARED_CODE = Path(lanes.__file__).read_bytes() + Path(matrix.__file__).read_bytes()
_STAMP = f"{zlib.crc32(_SHARED_CODE):x}_{lanes.LANE_BYTES}"


class _DiskCache(FunctionCache):
    """A cache that fails costs a compilation, and no more.

    Numba's own raises on a full disk or a damaged file. And when two processes compile a function
    for different types at once, its index can name the other's code.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            found = super().load_overload(signature, context)
            if found and found.signature.args == normalize_signature(signature)[0]:
                return found
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            try:
                super().save_overload(signature, result)
            except EOFError, pickle.UnpicklingError:
                self.flush()


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_STAMP}"
    options.setdefault("nogil", True)
    options.update(error_model="numpy", no_cfunc_wrapper=True)
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _DiskCache(function)
    return cast(Function, dispatcher)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL while running, and cache on disk where possible."""
    return _compile(function)


def compiled_with[Function: Callable[..., Any]](
    *modules: ModuleType,
) -> Callable[[Function], Function]:
    """As `compiled`, for a function that calls compiled functions of other modules."""
    stamp = zlib.crc32(b"".join(Path(module.__file__ or "").read_bytes() for module in modules))

    def decorate(function: Function) -> Function:
        function.__qualname__ += f"_{stamp:x}"
        return _compile(function)

    return decorate


def brief[Function: Callable[..., Any]](function: Function) -> Function:
    """As `compiled`, but it keeps the GIL: handing that over would take longer than the call."""
    return _compile(function, nogil=False)


def compiled_sum[Function: Callable[..., Any]](function: Function) -> Function:
    """As `compiled`, but sums may be regrouped, which lets LLVM vectorise them."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper for compiled functions of the same module. It may take and return lanes."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))
