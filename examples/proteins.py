"""Remote homology: does a protein belong to a superfamily, if its own family was never seen?

The data is SCOP's, as split by the FastSK authors: two FASTA files whose headers are 0 or 1. Their
CTCF binding sites, from ENCODE, work too, with -k 6.
"""

import argparse

from sklearn.metrics import roc_auc_score
from xopen import xopen

from widemargin import SVC, kernels


def read(path):
    with xopen(path) as file:
        records = [record.split() for record in file.read().split(">")[1:]]
    return ["".join(record[1:]) for record in records], [int(record[0]) for record in records]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("-k", type=int, default=3)
arguments = parser.parse_args()
(X, y), (X_test, y_test) = read(arguments.train), read(arguments.test)

model = SVC(kernel=kernels.Spectrum(arguments.k)).fit(X, y)
print(model.explain(X_test[y_test.index(1)]))
print(f"held-out AUC: {roc_auc_score(y_test, model.decision_function(X_test)):.4f}")
