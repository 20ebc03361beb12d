"""All 60,000 pictures of Fashion-MNIST, with the settings of its authors' best SVMs.

The data is Xiao, Rasul and Vollgraf's. Debian's package is dataset-fashion-mnist.
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default="/usr/share/datasets/fashion-mnist")
parser.add_argument("--kernels", nargs="+", default=["rbf", "poly"])
parser.add_argument("--device", default="cpu", help='"cuda" for a GPU')
arguments = parser.parse_args()


def read(name, header_bytes):
    content = gzip.decompress((arguments.folder / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_bytes)


X, X_test = (read(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k"))
y, y_test = (read(f"{part}-labels-idx1", 8) for part in ("train", "t10k"))
for kernel in arguments.kernels:
    begun = time.perf_counter()
    svm = SVC(C=10, kernel=kernel, gamma=1 / 784, device=arguments.device)
    model = make_pipeline(StandardScaler(), svm).fit(X, y)
    seconds = time.perf_counter() - begun
    print(
        f"{kernel}, fitted in {seconds:.1f} s, held-out accuracy: {model.score(X_test, y_test):.4f}"
    )
