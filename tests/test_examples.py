"""The examples whose data comes in a package."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def printed(capsys, monkeypatch, written):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return run


def figures(text, name):
    return [float(figure) for figure in re.findall(f"{name}: (\\S+)", text)]


def test_digits(printed):
    assert figures(printed("digits.py"), "accuracy")[0] > 0.98


def test_the_svr_controller_beats_the_linear_one(printed):
    svr, linear = figures(printed("control.py"), "tracking error")
    assert svr < linear / 5


@pytest.mark.extras
def test_the_face_is_found(printed):
    pytest.importorskip("skimage")
    across, down = map(int, re.search(r"face is at \((\d+), (\d+)\)", printed("faces.py")).groups())
    assert abs(across - 225) < 20 > abs(down - 120)


@pytest.mark.extras
@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").exists(), reason="needs the data")
def test_fashion_reaches_the_published_results(printed):
    rbf, polynomial = figures(printed("fashion.py"), "accuracy")
    assert rbf >= 0.897
    assert polynomial >= 0.891
