"""`svm-train` and `svm-predict`, also against LIBSVM's own programs where those are installed."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noisy_classes, noisy_targets
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, load, save


def theirs(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def header_of(model):
    lines = Path(model).read_text().partition("SV\n")[0].splitlines()
    return {name: values for name, *values in map(str.split, lines)}


def write_data(n_classes, precomputed=False):
    """The test rows have a feature that training lacks."""
    X, y = noisy_classes(260, 5, n_classes=n_classes) if n_classes else noisy_targets(260, 5)
    y = np.array([7, -2, 3, 1, 0])[y] if n_classes else y
    X[:200, -1] = 0
    if precomputed:
        X = np.column_stack([np.arange(1, 261), X @ X[:200].T])
    dump_svmlight_file(X[:200], y[:200], "train", zero_based=precomputed)
    dump_svmlight_file(X[200:], y[200:], "test", zero_based=precomputed)
    return X[:, int(precomputed) :], y


@pytest.mark.extras
@pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize(
    ("n_classes", "flags"),
    [
        (2, "-c 4 -w7 2 -w-2 0.5"),
        (2, "-t 0 -b 1"),
        (5, "-g 0.3 -m 10 -h 0"),
        (4, "-t 1 -d 2 -r 1 -b 1"),
        (3, "-s 1 -n 0.2"),
        (3, "-t 3 -g 0.02 -r -0.5"),
        (3, "-t 4"),
        (0, "-s 2 -n 0.3"),
        (0, "-s 3 -p 0.2"),
        (0, "-s 4 -n 0.4 -c 2"),
    ],
)
def test_each_reads_the_others_models(run, n_classes, flags):
    X, _ = write_data(n_classes, "-t 4" in flags)
    flags, options = [*flags.split(), "-e", "1e-6"], ["-b", "1"] * ("-b" in flags)
    run("svm-train", *flags, "train")
    theirs("svm-train", *flags, "train", "their.model")
    for model in ("train.model", "their.model"):
        printed = run("svm-predict", *options, "test", model, "ours").stdout
        assert printed == theirs("svm-predict", *options, "test", model, "theirs")
        outputs = [np.loadtxt(name, comments="labels", ndmin=2) for name in ("ours", "theirs")]
        assert_allclose(*outputs, atol=5e-3 if options else 1e-9)
        assert_allclose(load(model).predict(X[200:]), outputs[0][:, 0], atol=1e-9)
    headers = header_of("train.model"), header_of("their.model")
    assert headers[0].keys() == headers[1].keys()
    assert headers[0].get("label") == headers[1].get("label")
    assert_allclose(*(np.array(header["rho"], float) for header in headers), atol=1e-3)


def test_a_model_keeps_every_digit_and_takes_any_width(run):
    X, y = write_data(2)
    run("svm-train", "-g", 1 / 3, "-q", "train", "model")
    expected, X = SVC(gamma=1 / 3).fit(X[:200], y[:200]), X[200:]
    save(model := load("model"), "model.wm")
    assert model.gamma == 1 / 3
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=2e-3)
    assert_array_equal(load("model.wm").decision_function(X), model.decision_function(X))
    assert_allclose(model.decision_function(X[:, :2]), model.decision_function(X * [1, 1, 0, 0, 0]))
    assert run("predict", "model", "test").stdout.split()[1:] == list(map(str, model.predict(X)))


def test_an_index_is_the_same_feature_in_every_file(run, written):
    run("svm-train", "-g", 1, written(f"1 0:1\n2 1:1\n3 {2**40}:1\n"), "model")
    run("svm-predict", written(f"2 1:1\n3 {2**40}:1 {2**50}:0.1\n", "test"), "model", "out")
    assert Path("out").read_text() == "2\n3\n"


def test_cross_validation_prints_libsvms_line_and_writes_nothing(run):
    write_data(2)
    printed = run("svm-train", "-v", 5, "-q", "train").stdout
    assert float(printed.removeprefix("Cross Validation Accuracy = ").rstrip("%\n")) > 65
    assert not Path("train.model").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-s 3 -b 1", "not for epsilon_svr"),
        ("-c 0", "-c cannot"),
        ("-z 1", "no flag -z"),
        ("-g x", "number"),
    ],
)
def test_bad_flags_are_named(run, flags, cause):
    write_data(2)
    assert cause in run("svm-train", *flags.split(), "train", fails=True).stderr


@pytest.mark.parametrize("flags", ["-b 1 -t 1", "-s 3"])
def test_mangled_models_open_or_give_a_clean_error(run, written, flags):
    run("svm-train", *flags.split(), written("1 1:1\n2 2:1\n3 1:2 3:1\n"), "model")
    clean, random = Path("model").read_text(), np.random.default_rng(0)
    with pytest.raises(ValueError, match="cut short"):
        load(written(clean[:-3]))
    for _ in range(300):
        letters = np.array(list(clean))
        letters[random.integers(9, len(clean), size=2)] = random.choice(list("0129-.e: \n"), 2)
        try:
            outcome = len(load(written("".join(letters))).predict(np.eye(3))) == 3
        except ValueError as fault:
            outcome = str(fault).startswith("data: ") or "overflow" in str(fault)
        assert outcome, "".join(letters)
