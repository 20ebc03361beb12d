"""A pool of threads for one fit or prediction. Compiled loops release the GIL, so threads scale."""

import copy
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, Self

import joblib
import numpy as np

from widemargin.runtime.arrays import Floats, spans

_SHORTEST_TILE_NS = 1e5  # waking a thread takes about half as long
_LONGEST_TILE_NS = 2e7  # Ctrl-C is noticed between tiles
_MOST_HELD_VALUES = 2**21


@cache
def _allowed_cores(affinity: frozenset[int]) -> int:
    """Reading a container's limit is slow, so it is done once for each affinity."""
    return joblib.cpu_count()


def allowed_cores() -> int:
    """How many cores the affinity and the container's limit leave to this process."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return _allowed_cores(frozenset(affinity))


def usable_cores() -> int:
    """The allowed cores, or fewer if OMP_NUM_THREADS says so, as it does in joblib's workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(allowed_cores(), int(limit) if limit.isdecimal() and int(limit) else allowed_cores())


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every usable core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, usable_cores() + 1 + (n_jobs or -1))


class Workers:
    """Runs work on at most `count` threads at once, the caller's among them.

    Calls may nest. An inner call gets the threads that the outer one leaves idle, so many small
    problems run one to a thread, and the last large one spreads its tiles over all of them.
    """

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._idle = threading.Semaphore(count - 1)
        self._pool = ThreadPoolExecutor(2 * count, "widemargin")  # waiting threads lend their turn
        self._failure: BaseException | None = None
        self._root: Workers | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._failure = self._failure or CancelledError()
        self._pool.shutdown(cancel_futures=True)

    def check(self) -> None:
        """Raise what any thread has raised, Ctrl-C included, so that all of them stop."""
        if self._root is not None:
            self._root.check()
        if self._failure is not None:
            raise self._failure

    def branch(self) -> Self:
        """The same threads, for work whose errors end only that work. Ctrl-C still ends all."""
        branch = copy.copy(self)
        branch._root, branch._failure = self._root or self, None
        return branch

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """`work(item)` for each item, in the items' order."""
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))

        def drain() -> None:
            try:
                for position in queue:
                    self.check()
                    results[position] = work(items[position])
            except BaseException as failure:
                owner = self if isinstance(failure, Exception) else self._root or self
                owner._failure = owner._failure or failure

        def assist() -> None:
            drain()
            self._idle.release()

        helpers: list[Future[None]] = []
        while len(helpers) < len(items) - 1 and self._idle.acquire(blocking=False):
            helpers.append(self._pool.submit(assist))
        drain()
        if helpers:
            self._idle.release()
            wait(helpers)
            self._idle.acquire()
        self.check()
        return results

    def spread[Result](
        self, work: Callable[[slice], Result], length: int, item_ns: float, multiple: int = 1
    ) -> list[Result]:
        """`work(tile)` for tiles that cover `length` items, each of about `item_ns` nanoseconds.

        The tiles depend on the thread count, so results must not depend on the tiles.
        """
        total_ns = length * item_ns
        if total_ns < 2 * _SHORTEST_TILE_NS:
            return [work(slice(0, length))]
        sharers = min(self.count, int(total_ns / _SHORTEST_TILE_NS))
        n_tiles = sharers * math.ceil(total_ns / sharers / _LONGEST_TILE_NS)
        return self.map(work, spans(length, multiple * math.ceil(length / n_tiles / multiple)))

    def total(
        self, work: Callable[[slice], Floats], length: int, item_ns: float, size: int = 1
    ) -> Floats:
        """The sum of `work(tile)`, an array of `size` numbers, over tiles of `length` items.

        The tiles do not depend on the thread count, and the first result takes in the others.
        """
        total_ns = length * item_ns
        tile_ns = max(2 * _SHORTEST_TILE_NS, 20 * size, min(total_ns / 16, _LONGEST_TILE_NS))
        if total_ns < 2 * tile_ns:
            return work(slice(0, length))
        tiles = spans(length, math.ceil(length / (total_ns // (2 * tile_ns) * 2)))
        result: Any = None
        for wave in spans(len(tiles), max(self.count, _MOST_HELD_VALUES // size)):
            for part in self.map(work, tiles[wave]):
                result = part if result is None else np.add(result, part, out=result)
        return result
