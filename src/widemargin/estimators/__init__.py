"""The scikit-learn classes. They validate, call `training`, and expose attributes."""

from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.linear import LinearSVC, LinearSVR
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"]
