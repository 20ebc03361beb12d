"""Two kinds of leukaemia, from 7,129 genes of 38 patients.

With far more features than rows, a hyperplane always separates them, and the margin picks which.
The data is that of Golub and others (Science 286, 1999), as two CSV files with the target `cancer`.
"""

import argparse

import numpy as np
import pandas as pd

from widemargin import SVC

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
X, X_test = map(pd.read_csv, vars(parser.parse_args()).values())
y, y_test = X.pop("cancer"), X_test.pop("cancer")

model = SVC(kernel="linear", C=np.inf).fit(X, y)
print(f"{len(model.support_)} of {len(y)} patients hold a margin of width {model.margin_:.4g}.")
print(model.explain(X_test.iloc[0]))
print(f"held-out accuracy: {model.score(X_test, y_test):.4f}")
