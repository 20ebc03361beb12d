"""Time widemargin beside its peers, and print Markdown tables. See docs/benchmarks.md."""

import argparse
import math
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from contenders import OURS, PEERS, REFERENCE, Contender, Measurement, measure
from hyperplanes import time_hyperplanes
from selection import time_automatic, time_grid, time_probabilities, time_reference_grid
from tables import REFERENCES

_SCORE_SLACK = 0.002
_MOST_GRID_RATIO = 10


def in_own_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that no contender's threads or memory are in another's way."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def unpin_blas() -> None:
    """For the processes to come. These settings would slow the peers down."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _compare(workload: workloads.Workload, peers: list[Contender]) -> float | None:
    """Print a row, and return the fit's speed-up if it counts."""
    results = {each.name: in_own_process(measure, each, workload) for each in [*peers, OURS]}
    ours = results.pop(OURS.name)
    reference = results.get(REFERENCE.name) or ours

    def counts(result: Measurement | None) -> bool:
        return result is not None and abs(result.score - reference.score) <= _SCORE_SLACK

    def seconds(result: Measurement | None) -> str:
        if result is None:
            return ""
        return f"{result.fit_seconds:.3g}" + ("" if counts(result) else " (other score)")

    valid = [peer for peer in peers if counts(results[peer.name])]
    if not (valid and counts(ours) and ours.is_certified):
        print_row(workload.name, *map(seconds, [*results.values(), ours]), "does not count")
        return None
    fastest = min((results[peer.name] for peer in valid), key=lambda each: each.fit_seconds)
    speed_up = fastest.fit_seconds / ours.fit_seconds
    same_dtype = [results[peer.name].predict_seconds for peer in valid if peer.dtype is OURS.dtype]
    print_row(
        workload.name,
        *map(seconds, [*results.values(), ours]),
        f"**{speed_up:.1f}x**",
        f"{min(same_dtype) / ours.predict_seconds:.1f}x" if same_dtype else "",
        f"{ours.peak_megabytes:.0f} / {fastest.peak_megabytes:.0f}",
        f"{ours.score:.4f}",
    )
    return speed_up


def _compare_linear(workload: workloads.Workload, peers: list[Contender]) -> float | None:
    timing = in_own_process(time_hyperplanes, workload, REFERENCE in peers)
    if timing is None:
        print_row(workload.name, "does not count")
        return None
    speed_up = min(timing.liblinear, timing.scikit_learn) / timing.ours
    cells = ["" if math.isinf(seconds) else f"{seconds:.3g}" for seconds in timing]
    print_row(workload.name, *cells, f"**{speed_up:.1f}x**")
    return speed_up


def _compare_many_fits(workload: workloads.Workload, peers: list[Contender]) -> float | None:
    """A grid's scores are compared by their largest difference, and log losses are listed."""
    work = time_grid if workload.group == "grid" else time_probabilities
    *theirs, ours = outcomes = [in_own_process(work, each, workload) for each in [*peers, OURS]]
    fastest = min(theirs)
    scores = " / ".join(f"{np.mean(each.scores):.4f}" for each in outcomes)
    if workload.group == "grid":
        scores = f"{np.abs(ours.scores - fastest.scores).max():.4f}"
    speed_up = fastest.seconds / ours.seconds
    print_row(
        workload.name, *(f"{each.seconds:.3g}" for each in outcomes), f"**{speed_up:.1f}x**", scores
    )
    return speed_up


def _search_table(workload: workloads.Workload, _: list[Contender]) -> None:
    seconds, score = in_own_process(time_automatic, workload)
    grid = time_reference_grid(workload, _MOST_GRID_RATIO * seconds)
    ratio = f"over {_MOST_GRID_RATIO}x" if grid is None else f"{grid / seconds:.1f}x"
    reference = REFERENCES[workload.name][1]
    print_row(workload.name, f"{seconds:.3g}", ratio, f"{score:.3f}", f"{reference:.3f}")


def _table_for(group: str, names: list[str]) -> tuple[Callable[..., float | None], list[str]]:
    """What prints a group's rows, and their headings."""
    if group.startswith("linear"):
        return _compare_linear, ["LIBLINEAR", REFERENCE.name, OURS.name, "free intercept", "fit"]
    return {
        "grid": (_compare_many_fits, [*names, "search", "largest difference"]),
        "probability": (_compare_many_fits, [*names, "fit", "log losses"]),
        "automatic": (_search_table, ["seconds", "against a grid", "test score", "tuned SVM"]),
    }.get(group, (_compare, [*names, "fit", "predict", "MB, ours / peer", "score"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="data sets (default: generated data)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="GROUP, NAME or GROUP/NAME")
    parser.add_argument("--peers", nargs="+", choices=[peer.name for peer in PEERS])
    arguments = parser.parse_args()
    unpin_blas()
    chosen = workloads.real(arguments.folder) if arguments.folder else workloads.generated()
    if arguments.only:
        chosen = [
            each
            for each in chosen
            if {each.name, each.group, f"{each.group}/{each.name}"} & set(arguments.only)
        ]
        if not chosen:
            parser.error(f"no workload is named {' or '.join(arguments.only)}")
    peers = [peer for peer in PEERS if peer.name in (arguments.peers or [peer.name])]
    peers = [peer for peer in peers if peer.is_installed]
    for group, members in groupby(chosen, lambda each: each.group):
        compare, headings = _table_for(group, [each.name for each in [*peers, OURS]])
        print_row(group, *headings)
        print_row(*["---"] * (1 + len(headings)))
        speed_ups = [compare(workload, peers) for workload in members]
        if all(speed_ups):
            mean, least = statistics.geometric_mean(speed_ups), min(speed_ups)
            print(f"\nGeometric mean {mean:.1f}x, least {least:.1f}x.\n")


if __name__ == "__main__":
    main()
