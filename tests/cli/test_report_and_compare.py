import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

MARKUP = "<script>document.title='run'</script><img src=x>$\\a$字"
# Counts, from within the browser, what the page really became.
PROBE = """<iframe src="data.html" onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  title: page.title, scripts: page.scripts.length, text: page.body.innerText,
  widths: [...page.images].map(image => image.naturalWidth),
  spills: page.body.scrollWidth > page.body.clientWidth})" width="900"></iframe>"""


def write_table(task):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({MARKUP + "x": random.normal(size=150), "noise": random.normal(size=150)})
    frame["note"] = [f"{MARKUP} word{n % 7} number {n}" for n in range(150)]
    y = frame[MARKUP + "x"] + random.normal(0, 0.5, 150)
    frame[MARKUP] = y if task == "regression" else np.where(y > 0, MARKUP, "plain")
    frame.to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    ("task", "sections"),
    [
        (
            "classification",
            "scores confusion calibration margin search features terms certificate mistakes",
        ),
        ("regression", "scores residuals search features terms certificate mistakes"),
        ("outliers", "scores margin features terms certificate mistakes"),
    ],
)
def test_the_page_has_its_sections_and_escapes_text(run, task, sections):
    write_table(task)
    run("train", "data.csv", "--task", task)
    run("report", "data.wm", "data.csv")
    page = Path("data.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == sections.split()
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(\w+:)', page)) == {"data:"}
    if task != "outliers":
        assert re.search(r'id="features".*?scope="row">(.*?)<', page, re.S)[1].endswith("字x")


@pytest.mark.extras
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(run, written, tmp_path):
    write_table("classification")
    run("train", "data.csv")
    run("report", "data.wm", "data.csv")
    flags = [
        "--headless",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path}/profile",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium has no sandbox for root
    address = written(PROBE, "probe.html").resolve().as_uri()
    result = subprocess.run(
        ["chromium", *flags, "--dump-dom", address], capture_output=True, timeout=120
    )
    seen = json.loads(
        html.unescape(re.search(r"<body>(.*)</body>", result.stdout.decode(), re.S)[1])
    )
    assert seen["title"].startswith(MARKUP)
    assert (seen["scripts"], seen["spills"], len(seen["widths"])) == (0, False, 3)
    assert min(seen["widths"]) > 400
    assert seen["text"].count(MARKUP) > 10


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_compare_shows_where_a_line_fails(run, task):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = (X**2).sum(axis=1)
    np.savetxt(
        "data.csv", np.column_stack([X, y if task == "regression" else y > 1.4]), delimiter=","
    )
    svm, line, *others = json.loads(run("compare", "data.csv", "--kernel", "rbf", "--json").stdout)[
        "models"
    ]
    assert svm["score"] > 0.9 > 0.7 > line["score"]
    assert [each["model"] for each in others] == ["nearest neighbours", "neural network"]
    assert svm["spread"] == pytest.approx(np.std(svm["scores"], ddof=1))
