"""Raw tables, encoded as a scikit-learn pipeline would. Every fifth row is held out."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# Each table's estimator, and the better test score of a tuned RBF and a tuned Laplacian SVM.
REFERENCES = {
    "penguins": ("SVC", 1.0),
    "titanic": ("SVC", 0.787),
    "wine-quality": ("SVC", 0.680),
    "credit": ("SVC", 0.740),
    "adult": ("SVC", 0.858),
    "power-plant": ("SVR", 0.965),
    "housing": ("SVR", 0.815),
    "sms": ("SVC", 0.978),
}


def read(folder: Path, name: str) -> tuple[Any, Any]:
    """The table, and its target's name."""
    tables = folder / "tables"
    match name:
        case "penguins":
            return pd.read_csv(tables / "penguins.csv"), "species"
        case "titanic":
            return pd.read_csv(tables / "titanic_train.csv"), "Survived"
        case "wine-quality":
            return pd.read_csv(tables / "winequality-red.csv", sep=";"), "quality"
        case "credit":
            frame = pd.DataFrame(arff.loadarff(tables / "credit-g.arff")[0])
            return frame.map(
                lambda cell: cell.decode() if isinstance(cell, bytes) else cell
            ), "class"
        case "adult":
            return pd.read_csv(tables / "adult.data.gz", header=None).add_prefix("x"), "x14"
        case "power-plant":
            return pd.read_excel(tables / "Folds5x2_pp.xlsx"), "EP"
        case "housing":
            return pd.read_csv(tables / "housing.csv.gz"), "median_house_value"
    path = folder / "text" / "SMSSpamCollection"
    return pd.read_csv(path, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE), "label"


def encoded(folder: Path, name: str) -> tuple[Any, Any, Any, Any]:
    frame, target = read(folder, name)
    if name == "titanic":
        frame = frame.drop(columns=["PassengerId", "Name", "Ticket", "Cabin"])
    y, is_test = np.asarray(frame.pop(target)), np.arange(len(frame)) % 5 == 4
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if name == "sms":
        encoder, frame = TfidfVectorizer(), frame["text"]
    X_train = encoder.fit_transform(frame[~is_test])
    return X_train, y[~is_test], encoder.transform(frame[is_test]), y[is_test]
