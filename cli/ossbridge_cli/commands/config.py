"""`ossbridge config`: the settings as they hold in a folder."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic import SecretStr

from ossbridge import Settings
from ossbridge.text import one_line
from ossbridge_cli.flags import cwd_option
from ossbridge_cli.terminal import console, print_json, print_table, short_path, styled

HIDDEN = "(hidden)"
DEFAULT = "default"
VALUE_CHARACTERS = 60


@click.command()
@cwd_option("As they hold in this folder. Default: the current one.", default=".")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON, with long values whole.")
def command(cwd: str, as_json: bool) -> None:
    """Show each setting's value, and where it came from. Secrets are hidden."""
    settings, folder = Settings.load(), Path(cwd)
    if not folder.is_dir():
        raise click.BadParameter("it is not a folder", param_hint="--cwd")
    # What the user has set comes first.
    found = sorted(_values(settings, folder), key=lambda row: row[2] == DEFAULT)
    if as_json:
        print_json({name: {"value": value, "from": source} for name, value, source in found})
        return
    rows = [
        [styled(name), styled(_text(value)), styled((source, "dim" if source == DEFAULT else "cyan"))]
        for name, value, source in found
    ]
    print_table(("SETTING", "VALUE", "FROM"), rows)
    where = f"config.toml and .env are read from {short_path(settings.config_dir)}"
    console().print(styled((f"\n{where}. Sessions are kept in {short_path(settings.state_dir)}.", "dim")))


def _values(settings: Settings, folder: Path) -> Iterator[tuple[str, object, str]]:
    sources = Settings.sources()
    of_project = {name: value for name, value in settings.project(folder) if value is not None}
    for name, value in ({"check": None} | dict(settings) | of_project).items():
        source = f"[projects] in {sources['projects']}" if name in of_project else sources.get(name, DEFAULT)
        yield name, _shown(name, value), source


def _shown(name: str, value: object) -> object:
    match value:
        case SecretStr():
            return HIDDEN
        # Of a table only the names: a key may stand anywhere in a server's command or URL.
        case tuple() | dict():
            return [_shown(name, item) for item in value]
        case str() if name.endswith("_url"):
            return re.sub(r"(?<=\?).+", HIDDEN, re.sub(r"^(\w+://)?.*@", rf"\1{HIDDEN}@", value))
        case Path():
            return str(value)
    return value


def _text(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else value
    return (
        one_line(text if isinstance(text, str) else "" if text is None else json.dumps(text), VALUE_CHARACTERS) or "-"
    )
