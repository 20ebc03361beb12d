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
import pandas as pd
import tables
from contenders import median_seconds
from sklearn.datasets import make_classification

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


def _every_command(scratch: Path) -> None:
    """A model is trained on at most 10,000 generated rows, and applied to all of them."""
    names = ["train", "predict", "evaluate", "report", "export", "compare"]
    print("\n| rows |", " | ".join(names), "|\n" + "| --- " * 7 + "|")
    for n_rows in (200, 10_000, 1_000_000):
        X, y = make_classification(n_rows, 20, n_informative=8, random_state=0)
        frame = pd.DataFrame(X.round(5)).add_prefix("x").assign(kind=np.where(y, "yes", "no"))
        frame.to_csv(data := scratch / "data.csv", index=False)
        frame[:10_000].to_csv(some := scratch / "some.csv", index=False)
        model, is_small = some.with_suffix(".wm"), n_rows <= 10_000
        lines = [
            [some, "--target", "kind"],
            [model, data, "-o", scratch / "out.csv"],
            [model, data],
            [model, data, "-o", scratch / "out.html"],
            [model, "-o", scratch / "out.onnx"],
            [some, "--target", "kind"],
        ]
        _run(*WIDEMARGIN, "train", *lines[0])
        cells = [
            f"{_seconds(*WIDEMARGIN, name, *words):.1f}" if is_small or data in words else ""
            for name, words in zip(names, lines, strict=True)
        ]
        print(f"| {n_rows:,} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="data sets")
    parser.add_argument(
        "--only", nargs="+", choices=(jobs := [*tables.REFERENCES, "libsvm", "every"])
    )
    arguments = parser.parse_args()
    chosen = arguments.only or jobs
    print(f"--help takes {_seconds(*WIDEMARGIN, '--help'):.2f} s.\n")
    with tempfile.TemporaryDirectory() as scratch:
        print("| table | rows | seconds | test score | tuned SVM |\n" + "| --- " * 5 + "|")
        for name in filter(tables.REFERENCES.__contains__, chosen):
            _train(arguments.folder, name, Path(scratch))
        if "libsvm" in chosen and shutil.which("svm-train"):
            print("\n| a9a | LIBSVM | widemargin | speed |\n" + "| --- " * 4 + "|")
            _libsvm_tools(arguments.folder, Path(scratch))
        if "every" in chosen:
            _every_command(Path(scratch))


if __name__ == "__main__":
    main()
