"""The clock of time limits. It stands while Numba compiles, or a first fit would get no time."""

import threading
import time
from typing import Any

from numba.core import event


class _Compilations(event.Listener):
    def __init__(self) -> None:
        self._lock, self._depth, self._begun, self._spent = threading.Lock(), 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._begun = self._begun if self._depth else time.monotonic()
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._spent += 0 if self._depth > 1 else time.monotonic() - self._begun
            self._depth -= 1

    def seconds(self) -> float:
        return (self._begun if self._depth else time.monotonic()) - self._spent


event.register("numba:compile", _compilations := _Compilations())
seconds = _compilations.seconds
