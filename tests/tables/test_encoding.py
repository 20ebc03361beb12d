import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from widemargin.tables import encoders, tuning
from widemargin.tables.spelling import Spelling
from widemargin.tables.splits import Splitter
from widemargin.tables.study import Roles, study_table
from widemargin.tables.table import Table
from widemargin.training.calibration import Holdout

RANDOM = np.random.default_rng(0)
N = 100


def studied(columns, **roles):
    frame = pd.DataFrame({"x": np.sin(np.arange(N)), "y": np.arange(N) % 2} | columns)
    return study_table(Table.of_frame(frame), Roles("y", **roles), Spelling(), lambda _: None)


@pytest.mark.parametrize(
    ("name", "values", "treatment"),
    [
        ("customer", RANDOM.permutation(N) + 5000, "identifier"),
        ("PatientID", RANDOM.integers(10**6, size=N), "identifier"),
        ("code", [f"AB-{n}" for n in range(N)], "identifier"),
        ("Name", [f"Person number {n}" for n in range(N)], "identifier"),
        ("shop_id", np.arange(N) % 4, "4 categories"),
        ("year", 1900 + np.arange(N), "numbers"),
        ("paid", RANDOM.integers(10**6, size=N), "numbers"),
        ("children", ["0", "1", "2", "3+"] * 25, "as '3+' is not a number"),
        ("grade", pd.Categorical(np.arange(N) % 3), "3 categories"),
        ("answer", ["Yes", "yes", "NO", None] * 25, "2 categories"),
        ("review", [f"it was good for {n} days" for n in range(N)], "TF-IDF"),
        ("day", pd.date_range("2020-01-01", periods=N), "dates"),
        ("NO", RANDOM.random(N), "numbers"),
        ("tick", [1, None] * 50, "a flag"),
        ("region", ["EU", "NA", "APAC", None] * 25, "3 categories"),
        ("code", ["250.1", "250.10", "V45", "010", "10"] * 20, "5 categories"),
        ("same", [7] * N, "one value"),
    ],
)
def test_each_column_gets_its_treatment(name, values, treatment):
    assert treatment in studied({name: values}).plan[name].reason


@pytest.mark.parametrize(
    ("y", "asked", "task"),
    [
        (np.arange(N) % 10, None, "classification"),
        (np.arange(N) % 11, None, "regression"),
        (np.arange(N) % 2 + 0.5, None, "regression"),
        (np.arange(N) % 2 == 0, None, "classification"),
        (np.arange(N) % 11, "classification", "classification"),
        (np.arange(N) % 2 + 0.5, "classification", "classification"),
        (np.arange(N) % 3, "regression", "regression"),
    ],
)
def test_the_target_decides_the_task(y, asked, task):
    assert studied({"y": y}, task=asked).task == task


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Yes", "Yes", "yes.", "no"], ["Yes", "no"]),
        (["AA", "Aa", "aa", "aa"], ["AA", "Aa", "aa"]),
        (["EU", "NA", "APAC", "EU"], ["APAC", "EU", "NA"]),
        (["01", "02", "10", "10"], ["01", "02", "10"]),
        (["TRUE", "false", "True", ""], [False, True]),
        (["+1", "1.0", "-1", "NA"], [-1, 1]),
    ],
)
def test_spellings_of_a_class_are_joined(labels, classes):
    assert np.unique(studied({"y": labels * 25}).y).tolist() == classes


def test_held_out_rows_teach_the_encoding_nothing():
    columns = {"a": RANDOM.normal(size=N), "b": np.array(["p", "q"] * 50, object)}
    train, test = studied(columns).split
    before = tuning.Encoded.of(studied(columns), train).X
    columns["a"][test], columns["b"][test] = 1e6, "new"
    assert_array_equal(tuning.Encoded.of(studied(columns), train).X, before)


def test_words_are_tf_idf():
    texts = np.array(["a cat sat, cat", "the Cat ran", "the dog sat", ""], object)
    expected = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts)
    encoded = encoders.Words.learn(["t"], {"t": texts}).encode({"t": texts})
    assert_allclose(encoded.toarray(), expected.toarray())


def test_numbers_are_filled_and_standardised_but_flags_stay():
    frame = {"a": np.array([1, 2, 6, np.nan]), "flag": np.array([0.0, 0, 0, 1])}
    encoder = encoders.Numbers.learn(list(frame), frame)
    encoded = dict(zip(encoder.columns, encoder.encode(frame).T, strict=True))
    assert_allclose(encoded["a"], (np.array([1, 2, 6, 2]) - 2.75) / np.std([1, 2, 6, 2]))
    assert_allclose(encoded["flag"], frame["flag"])


def test_unseen_libsvm_features_count_by_their_length():
    row = sparse.csr_array(([3.0, -4, 6], [0, 7, 2**40], [0, 3]), (1, 2**41))
    encoder = encoders.Indexed(
        ["X"], np.array([1, 2**40]), encoders.Scaling(np.zeros(3), np.ones(3))
    )
    assert_array_equal(encoder.encode({"X": row}).toarray(), [[0, 6, 5]])


@pytest.mark.parametrize("has_order", [False, True])
def test_groups_stay_whole_and_later_rows_are_scored(has_order):
    groups, order = np.random.default_rng(1).integers([[30], [500]], size=(2, 300))
    for each in (None, groups):
        splitter = Splitter(np.arange(300) % 3, each, order if has_order else None)
        for train, test in [splitter.held_out(), *splitter.folds()]:
            assert 20 < len(test) < 110
            assert not set(train) & set(test)
            if each is not None:
                assert not set(groups[train]) & set(groups[test])
            elif has_order:
                assert order[train].max() < order[test].min()


def test_calibration_keeps_groups_whole(monkeypatch):
    folds, of = [], Holdout.of
    monkeypatch.setattr(Holdout, "of", lambda *given: folds.append(given[-1]) or of(*given))
    study = studied({"g": np.arange(N) // 5}, group="g")
    tuning.train(study, tuning.Wishes({"kernel": "rbf", "C": 1, "gamma": 1}))
    assert (folds[-1].reshape(-1, 5) == folds[-1][::5, None]).all()
