from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import chi2_kernel

from widemargin import SVC, SVR, NuSVC, OneClassSVM, SearchCV, load, save
from widemargin.kernels import RBF, ChiSquared, Intersection, Mismatch, Polynomial, Spectrum


def strings(n, alphabet="ACGT", seed=0, longest=30):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(alphabet), random.integers(longest))) for _ in range(n)]


def counted(texts, k, alphabet, n_mismatches):
    """By the definition: a column for every string of length k."""
    counts = [Counter(text[at : at + k] for at in range(len(text) - k + 1)) for text in texts]
    return np.array(
        [
            [
                sum(
                    n
                    for word, n in count.items()
                    if sum(map(str.__ne__, word, other)) <= n_mismatches
                )
                for other in product(alphabet, repeat=k)
            ]
            for count in counts
        ],
        float,
    )


@pytest.mark.parametrize("kind", [Spectrum, Mismatch])
@pytest.mark.parametrize(("k", "alphabet"), [(1, "ab"), (3, "ACGT"), (4, "ACG"), (2, "aé字😀xy")])
@pytest.mark.parametrize("normalize", [False, True])
def test_string_kernels_match_naive_counting(kind, k, alphabet, normalize):
    texts = ["", *strings(11, alphabet)]
    features = counted(texts, k, alphabet, kind is Mismatch)
    if normalize:
        features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1)
    assert_allclose(kind(k, normalize)(texts[:7], texts[7:]), features[:7] @ features[7:].T)


@pytest.mark.parametrize("model", [SVC(probability=True), NuSVC(nu=0.2), SVR(), OneClassSVM()])
@pytest.mark.parametrize("kernel", [Spectrum(3), Mismatch(4) + 0.5 * Spectrum(2)])
def test_strings_fit_as_their_matrix_does_and_are_saved(model, kernel, tmp_path):
    X = strings(260, longest=60)
    y, matrix = np.array(["ACG" in text for text in X], int), kernel(X, X[:200])
    method = "predict" if isinstance(model, SVR) else "decision_function"
    expected = getattr(
        model.set_params(kernel="precomputed", tol=1e-6).fit(matrix[:200], y[:200]), method
    )(matrix[200:])
    save(model.set_params(kernel=kernel).fit(pd.Series(X[:200]), y[:200]), tmp_path / "model")
    assert_allclose(getattr(load(tmp_path / "model"), method)(X[200:]), expected, atol=1e-3)
    assert_array_equal(model.support_vectors_, np.array(X)[model.support_])


def test_a_search_finds_the_motifs_length():
    X = strings(300, longest=60)
    y = ["ACG" in text for text in X]
    search = SearchCV(SVC(kernel=Spectrum()), {"kernel__k": [1, 3, 7], "C": "auto"}).fit(X, y)
    assert search.best_params_["kernel__k"] == 3


def test_fasta_from_the_command_line(run, written):
    texts = [text + "A" for text in strings(150, longest=60)]
    written("".join(f">{'ACG' in text}\n{text}\n" for text in texts))
    run("train", "data")
    assert (
        run("predict", "data.wm", written(">x\nTACGACGT\n>y\nTTTTTTAATT\n")).stdout
        == "label\nTrue\nFalse\n"
    )


@pytest.mark.parametrize(
    ("kernel", "X", "cause"),
    [
        (Spectrum(), [[1.0], [2.0]], "row 0 is 1.0"),
        (Spectrum(0), ["a", "b"], "k must"),
        (Spectrum() + RBF(), ["a", "b"], "cannot be joined"),
        (Intersection(), [[1.0], [-2.0]], "negative"),
    ],
)
def test_wrong_input_is_named(kernel, X, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(kernel=kernel).fit(X, [0, 1])


@pytest.mark.parametrize("density", [1, 0.6, 0.1])
def test_histogram_kernels(density):
    random = np.random.default_rng(0)
    X = random.random((400, 40)) * (random.random((400, 40)) < density)
    y = X[:, :20].sum(axis=1) > X[:, 20:].sum(axis=1)
    matrices = [chi2_kernel(X, gamma=0.2), np.minimum(X[:, None], X).sum(axis=2)]
    for kernel, matrix in zip([ChiSquared(0.2), Intersection()], matrices, strict=True):
        assert_allclose(kernel(sparse.csr_array(X), X), matrix, atol=1e-12)
        expected = SVC(kernel="precomputed", tol=1e-5).fit(matrix, y).decision_function(matrix)
        assert_allclose(
            SVC(kernel=kernel, tol=1e-5).fit(X, y).decision_function(X), expected, atol=1e-3
        )


@pytest.mark.parametrize("kernel", [Polynomial(2, 1.0), Polynomial(3, 0.5, 2.0), Polynomial(0)])
def test_the_polynomial_map_gives_the_kernel(kernel):
    X = np.random.default_rng(0).normal(size=(9, 4))
    assert_allclose(kernel.features(X) @ kernel.features(X).T, kernel(X))


def test_the_textbook_map():
    assert_allclose(Polynomial(2, 1.0).features([[3, 4]]), [[9, 12 * 2**0.5, 16]])
