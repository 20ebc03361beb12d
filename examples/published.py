"""Figures that LIBSVM's authors published, for a folder with heart_scale and svmguide1(.t).

heart_scale is the StatLog project's, and svmguide1 is from Hsu, Chang and Lin's practical guide.
"""

import argparse
from pathlib import Path

from sklearn.datasets import load_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from widemargin import SVC

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

model = SVC(gamma=1 / 13).fit(*load_svmlight_file(folder / "heart_scale"))
print(f"heart_scale: objective {model.certificate_.objective:.6f}, rho {-model.intercept_[0]:.6f}")
print(f"{len(model.support_)} support vectors, {(model.alpha_ == 1).sum()} at the bound")

(X, y), (X_test, y_test) = (load_svmlight_file(folder / f"svmguide1{end}") for end in ("", ".t"))
for name, model in {
    "raw": SVC(gamma=1 / 4),
    "scaled": make_pipeline(MinMaxScaler((-1, 1)), SVC(gamma=1 / 4)),
    "scaled and tuned": make_pipeline(MinMaxScaler((-1, 1)), SVC(C=2, gamma=2)),
}.items():
    accuracy = model.fit(X.toarray(), y).score(X_test.toarray(), y_test)
    print(f"svmguide1, {name}, held-out accuracy: {accuracy:.5f}")
