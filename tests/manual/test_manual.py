"""The README and docs/ against each other, and against the code."""

import dataclasses
import re
import shlex
from pathlib import Path
from typing import get_args

import click
import pytest

import ossbridge
from ossbridge import Receipt, Settings, Status, offered_options
from ossbridge_cli.main import main

ROOT = Path(__file__).parents[2]
DOCS = sorted(ROOT.glob("docs/*.md"))
BESIDE_THE_CODE = ("benchmarks/README.md", "benchmarks/real_model/README.md", "tests/faults/README.md")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS, *(ROOT / page for page in BESIDE_THE_CODE)]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def blocks(*languages):
    return [text for page in PAGES for kind, text in FENCED.findall(page.read_text("utf-8")) if kind in languages]


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def links(page):
    """Each is (file, anchor)."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_leads_somewhere(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_the_manual_stays_short():
    assert len(DOCS) <= 20
    assert sum(len(page.read_text("utf-8").split()) for page in DOCS) <= 26_000


def test_every_page_that_the_code_names_exists():
    sources = [
        path
        for folder in ("bridge", "mcp_server", "acp", "cli", "examples")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".md", ".json", ".sh")
    ]
    named = {name for path in sources for name in re.findall(r"(?<!@)\bdocs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_every_source_file_that_is_named_exists(page):
    """A page names a file from the repository, the package or the folder that it is speaking of."""
    folders = ("bridge", "mcp_server", "acp", "cli", "tests")
    sources = [f"/{path.relative_to(ROOT)}" for folder in folders for path in (ROOT / folder).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py)`", prose(ROOT / "docs" / page))) - {"acp/__init__.py"}
    assert {name for name in named if not any(path.endswith(f"/{name}") for path in sources)} == set()


def test_every_argument_status_and_field_of_a_receipt_is_described():
    arguments = {option.name for option in offered_options("run") if option.offer.over_mcp}
    assert arguments - names_in(prose(ROOT / "docs/mcp.md")) == set()
    fields = {field.name for field in dataclasses.fields(Receipt)} - {"status"}
    assert {*fields, *get_args(Status)} - names_in(prose(ROOT / "docs/receipts.md")) == set()


def test_the_python_page_has_exactly_the_fields_of_each_type():
    rows = re.findall(r"[| ] ?`([A-Z]\w+)` \| (`.*`) \|$", prose(ROOT / "docs/python.md"), re.MULTILINE)
    shown = {name: names_in(fields) for name, fields in rows}
    assert {"CheckResult", "Session"} <= shown.keys()
    assert shown == {name: {field.name for field in dataclasses.fields(getattr(ossbridge, name))} for name in shown}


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
    text = "".join(blocks("sh", "console")).replace("\\\n", "")
    shown = re.findall(r"(?:^|^\$ |\| |&& )(?:\w+=\S+ )*ossbridge ((?:(?! > ).)*)", text, re.MULTILINE)
    assert shown
    for line in shown:
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(line, words)
