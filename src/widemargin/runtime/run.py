"""The threads, the clock and the progress bar of one fit."""

import math
import threading
from typing import Any, Self

from widemargin.runtime import clock
from widemargin.runtime.threads import Workers, thread_count

_PATIENCE_SECONDS, _LONG_SECONDS = 10, 300


class Run(Workers):
    """Workers that also know when time is up, and show how far the fit has come."""

    def __init__(
        self, n_jobs: int | None = None, max_time: float | None = None, verbose: bool = False
    ) -> None:
        super().__init__(thread_count(n_jobs))
        self._deadline = clock.seconds() + (math.inf if max_time is None else max_time)
        self._verbose, self._begun = verbose, clock.seconds()
        self.advice = ""  # for the progress line of a fit that looks set to take very long
        self._bar: Any = None
        self._lock = threading.Lock()

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        if self._bar is not None:
            self._bar.close()

    def branch(self, max_time: float | None = None) -> Self:
        """It shows no progress, and ends no later than this run."""
        branch = super().branch()
        branch._verbose, branch._bar = False, None
        branch._deadline = min(self._deadline, clock.seconds() + (max_time or math.inf))
        return branch

    @property
    def has_deadline(self) -> bool:
        return self._deadline < math.inf

    @property
    def out_of_time(self) -> bool:
        return clock.seconds() > self._deadline

    def expect(self, n_problems: int, activity: str = "fitting") -> None:
        """Open the progress bar, or lengthen it."""
        if self._bar is not None:
            self._bar.total += n_problems
        elif self._verbose:
            from tqdm import tqdm  # slow to import, and seldom wanted

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=n_problems, desc=activity, bar_format=layout, miniters=0)

    def advance(self, share: float, status: str) -> None:
        """Report that a further share of one problem is done."""
        if self._bar is not None:
            with self._lock:
                elapsed, done = clock.seconds() - self._begun, self._bar.n / self._bar.total
                if self.advice and elapsed > max(_PATIENCE_SECONDS, done * _LONG_SECONDS):
                    status = f"{status}; {self.advice}"
                self._bar.set_postfix_str(status, refresh=False)
                self._bar.update(min(share, self._bar.total - self._bar.n))


class Gauge:
    """One problem's share of the progress bar."""

    def __init__(self, run: Run) -> None:
        self.run, self._first_violation, self._done = run, 0.0, 0.0

    def show(self, violation: float, goal: float) -> None:
        """The violation falls about geometrically, so progress is measured on its logarithm."""
        self._first_violation = first = max(self._first_violation, violation)
        if 0 < goal < violation:
            self._reach(math.log(first / violation, first / goal), violation)

    def finish(self, violation: float) -> None:
        self._reach(1.0, violation)

    def _reach(self, done: float, violation: float) -> None:
        self.run.advance(max(done - self._done, 0), f"violation {violation:.1e}")
        self._done = max(done, self._done)
