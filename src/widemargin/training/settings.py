"""How a fit is run, as opposed to what it solves."""

from dataclasses import dataclass, replace

from widemargin.kernels import Kernel
from widemargin.kernels.external import Function
from widemargin.runtime.run import Run
from widemargin.solvers import Limits


@dataclass(frozen=True)
class Settings:
    limits: Limits
    n_jobs: int | None = None
    max_time: float | None = None
    verbose: bool = False

    def start(self) -> Run:
        return Run(self.n_jobs, self.max_time, self.verbose)


@dataclass(frozen=True)
class KernelSettings:
    common: Settings
    kernel: Kernel
    cache_size: float | str = "auto"

    def start(self) -> Run:
        is_users_code = isinstance(self.kernel, Function)
        return (replace(self.common, n_jobs=1) if is_users_code else self.common).start()
