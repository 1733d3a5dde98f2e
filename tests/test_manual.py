"""The README's and the manual's examples run, and their links lead somewhere."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import geoquad
from geoquad.cli import command as cli
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in text_of(p)], ids=lambda p: p.name)
@pytest.mark.slow
def test_python_examples(page, clone):
    text = text_of(page).replace("```", "\n```")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    failed, attempted = runner.run(examples)
    assert attempted and not failed


LINES = sorted(
    {line for p in PAGES for line in re.findall(r"geoquad (\w+ data/[^`\n|\\#]*)", text_of(p))}
)


@pytest.mark.parametrize("line", LINES)
def test_commands_on_the_example_data(line, clone, command):
    run = command(*shlex.split(line))
    assert run.returncode == 0 or (run.returncode == 1 and line.startswith("check")), run.stderr


def test_links_lead_to_files():
    links = [(p, link) for p in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", text_of(p))]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_public_name_and_verb_is_in_the_manual():
    api, verbs = (text_of(ROOT / "docs" / page) for page in ("api.md", "command.md"))
    assert [name for name in geoquad.__all__ if f"`{name}" not in api] == []
    assert [verb for verb in cli.commands if f"`{verb}`" not in verbs] == []


@pytest.mark.slow
def test_the_balls_bounce(tmp_path):
    from PIL import Image

    line = [sys.executable, ROOT / "examples" / "balls.py", tmp_path / "balls.gif", "3"]
    subprocess.run(line, check=True, cwd=ROOT)
    with Image.open(tmp_path / "balls.gif") as animation:
        assert animation.n_frames == 3
