"""LIBSVM's flags. Click cannot parse them, as a class's label is part of `-wi`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import click


class Flag(NamedTuple):
    default: float
    meaning: str
    least: float = 0
    most: float = math.inf
    is_whole: bool = False
    may_be_zero: bool = True


_PROBABILITIES = Flag(0, "1 for probabilities, with -s 0 or 1", most=1, is_whole=True)
TRAIN_FLAGS = {
    "-s": Flag(0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR", most=4, is_whole=True),
    "-t": Flag(2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed", most=4, is_whole=True),
    "-d": Flag(3, "degree", is_whole=True),
    "-g": Flag(0, "gamma; 0 means 1 / the largest index"),
    "-r": Flag(0, "coef0", least=-math.inf),
    "-c": Flag(1, "C", may_be_zero=False),
    "-n": Flag(0.5, "nu", most=1, may_be_zero=False),
    "-p": Flag(0.1, "the epsilon of epsilon-SVR"),
    "-m": Flag(0, "megabytes of cache; 0 chooses them"),
    "-e": Flag(0.001, "the tolerance", may_be_zero=False),
    "-h": Flag(1, "shrinking, which is always on and costs no accuracy", most=1, is_whole=True),
    "-b": _PROBABILITIES,
    "-v": Flag(0, "so many folds of cross-validation, and no model", least=2, is_whole=True),
}
PREDICT_FLAGS = {"-b": _PROBABILITIES}
_WEIGHT = Flag(1, "multiplies C for the class with the label i")


def _help(purpose: str, flags: dict[str, Flag]) -> str:
    lines = [f"{name:<3} {flag.meaning} [{flag.default:g}]" for name, flag in flags.items()]
    return "\n".join([purpose, "", "\b", *lines, "-q  print nothing"])


TRAIN_HELP = _help("Train as LIBSVM's svm-train does.", TRAIN_FLAGS | {"-wi": _WEIGHT})
PREDICT_HELP = _help("Predict as LIBSVM's svm-predict does.", PREDICT_FLAGS)


class Arguments(NamedTuple):
    values: dict[str, float]
    weights: dict[int, float]
    is_quiet: bool
    files: list[str]


def _value(name: str, word: str, flag: Flag) -> float:
    try:
        value = float(word)
    except ValueError:
        raise click.UsageError(f"{name} needs a number, not {word!r}.") from None
    is_valid = math.isfinite(value) and flag.least <= value <= flag.most
    if not (is_valid and (value or flag.may_be_zero) and (value.is_integer() or not flag.is_whole)):
        raise click.UsageError(f"{name} cannot be {word} ({flag.meaning}).")
    return value


def parse(words: Sequence[str], flags: dict[str, Flag]) -> Arguments:
    values = {name: flag.default for name, flag in flags.items()}
    weights, files, rest = {}, [], iter(words)
    for word in rest:
        label = word[2:] if word.startswith("-w") and flags is TRAIN_FLAGS else ""
        if word in flags:
            values[word] = _value(word, next(rest, ""), flags[word])
        elif (label[1:] if label[:1] in "+-" else label).isdecimal():
            weights[int(label)] = _value(word, next(rest, ""), _WEIGHT)
        elif not word.startswith("-"):
            files.append(word)
        elif word != "-q":
            raise click.UsageError(f"There is no flag {word}. --help lists them.")
    return Arguments(values, weights, "-q" in words, files)
