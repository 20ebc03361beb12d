"""Kernels on strings. Each is the dot product of sparse counts of substrings of length k.

See Leslie, Eskin and Noble, "The spectrum kernel" (2002), and with Cohen and Weston, "Mismatch
string kernels" (2004). A substring's feature is a 62-bit hash: the sum of a random code for each
letter in its place. So no table of substrings is kept, and changing a letter is two additions.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels.base import Kernel
from widemargin.kernels.gamma import Spread
from widemargin.kernels.loops import LINEAR
from widemargin.kernels.points import Points, Source
from widemargin.kernels.vectors import bind_formula
from widemargin.runtime.arrays import Array, Data, Floats

_N_FEATURES = 2**62
_WILDCARD = np.array([2**21], np.uint64)  # past all of Unicode
_LONGEST = 64


def _codes(letters: Array, place: int) -> Array:
    bits = (letters + np.uint64((place + 1) << 22)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return bits


def _letters(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)


class _SubstringKernel(Kernel):
    k: Any
    normalize: bool
    takes = "strings"

    @property
    def is_positive_definite(self) -> bool:
        return True

    def _length(self) -> int:
        k = self._number("k", least=1)
        if not k.is_integer() or k > _LONGEST:
            raise ValueError(f"k must be a whole number from 1 to {_LONGEST}, not {self.k!r}.")
        return int(k)

    @abstractmethod
    def _variants(self, codes: list[Array]) -> Iterator[tuple[Array, Floats | float]]:
        """The features of all substrings, and their values, from each place's letter codes."""

    def _features(self, strings: Array) -> Data:
        lengths = np.fromiter(map(len, strings), np.intp, len(strings))
        counts = np.maximum(lengths - self.k + 1, 0)
        ends = np.cumsum(counts)
        starts = np.arange(ends[-1]) + np.repeat(
            np.cumsum(lengths) - lengths - ends + counts, counts
        )
        letters = _letters("".join(strings))
        codes = [_codes(letters[starts + place], place) for place in range(self.k)]
        hashes, values = zip(*self._variants(codes), strict=True)
        entries = (
            np.column_stack([np.broadcast_to(each, len(starts)) for each in values]).ravel(),
            (np.column_stack(hashes).ravel() >> np.uint64(2)).view(np.int64),
            np.append(0, ends * len(hashes)),
        )
        X = sparse.csr_array(entries, (len(strings), _N_FEATURES), np.float64)
        X.sum_duplicates()
        if self.normalize:
            rows = np.repeat(np.arange(len(strings)), np.diff(X.indptr))
            X.data /= np.sqrt(np.bincount(rows, X.data**2))[rows]
        return X

    def bind(self, source: Source) -> Points:
        if (key := self.identity()) not in source.memo:
            X, rows = self._features(source.data[source.rows]), np.arange(len(source.rows))
            source.memo[key] = replace(source, data=X, rows=rows, memo={})
        return bind_formula(LINEAR, source.memo[key], self._features)


class Spectrum(_SubstringKernel):
    """K(x, z) = how many pairs of a substring of x and one of z, of length k, are equal.

    With `normalize`, it is divided by the root of K(x, x) K(z, z).
    """

    def __init__(self, k: int = 3, normalize: bool = True) -> None:
        self.k = k
        self.normalize = normalize

    def resolved(self, spread: Spread) -> Kernel:
        return Spectrum(self._length(), bool(self.normalize))

    def _variants(self, codes: list[Array]) -> Iterator[tuple[Array, Floats | float]]:
        yield np.sum(codes, axis=0), 1.0


class Mismatch(_SubstringKernel):
    """As `Spectrum`, but a substring also counts for all that differ from it in one letter.

    The `alphabet` is a string of the letters, by default those of the training strings.
    """

    def __init__(self, k: int = 5, normalize: bool = True, alphabet: str | None = None) -> None:
        self.k = k
        self.normalize = normalize
        self.alphabet = alphabet

    def resolved(self, spread: Spread) -> Kernel:
        letters = set(self.alphabet or "".join(spread.X[spread.rows]))
        return Mismatch(self._length(), bool(self.normalize), "".join(sorted(letters)))

    def _variants(self, codes: list[Array]) -> Iterator[tuple[Array, Floats | float]]:
        """Substrings that differ in 0, 1 and 2 places have 1 + k (n - 1), n and 2 neighbours in
        common, for n letters. Where n is large, far fewer features with wildcards give that."""
        whole, k, alphabet = np.sum(codes, axis=0), self.k, _letters(self.alphabet or "")
        if len(alphabet) < 2 * (k - 1):
            yield whole, 1.0
            for place, own in enumerate(codes):
                for other in _codes(alphabet, place):
                    yield whole - own + other, (own != other).astype(float)
            return
        blanks = [_codes(_WILDCARD, place) - own for place, own in enumerate(codes)]
        yield whole, k - 1.0
        for blank in blanks:
            yield whole + blank, np.sqrt(len(alphabet) - 2.0 * (k - 1))
        for first, second in combinations(blanks, 2):
            yield whole + first + second, np.sqrt(2.0)
