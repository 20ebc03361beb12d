import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widemargin.tables import read_for_prediction, read_for_training

CLEAN_LIBSVM = "1 1:0.5 3:2\n-1\n1 2:-1e-1\n"
CLEAN_CSV = "a,b,kind\n1.5,2,né\n-3,0.25,b\n"


@pytest.fixture
def written(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_LIBSVM,
        "\ufeff" + CLEAN_LIBSVM.replace("\n", "\r\n"),
        CLEAN_LIBSVM.replace("\n", "\r").encode("utf-16"),
        "# a comment\n\n1 qid:7 3:2\t1:.5 # more\n  -1  \n\n1 2:-0.1",
        *(module.compress(CLEAN_LIBSVM.encode()) for module in (bz2, gzip, lzma)),
    ],
)
@pytest.mark.parametrize("name", ["data", "misleading.csv.gz"])
def test_libsvm_is_read_as_meant(written, content, name):
    table = read_for_training(written(content, name), None)
    assert_array_equal(table.X.toarray(), [[0.5, 0, 2, 0], [0, 0, 0, 0], [0, -0.1, 0, 0]])
    assert table.labels == ["1", "-1", "1"]


@pytest.mark.parametrize(
    ("training", "test", "expected"),
    [
        ("1 0:1 1:1 2:1", "1 1:5", [0, 5, 0, 0]),
        ("1 1:1 2:1", "1 0:7 1:5", [5, 0, 7]),
        ("1 1:1 2:1", "1 2:9 3:3 8:-4", [0, 9, 5]),
        (f"1 1:1 {2**40}:1", f"{2**40}:6", [0, 6, 0]),
    ],
)
def test_an_index_is_the_same_feature_in_every_file(written, training, test, expected):
    schema = read_for_training(written(training), None).schema
    assert_array_equal(read_for_prediction(written(test), schema).X.toarray(), [expected])


@pytest.mark.parametrize(
    "line", ["1 2", "1 a:2", "1 2:x", "1 -2:1", "1 2:nan", "1 2:1e999", "1 2:1 2:1", "x 1:1", "2:1"]
)
def test_a_malformed_line_is_named(written, line):
    with pytest.raises(ValueError, match=r"train\.txt: line 3: "):
        read_for_training(written(f"1 1:1\n\n{line}\n", "train.txt"), None)


@pytest.mark.parametrize(
    ("content", "target"),
    [
        (CLEAN_CSV, "kind"),
        (CLEAN_CSV, "3"),
        (CLEAN_CSV, None),
        (CLEAN_CSV.encode("cp1252"), "KIND"),
        (CLEAN_CSV.replace(",", "\t").encode("utf-16"), "kind"),
        ("\ufeffa;b;kind\r\n1,5;2;né\r\n;;\r\n-3;0,25;b\r\n", "kind"),
        ('"kind", a , b,\n"né", 1.5, 2,\n\nb, -3, .25,\n', "kind"),
        ("1.5,2,né\n-3,0.25,b", None),
        (",a,b,kind\n0,1.5,2,né\n1,-3,0.25,b\n", "kind"),
        ("0,1,kind\n1.5,2,né\n-3,0.25,b\n", "kind"),
    ],
)
def test_csv_is_read_as_meant(written, content, target):
    table = read_for_training(written(content), target)
    assert_array_equal(table.X.toarray(), [[1.5, 2], [-3, 0.25]])
    assert table.labels == ["né", "b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,b,kind\n", "no rows"),
        ("a,b,kind\n1,2,x\n3,NA,y\n", "line 3, column 'b': a value is missing"),
        ("a,b,kind\n1,red,x\n", "line 2, column 'b': 'red' is not a number"),
        ("a,b,kind\n1,2,x\n1,2,\n", "line 3, column 'kind': a value is missing"),
        ("a,b,kind\n1,2,x\n1,2\n", "line 3 has 2 cell"),
        ('a,b,kind\n"1,234",2,x\n', "thousands separator"),
        ("a;b;kind\n1.050;2,5;x\n985;3,5;y\n", "'1.050' could be a thousands separator"),
        ("a,a,kind\n1,2,x\n", "2 columns are named 'a'"),
        ("a,b,c\n1,2,x\n", "--target 'kind'"),
        (b"\x1f\x8b\x08 cut short", "cannot be decompressed"),
        (bytes(range(256)), "not text"),
    ],
)
def test_bad_csv_names_the_cause(written, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_for_training(written(content), "kind")


@pytest.mark.parametrize(
    "content", ["B,extra,a\n2,x,1\n", "1,2\n", "1,2,né\n", "kind,a,b\n,1,2\n", "a;b\n1;2"]
)
def test_prediction_matches_columns_by_name_or_else_by_position(written, content):
    schema = read_for_training(written(CLEAN_CSV), "kind").schema
    assert_array_equal(read_for_prediction(written(content), schema).X.toarray(), [[1, 2]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a,c\n1,2\n", "lacks the model's column.*'b'"), ("1\n", "1 column"), ("1 1:2", "LIBSVM")],
)
def test_prediction_refuses_other_columns(written, content, cause):
    schema = read_for_training(written(CLEAN_CSV), "kind").schema
    with pytest.raises(ValueError, match=cause):
        read_for_prediction(written(content), schema)


@pytest.mark.parametrize("clean", [CLEAN_LIBSVM, CLEAN_CSV])
def test_mangled_files_give_a_table_or_a_clean_error(written, clean):
    random, alphabet = np.random.default_rng(0), list(',;:"\n\t #.-e19x')
    for _ in range(300):
        letters = np.array(list(clean))
        letters[random.integers(len(clean), size=3)] = random.choice(alphabet, 3)
        path = written("".join(letters))
        try:
            table = read_for_training(path, None)
            outcome = table.X.shape[0] == len(table.labels) and np.isfinite(table.X.data).all()
        except ValueError as fault:
            outcome = str(fault).startswith(str(path))
        assert outcome, "".join(letters)
