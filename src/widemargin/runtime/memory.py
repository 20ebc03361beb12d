"""How much memory a fit's cache may take."""

from pathlib import Path

import psutil

from widemargin.runtime.threads import allowed_cores, usable_cores

# The limit and the usage of a container, under cgroups 2 and 1. psutil sees only the host.
_CONTAINER_FILES = [
    (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory.current")),
    (
        Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
        Path("/sys/fs/cgroup/memory/memory.usage_in_bytes"),
    ),
]


def available_bytes() -> int:
    available: int = psutil.virtual_memory().available
    for limit_file, usage_file in _CONTAINER_FILES:
        if limit_file.exists() and (limit := limit_file.read_text().strip()).isdecimal():
            available = min(available, int(limit) - int(usage_file.read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (most := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        available = min(available, most - psutil.Process().memory_info().vms)  # as by ulimit -v
    return max(available, 0)


def cache_bytes(cache_size: float | str, n_threads: int) -> int:
    """The cache's limit, from megabytes or "auto".

    "auto" is a quarter of the available memory times the fit's share of the cores, so that fits
    that run side by side take a quarter between them.
    """
    if cache_size != "auto":
        return int(min(float(cache_size) * 2**20, available_bytes()))
    return int(available_bytes() / 4 * min(n_threads, usable_cores()) / allowed_cores())
