"""Files as people save them give the same columns as clean ones, or a message."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from widemargin.tables import files, layout, libsvm
from widemargin.tables.files import read_table
from widemargin.tables.spelling import Parser, Spelling
from widemargin.tables.study import Roles, study_file
from widemargin.tables.table import Request

LIBSVM = "1 1:0.5 3:2\n-1\n1 2:-1e-1\n"
CSV = "a,b,kind\n1.5,2000,né\n-3,0.25,b\n7,,b\n"
FRAME = pd.read_csv(io.StringIO(CSV))
ARFF = """% a comment
@RELATION r
@attribute 'a' real
@attribute\tb INTEGER
@attribute kind {'né', b}
@data
1.5,2000,'né'
-3,0.25,b
{0 7, 1 ?, 2 b}
"""
FASTA = ">yes\nACGT\nac\n\n>no\nTT\n>no\nGG\n"


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/data.csv", content)
        archive.writestr("__MACOSX/._data.csv", "")
    return buffer.getvalue()


def workbook():
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        pd.DataFrame({"Read me": ["first"]}).to_excel(writer, sheet_name="notes")
        FRAME.to_excel(writer, sheet_name="data", index=False, startrow=2, startcol=1)
    return buffer.getvalue()


def studied(path, target="kind", say=len):
    return study_file(path, Roles(target), Request(say=say), Spelling())


def column(written, cells, **spelling):
    text = "x;y\n" + "".join(f'"{cell}";a\n' for cell in cells)
    return Parser(
        read_table(written(text), Request(["x"])), Spelling(**spelling), Spelling()
    ).inferred(0)


TABLES = {
    "clean": CSV,
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "old mac": "\ufeff" + CSV.replace("\n", "\r"),
    "european": "sep=;\nA;B;Kind\n1,5;2.000;né\n;;\n-3;0,25;b\n7;NA;b",
    "thousands": 'a,b,kind\n$1.5,"2,000",ne\u0301\n(3),.25,b\n7,?,b\n',
    "spaces": ' a , b ,"kind" ,\n\n 1.5, 2 000, né,\n\u22123, 25%, b,\n7, -, b,\n',
    "title": "Survey,,\nkind,,\n,,\n" + CSV + "Total,2000.25,\nSource: us,,\n",
    "comments": "# made, by, hand, today\n" + CSV.replace("7,", "a,b,kind\n# more\n7,"),
    "row names": 'a,b,kind\n"1",1.5,2000,né\n"2",-3,0.25,b\n"3",7,,b\n',
    "index": FRAME.to_csv(),
    "aligned": "a    b     kind\n 1.5 2000  né\n-3   0.25  b \n7    nan   b\n",
    "no target": CSV + "4,4,\n5,5,NA\n",
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip": zipped(CSV),
    "arff": ARFF,
    "excel": workbook(),
    "parquet": FRAME.to_parquet(),
    "packed parquet": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_as_meant(written, name):
    study = studied(written(TABLES[name], "misleading.csv.gz"))
    assert study.y.tolist() == ["né", "b", "b"]
    assert_array_equal(list(study.frame.values()), [[1.5, -3, 7], [2000, 0.25, np.nan]])


@pytest.mark.parametrize("name", ["title", "comments", "no target"])
def test_no_line_is_dropped_in_silence(written, name):
    studied(written(TABLES[name]), say=(notes := []).append)
    assert any(note.startswith(("Skipped", "Left out")) for note in notes)


@pytest.mark.parametrize(
    ("content", "has_header"),
    [
        ("1.5,2,x\n3,4,y\n", False),
        ("0,1,2,3\n5,3,2,x\n1,1,7,y\n", True),
        ("colour,kind\nred,x\nred,y\nblue,x\nblue,y\n", True),
        ("red,x\nred,y\nblue,x\nblue,y\n", False),
        ("place,2019,2020,kind\nA,1.5,2,x\nB,2,3,x\nC,2,3,y\nD,2,3,y\n", True),
    ],
)
def test_a_header_is_recognised_without_a_name_to_look_for(written, content, has_header):
    assert studied(written(content), None).source.has_header == has_header


def test_stray_quotes_swallow_no_rows(written):
    text = 'ham\t"Hello, he said\nspam\tWin now\nham\tBye"\nham\t"A" or "B\n'
    assert len(read_table(written(text), Request()).lines) == 4
    text = 'kind,text\nham,"one,\ntwo"\nspam,"a ""b"""\n'
    cells = read_table(written(text), Request(["kind"])).columns[1]
    assert cells.to_pylist() == ["one,\ntwo", 'a "b"']


@pytest.mark.parametrize(
    ("cells", "spelling", "expected"),
    [
        (["1.234,5", "12"], {}, [1234.5, 12]),
        (["1,234.5", "1,23,456"], {}, [1234.5, 123456]),
        (["1'234.5", "1e3"], {}, [1234.5, 1000]),
        (["1.200", "3.400", "7.000", "950"], {}, [1200, 3400, 7000, 950]),
        (["1.200", "3.400", "0.950"], {}, [1.2, 3.4, 0.95]),
        (["1,234", "2,345"], {"decimal": ","}, [1.234, 2.345]),
        (["1,234", "2,345"], {"decimal": "."}, [1234, 2345]),
        (["12 kg", "7.5kg", "3 kg"], {}, [12, 7.5, 3]),
        (["1.234", "2.345"], {"decimal": "."}, [1.234, 2.345]),
        (["12 €", "-999", "?"], {"missing": ["-999"]}, [12, np.nan, np.nan]),
    ],
)
def test_numbers(written, cells, spelling, expected):
    assert_array_equal(column(written, cells, **spelling), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-03-04", "2020-03-25T00:00:00Z"],
        ["04/03/2020", "25/03/2020 00:00"],
        ["3/4/20", "3/25/20 12:00 AM"],
        ["4.3.2020", "25.3.2020"],
        ["4 Mar 2020", "25-MAR-20"],
        ["March 4, 2020", "Wednesday, 25th March 2020"],
        ["2020-03-04 00:00 EST", "2020-03-25 00:00 UTC"],
        ["2020/03/04", "25/03/2020"],
    ],
)
def test_dates(written, cells):
    assert_array_equal(column(written, cells), np.array(["2020-03-04", "2020-03-25"], "M8[s]"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "2,345"], "--decimal"),
        (["1,5", "2,5", "2.5"], "line 4, column 'x': '2.5' is not a number with the decimal mark"),
        ([*range(20), "1O"], "line 22, column 'x': '1O' is not a number"),
        (["1", "inf"], "'inf' is not a"),
        (["01/02/2020", "03/04/2020"], "--dates"),
        (["13/02/2020", "02/13/2020"], "cannot have the day first"),
        (["2020-02-30", "2020-02-20"], "is not a date"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(written, cells, cause):
    with pytest.raises(ValueError, match=cause):
        column(written, cells)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,b,kind\n", "no rows"),
        ("a,b,kind\n1,2,x\n1,2\n3,4,y\n", "line 3 has 2 cell"),
        ("a,b,kind\n1,2,x\n1,2,5,x\n3,4,y\n", "line 3 has 4 cell"),
        ('a,b,kind\n1,"p,q",x\n2,"5 inch,y\n3,"r,s",x\n', "line 3: a quote is left open"),
        ("a,a,kind\n1,2,x\n2,1,y\n", "2 columns are named 'a'"),
        ("a,b,c\n1,2,x\n", "--target 'kind'"),
        ("a,kind\n1,x\n1,y\n", "no column to learn from"),
        (b"\x1f\x8b\x08 cut short", "cannot be decompressed"),
        (gzip.compress(CSV.encode() * 99, mtime=0)[:-9], "cannot be decompressed"),
        (FRAME.to_parquet()[:-9], "as Parquet"),
        (workbook()[:-90], "cannot be unpacked"),
        (ARFF + "1,2,c\n", "line 10 is not valid ARFF"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_the_cause(written, content, cause):
    with pytest.raises(ValueError, match=f"^data: .*{cause}"):
        studied(written(content))


def test_a_line_past_the_limit_is_refused(written, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 50)
    with pytest.raises(ValueError, match="line 5 is past the limit"):
        studied(written(CSV + "1" * 99))


@pytest.mark.parametrize(
    "content",
    [
        LIBSVM,
        "\ufeff" + LIBSVM.replace("\n", "\r\n"),
        LIBSVM.replace("\n", "\r").encode("utf-16"),
        "# a comment\n\n+1 qid:7 3:2\t1:.5 # more\n  -1  \n\n1.0 2:-0.1",
        bz2.compress(LIBSVM.encode()),
    ],
)
@pytest.mark.parametrize("chunk_size", [1, 999])
def test_libsvm_is_read_as_meant(written, content, chunk_size, monkeypatch):
    monkeypatch.setattr(libsvm, "CHUNK_SIZE", chunk_size)
    study = studied(written(content), None)
    expected = [[0, 0.5, 0, 2], [0, 0, 0, 0], [0, 0, -0.1, 0]]
    assert_array_equal(study.frame["features"].toarray(), expected)
    assert study.y.tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    "line", ["1 2", "1 a:2", "1 2:x", "1 -2:1", "1 2:nan", "1 2:1e999", "1 2:1 2:1", "x 1:1"]
)
def test_a_malformed_line_is_named(written, line):
    with pytest.raises(ValueError, match=r"train\.txt: line 3: "):
        studied(written(f"1 1:1\n\n{line}\n2 1:2\n", "train.txt"), None)


def test_fasta(written):
    study = studied(written(FASTA), None)
    assert study.frame["sequence"].tolist() == ["ACGTac", "TT", "GG"]
    assert study.y.tolist() == ["yes", "no", "no"]


def test_chunks_join_up(written, monkeypatch):
    monkeypatch.setattr(layout, "CHUNK_SIZE", 1)
    assert_array_equal(studied(written(TABLES["european"])).frame["B"], [2000, 0.25, np.nan])


@pytest.mark.parametrize(
    "clean", [LIBSVM, CSV, ARFF, FASTA, TABLES["title"], "d;k\n1/13/20;a\n2020-01-02 10:30;b\n"]
)
def test_mangled_files_give_a_table_or_a_clean_error(written, clean):
    random, alphabet = np.random.default_rng(0), list(',;:"\n\t #.-e19x>{@%/\xa0\r')
    for _ in range(200):
        letters = np.array(list(clean))
        letters[random.integers(len(clean), size=3)] = random.choice(alphabet, 3)
        try:
            outcome = len(studied(written("".join(letters)), None).y) > 1
        except ValueError as fault:
            outcome = str(fault).startswith("data: ") and "\n" not in str(fault)
        assert outcome, "".join(letters)


def test_only_columns_of_its_kind_settle_an_ambiguous_cell(written):
    rows = ['1.234,"1,2",01/02/50,13/01/2020,a', "5.125,red,03/04/20,01/01/2020,b", "2.500,tan,,,b"]
    frame = studied(written("\n".join(["x,tags,born,seen,kind", *rows]))).frame
    assert frame["x"].tolist() == [1.234, 5.125, 2.5]
    assert frame["born"][:2].astype("M8[D]").astype(str).tolist() == ["1950-02-01", "2020-04-03"]


def test_a_date_that_contradicts_the_user_is_refused(written):
    with pytest.raises(ValueError, match="'12/13/2020' cannot have the day first"):
        column(written, ["01/02/2020", "12/13/2020"], dates="dmy")
