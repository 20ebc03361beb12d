import re
from pathlib import Path

import click
import matplotlib
import pytest

from widemargin.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text, names = page.read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    links = re.findall(r"\]\(([\w/.-]+\.(?:md|png|py))", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def command_reference():
    root = click.Context(main, info_name="widemargin", terminal_width=100)
    parts = ["# Command reference\n\nEach command's `--help`. See also [Commands](commands.md)."]
    for name, command in main.commands.items():
        parts.append(
            f"## {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```"
        )
    return "\n\n".join(parts) + "\n"


def test_the_command_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == command_reference(), f"Run python {__file__}"


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(command_reference())
