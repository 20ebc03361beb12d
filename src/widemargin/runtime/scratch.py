"""Buffers that a thread reuses. Touching fresh memory can cost more than the arithmetic on it."""

import threading

import numpy as np

from widemargin.runtime.arrays import Array, Precision
from widemargin.runtime.lanes import aligned, padded


class Scratch(threading.local):
    """One buffer for each thread. A thread's array is valid until it asks for the next one."""

    _bytes: Array = np.empty(0, np.uint8)

    def matrix(self, n_rows: int, n_columns: int, precision: Precision) -> Array:
        """An uninitialised matrix whose rows are padded to whole lanes."""
        n_bytes = n_rows * padded(n_columns) * (4 if precision is np.float32 else 8)
        if len(self._bytes) < n_bytes:
            self._bytes = aligned(n_bytes // 4, np.float32).view(np.uint8)
        return np.ndarray((n_rows, padded(n_columns)), precision, self._bytes)
