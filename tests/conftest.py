from pathlib import Path

import pytest
from click.testing import CliRunner

from widemargin.cli import main


@pytest.fixture
def written(monkeypatch, tmp_path):
    """Moves to a scratch folder, and writes files there."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="data"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return write


@pytest.fixture
def run(written):
    """Runs a command, which must succeed unless `fails`."""

    def invoke(*words, fails=False):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return invoke


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where an extra is missing")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report
