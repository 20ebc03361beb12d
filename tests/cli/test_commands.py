import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noisy_classes, noisy_targets
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, load, save
from widemargin.tables import layout

WINE = Path(__file__).parents[2] / "examples" / "wine.csv"
FIXED = ["--kernel", "rbf", "-C", 3, "--gamma", 0.2]


@pytest.fixture
def people(written):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(200),
            "age": np.where(random.random(200) < 0.1, np.nan, random.integers(18, 80, 200)),
            "pay": random.integers(500, 90_000, 200) + 0.5,
            "town": random.choice(["Köln", "Lyon", "+cmd()"], 200),
            "since": np.datetime64("2020-01-01") + random.integers(900, size=200),
            "note": [" ".join(random.choice(list("abcdefgh"), 5) + "x") for _ in range(200)],
        }
    )
    frame["buys"] = np.where((frame.pay > 40_000) ^ (frame.town == "Lyon"), "yes", "@no")
    frame.to_csv("people.csv", index=False)
    return frame


def results(result):
    return json.loads(result.stdout)


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_the_readme_example(run):
    printed = run("train", WINE, "--target", "cultivar", "-o", "wine.wm").stdout
    assert "classification into 3 classes" in printed
    assert "Baseline accuracy: 0.4" in printed
    assert table(run("predict", "wine.wm", WINE)).cultivar[::177].tolist() == ["class_0", "class_2"]
    assert "Confusion matrix" in run("evaluate", "wine.wm", WINE).stdout


def test_a_mixed_table_from_training_to_a_data_frame(run, people):
    record = results(run("train", "people.csv", "--json"))
    assert record["held_out"]["accuracy"] > 0.8 > record["baseline"]["accuracy"]
    assert "identifier" in record["columns"]["id"]
    people.assign(town="Oslo").iloc[:, ::-1].to_csv("new.csv", index=False)
    result = run("predict", "people.wm", "new.csv", "--probabilities", "--copy", "id")
    assert "such as 'Oslo'" in result.stderr
    assert list(table(result)) == ["id", "buys", "P(@no)", "P(yes)"]
    assert set(table(result).buys) == {"yes", "'@no"}
    model = load("people.wm")
    assert_allclose(table(result).iloc[:, 2:], model.predict_proba(people.assign(town="Oslo")))
    scores = results(run("evaluate", "people.wm", "people.csv", "--json"))
    assert (
        scores["confusion_matrix"]
        == pd.crosstab(people.buys, model.predict(people)).values.tolist()
    )


def test_another_spelling_gives_the_same_model(run, people):
    def probabilities(name, *options):
        run("train", name, "-o", "model", *FIXED, *options)
        return table(run("predict", "model", name, "--probabilities")).iloc[:, 1].to_numpy()

    other = people.iloc[:, ::-1].rename(columns=str.upper)
    other.to_csv("eu.csv", sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-16")
    people.to_csv("bare.csv", header=False, index=False)
    people.to_excel("book.xlsx", index=False)
    people.to_parquet("columns.parquet")
    clean = probabilities("people.csv")
    assert_array_equal(probabilities("eu.csv", "--target", "buys"), clean)
    for name in ("bare.csv", "book.xlsx", "columns.parquet"):
        assert_array_equal(probabilities(name), clean)


def test_prediction_streams_and_matches_by_position_without_a_header(run, people, monkeypatch):
    run("train", "people.csv", *FIXED)
    whole = run("predict", "people.wm", "people.csv").stdout
    monkeypatch.setattr(layout, "CHUNK_SIZE", 500)
    people.drop(columns="buys").to_csv("bare.csv", header=False, index=False)
    run("predict", "people.wm", "bare.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == whole


def test_a_flag_fixes_only_its_own_setting(run):
    record = results(
        run("train", WINE, "--target", "cultivar", "-o", "m", "--json", "--kernel", "rbf")
    )
    tried = pd.DataFrame(trial["settings"] for trial in record["search"])
    assert record["settings"]["kernel"] == "rbf"
    assert sorted(tried) == ["C", "gamma"]
    assert tried.nunique().min() > 2


def test_libsvm_files_are_scaled(run):
    X, y = noisy_classes(600, 4)
    X = X * [1e4, 1, 1e-3, 1] + [0, 500, 0, 0]
    dump_svmlight_file(X[:400], 2 * y[:400] - 1, "train")
    dump_svmlight_file(X[400:], 2 * y[400:] - 1, "test")
    run("train", "train")
    assert results(run("evaluate", "train.wm", "test", "--json"))["accuracy"] > 0.85
    assert_array_equal(
        load("train.wm").predict(X[400:]), table(run("predict", "train.wm", "test")).label
    )


def test_a_quantity_is_regressed_in_its_own_unit(run):
    X, y = noisy_targets(300, 2)
    np.savetxt("data.csv", np.column_stack([1e5 * y + 1e6, X]), delimiter=",")
    record = results(run("train", "data.csv", "--target", 1, "--epsilon", 5000, "--json"))
    assert record["settings"]["epsilon"] == pytest.approx(5000)
    assert record["held_out"]["r2"] > 0.85
    assert results(run("evaluate", "data.wm", "data.csv", "--json"))["mae"] < 2e4


def test_outliers(run, written):
    np.savetxt("data.csv", np.random.default_rng(0).normal(size=(400, 2)), delimiter=",")
    record = results(run("train", "data.csv", "--task", "outliers", "--nu", 0.1, "--json"))
    assert 0.03 < record["held_out"]["outlier_share"] < 0.25
    assert run("predict", "data.wm", written("0.5,0.5\n9,9\n")).stdout == "outlier\nno\nyes\n"


def test_the_score_is_honest_when_rows_of_a_group_are_alike(run):
    random, groups = np.random.default_rng(0), np.arange(600) // 6
    frame = pd.DataFrame(random.normal(size=(100, 8))[groups] + random.normal(0, 0.01, (600, 8)))
    frame = frame.add_prefix("x").assign(patient=groups, y=random.integers(2, size=100)[groups])
    frame.to_csv("data.csv", index=False)
    options = ["train", "data.csv", "--json", "--kernel", "rbf"]
    assert results(run(*options))["held_out"]["accuracy"] > 0.95
    assert results(run(*options, "--group", "patient"))["held_out"]["accuracy"] < 0.75


def test_order_holds_out_the_latest_rows(run):
    day = np.random.default_rng(0).permutation(200)
    frame = pd.DataFrame({"day": day, "x": np.sin(day), "y": (np.sin(day) > 0) ^ (day >= 160)})
    frame.to_csv("data.csv", index=False)
    assert (
        results(run("train", "data.csv", "--order", "day", "--json"))["held_out"]["accuracy"] < 0.1
    )


def test_labels_with_a_final_dot_are_recognised_and_others_are_named(run, written):
    run("train", written("x,y\n0,<=50K\n9,>50K\n"))
    result = run("evaluate", "data.wm", written("|1x3 title\n0, <=50K.\n9, >50K.\n"), "--json")
    assert results(result)["accuracy"] == 1
    assert "'>50K.' as '>50K'" in result.stderr
    assert "such as 'other'" in run("evaluate", "data.wm", written("0,other\n9,>50K\n")).stderr
    assert (
        "none of its labels" in run("evaluate", "data.wm", written("0,a\n9,b\n"), fails=True).stderr
    )


def test_an_estimator_from_python_takes_its_named_columns(run, written):
    save(SVC().fit(pd.DataFrame({"a": [0, 1], "b": [5, 5]}), ["low", "high"]), "bare.wm")
    assert run("predict", "bare.wm", written("b,a\n5,1\n")).stdout == "label\nhigh\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "data.csv", "-o", "data.csv"], "would overwrite"),
        (["train", "data.csv", "-o", "nowhere/model"], "not a folder"),
        (["train", "data.csv", "--target", "z"], "every row has the target 'a'"),
        (["train", "data.csv", "--task", "regression"], "line 2, column 'y': 'p' is not a number"),
        (["train", "data.csv", "--epsilon", 1], "--epsilon does not apply to classification"),
        (["train", "data.csv", "--group", "z"], "needs two groups"),
        (["train", "data.csv", "-C", 0], "not in the range"),
        (["train", "absent.csv"], "does not exist"),
        (["predict", "data.csv", "data.csv"], "not a widemargin model"),
        (["predict", "data.wm", "other.csv", "-o", "data.csv"], "lacks the model's column(s) 'x'"),
    ],
)
def test_a_fault_is_one_line_and_loses_nothing(run, written, arguments, cause):
    run("train", written("x,z,y\n1,a,p\n2,a,q\n", "data.csv"))
    written("c,n,y\nu,1,p\nv,2,q\n", "other.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (error,) = run(*arguments, fails=True).stderr.splitlines()
    assert cause in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_typed_number_is_never_read_by_the_training_files_habits(run, written):
    run("train", written("x;y\n" + "".join(f"{n},5;{3 * n + 1},5\n" for n in range(30))))
    pd.DataFrame({"x": [1.234, 5.125]}).to_excel("new.xlsx", index=False)
    for name in ("new.xlsx", written("x,z\n1.234,1\n5.125,1\n", "new.csv")):
        assert_allclose(table(run("predict", "data.wm", name)).y, [3.7, 15.4], atol=3)
    assert_allclose(load("data.wm").predict(pd.DataFrame({"x": [1.234, "?"]}))[0], 3.7, atol=3)


def test_a_lone_column_of_text_is_not_split_at_its_commas(run, written):
    rows = [f"{text} number{n},{text[0]}" for n in range(9) for text in ("win a prize", "see you")]
    run("train", written("\n".join(["text,kind", *rows])))
    new = written("text\nwin a prize, ok\nsee you, 0800 123\nprize\n", "new.csv")
    assert run("predict", "data.wm", new).stdout == "kind\nw\ns\nw\n"


def test_rows_that_look_like_other_things_are_predicted_or_reported(run, written):
    run("train", written("5,2,a,p\n1,2,b,q\n6,1,a,p\n"))
    result = run("predict", "data.wm", written("1,2,a\n,,\n8,2,b\n,,b\n", "new.csv"))
    assert len(table(result)) == 3
    assert "1 row(s) of empty cells, from line 2" in result.stderr


def test_copies_of_a_row_do_not_leak_into_the_score(run):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=(100, 3)), random.integers(2, size=100)])
    np.savetxt("data.csv", np.tile(rows, (3, 1)), delimiter=",")
    assert results(run("train", "data.csv", "--json"))["held_out"]["accuracy"] < 0.75
    assert results(run("evaluate", "data.wm", "data.csv", "--json"))["labels"] == [0, 1]


def test_booleans_and_postcodes(run):
    frame = pd.DataFrame({"post": [1067, 80331, 50667] * 20, "ok": [True, True, False] * 20})
    frame.to_csv("data.csv", index=False)
    run("train", "data.csv", "--categorical", "post", "--kernel", "linear", "-C", 1)
    run("report", "data.wm", "data.csv")
    assert_array_equal(load("data.wm").predict(frame), frame.ok, strict=True)
    assert load("data.wm").explain(frame.iloc[2]).features[0] == "post: 50667"
