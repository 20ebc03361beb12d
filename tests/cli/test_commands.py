import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from oracles import noisy_classes, noisy_targets
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, save
from widemargin.cli import main

WINE = Path(__file__).parents[2] / "examples" / "wine.csv"


@pytest.fixture(autouse=True)
def _in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def score(text):
    return float(re.search(r"(?:accuracy|R2): (\S+)", text)[1])


def test_the_readme_example():
    assert score(run("train", WINE, "--target", "cultivar", "-o", "wine.wm").stdout) > 0.95
    result = run("predict", "wine.wm", WINE)
    assert result.stdout.splitlines()[::177] == ["class_0", "class_2"]
    assert score(result.stderr) > 0.98


def test_libsvm_files_are_scaled():
    X, y = noisy_classes(1000, 4)
    X = X * [1e4, 1, 1e-3, 1] + [0, 500, 0, 0]
    dump_svmlight_file(X[:800], 2 * y[:800] - 1, "train")
    dump_svmlight_file(X[800:], 2 * y[800:] - 1, "test")
    assert score(run("train", "train", "-o", "model").stdout) > 0.85
    predictions = np.array(run("predict", "model", "test").stdout.split(), int)
    assert np.mean(predictions == 2 * y[800:] - 1) > 0.85


def test_a_quantity_is_regressed_in_its_own_unit():
    X, y = noisy_targets(500, 2)
    np.savetxt("data.csv", np.column_stack([1e5 * y + 1e6, X]), delimiter=",")
    trained = run("train", "data.csv", "--target", 1, "-o", "model")
    assert "regression" in trained.stdout
    assert score(trained.stdout) > 0.85
    predictions = np.array(run("predict", "model", "data.csv").stdout.split(), float)
    assert abs(predictions - (1e5 * y + 1e6)).mean() < 2e4


def test_the_held_out_score_cannot_be_learnt_by_heart():
    random = np.random.default_rng(0)
    table = np.column_stack([random.normal(size=(500, 200)), random.integers(2, size=500)])
    np.savetxt("noise.csv", table, delimiter=",")
    assert score(run("train", "noise.csv", "-o", "model").stdout) < 0.65
    assert score(run("predict", "model", "noise.csv").stderr) > 0.95


def test_labels_stay_text_in_a_spreadsheet():
    Path("data.csv").write_text('x,y\n0,=1+1\n9,"a, b"\n')
    run("train", "data.csv", "-o", "model")
    assert run("predict", "model", "data.csv").stdout == '\'=1+1\n"a, b"\n'


def test_unknown_labels_give_no_score():
    Path("data.csv").write_text("x,y\n0,no\n9,yes\n")
    Path("test.csv").write_text("x,y\n0,no.\n9,yes.\n")
    run("train", "data.csv", "-o", "model")
    assert "no class 'no.'" in run("predict", "model", "test.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "data.csv", "-o", "data.csv"], "would overwrite"),
        (["train", "data.csv", "-o", "nowhere/model"], "not a folder"),
        (["train", "data.csv", "-o", "model"], "every row has the target 'a'"),
        (["predict", "data.csv", "data.csv"], "not a widemargin model"),
        (["predict", "bare.wm", "data.csv"], "saved from Python"),
    ],
)
def test_a_fault_is_one_line_and_loses_nothing(arguments, cause):
    Path("data.csv").write_text("x,y\n1,a\n2,a\n")
    save(SVC().fit([[0], [1]], [0, 1]), "bare.wm")
    result = run(*arguments)
    assert result.exit_code != 0
    assert cause in result.stderr.splitlines()[-1]
    assert Path("data.csv").read_text() == "x,y\n1,a\n2,a\n"
