"""The README and docs/ against each other, and against the code."""

import re
import shlex
from pathlib import Path

import click
import pytest

from ossbridge import Settings
from ossbridge_cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def blocks(*languages):
    return [text for page in PAGES for kind, text in FENCED.findall(page.read_text("utf-8")) if kind in languages]


def links(page):
    """Each is (file, anchor)."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_leads_somewhere(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_the_page_of_settings_has_exactly_those_that_exist():
    cells = re.findall(r"^\| (`.*?) \|", prose(ROOT / "docs/settings.md"), re.MULTILINE)
    assert {name for cell in cells for name in re.findall(r"`\[?(\w+)", cell)} == set(Settings.model_fields) - {"home"}


def test_every_config_that_is_shown_is_accepted(home):
    home.mkdir(exist_ok=True)
    configs = blocks("toml")
    assert configs
    for config in configs:
        (home / "config.toml").write_text(config)
        Settings.load()


def test_every_command_that_is_shown_parses(project, monkeypatch):
    (project / "steps.json").write_text("[]")
    monkeypatch.chdir(project)
    shown = re.findall(r"^(?:\$ )?(?:\w+=\S+ )*ossbridge ([^>\n]*)", "".join(blocks("sh", "console")), re.MULTILINE)
    assert shown
    for line in shown:
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(line, words)
