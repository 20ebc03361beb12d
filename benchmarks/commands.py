"""Time the commands as whole processes, and print Markdown tables. See docs/benchmarks.md."""

import argparse
import bz2
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tables
from contenders import median_seconds

WIDEMARGIN = [sys.executable, "-m", "widemargin"]


def _run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def _seconds(*words: object) -> float:
    return median_seconds(lambda: _run(*words), long=10)


def _train(folder: Path, name: str, scratch: Path) -> None:
    """On all but every fifth row, which are scored."""
    frame, target = tables.read(folder, name)
    is_test = np.arange(len(frame)) % 5 == 4
    frame[~is_test].to_csv(train := scratch / "train.csv", index=False)
    frame[is_test].to_csv(test := scratch / "test.csv", index=False)
    seconds = _seconds(*WIDEMARGIN, "train", train, "--target", target)
    scores = json.loads(_run(*WIDEMARGIN, "evaluate", train.with_suffix(".wm"), test, "--json"))
    score, reference = scores.get("accuracy", scores.get("r2")), tables.REFERENCES[name][1]
    print(
        f"| {name} | {len(frame):,} | {seconds:.1f} | {score:.3f} | {reference:.3f} |", flush=True
    )


def _libsvm_tools(folder: Path, scratch: Path) -> None:
    for name in ("a9a", "a9a.t"):
        (scratch / name).write_bytes(
            bz2.decompress((folder / "libsvm" / f"{name}.bz2").read_bytes())
        )
    for tool, *files in (["svm-train", "a9a", "model"], ["svm-predict", "a9a.t", "model", "out"]):
        paths = [scratch / name for name in files]
        theirs, ours = _seconds(tool, *paths), _seconds(*WIDEMARGIN, tool, *paths)
        print(f"| {tool} | {theirs:.3g} | {ours:.3g} | **{theirs / ours:.1f}x** |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="data sets")
    parser.add_argument("--only", nargs="+", choices=[*tables.REFERENCES, "libsvm"])
    arguments = parser.parse_args()
    chosen = arguments.only or [*tables.REFERENCES, "libsvm"]
    print(f"--help takes {_seconds(*WIDEMARGIN, '--help'):.2f} s.\n")
    with tempfile.TemporaryDirectory() as scratch:
        print("| table | rows | seconds | test score | tuned SVM |\n" + "| --- " * 5 + "|")
        for name in filter(tables.REFERENCES.__contains__, chosen):
            _train(arguments.folder, name, Path(scratch))
        if "libsvm" in chosen and shutil.which("svm-train"):
            print("\n| a9a | LIBSVM | widemargin | speed |\n" + "| --- " * 4 + "|")
            _libsvm_tools(arguments.folder, Path(scratch))


if __name__ == "__main__":
    main()
