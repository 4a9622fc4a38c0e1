"""`ossbridge setup`: a client's configuration, printed or installed."""

from functools import partial
from urllib.parse import urlsplit

import anyio
import click

from ossbridge import BadInput, Settings
from ossbridge_cli.clients import skill as skills
from ossbridge_cli.clients.checks import findings
from ossbridge_cli.clients.config import install, with_entry
from ossbridge_cli.clients.known import CLIENTS, Client, Entry, own_command, skill_file, variables
from ossbridge_cli.files import save
from ossbridge_cli.http.token import LOOPBACK, bearer_token
from ossbridge_cli.terminal import printable


@click.command()
@click.argument("name", metavar="CLIENT", type=click.Choice(list(CLIENTS)))
@click.option(
    "--url", metavar="URL", help="Connect to the `ossbridge serve` at this URL, in place of starting ossbridge."
)
@click.option("--write", is_flag=True, help="Put it in the client's own file. For claude-code, also install the skill.")
@click.option("--skill", is_flag=True, help="Print the Claude Code skill, which says when to delegate.")
def command(name: str, url: str | None, write: bool, skill: bool) -> None:
    """Register ossbridge in claude-code, codex, zed or jetbrains.

    Prints the configuration on stdout. Settings in this shell's environment are copied into it, except keys. It
    also starts the command that the client has registered, to see that it answers.
    """
    if skill:
        if name != "claude-code" or url or write:
            raise click.UsageError("--skill goes with claude-code alone. `setup claude-code --write` installs it.")
        click.echo(skills.text(), nl=False)
        return
    client, settings = CLIENTS[name], Settings.load()
    entry = _connecting(client, settings, url) if url is not None else _starting(client, settings)
    if not write:
        click.echo(with_entry("", client, entry), nl=False)
        _say(f"Add this to {client.file()}, or run the same command with --write.")
    elif install(client, entry):
        _say(f"Wrote {client.file()}. It takes effect when {client.title} next starts ossbridge or connects to it.")
    else:
        _say(f"{client.file()} already has this entry.")
    if write and name == "claude-code":
        _install_skill()
    if client.note:
        _say(client.note)
    found = anyio.run(findings, name)
    for finding in found:
        if finding.subject == "client" or finding.verdict != "ok":
            _say(finding.text)
    if write and any(finding.verdict == "failed" for finding in found):
        raise SystemExit(1)


def _starting(client: Client, settings: Settings) -> Entry:
    copied, secret = variables()
    if secret:
        _say(f"Not copied, as secret: {', '.join(secret)}. Put that in {settings.config_dir / '.env'}.")
    if "/archive-v" in own_command()[0]:
        _say("This copy of ossbridge is in uv's cache, and goes when that is cleaned. Use `uv tool install` first.")
    return client.starting(copied)


def _connecting(client: Client, settings: Settings, url: str) -> Entry:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
            raise ValueError(url)
    except ValueError:
        raise BadInput(
            "--url must be the URL that `ossbridge serve` prints, such as http://127.0.0.1:8377/mcp."
        ) from None
    endpoint = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/mcp')}/mcp"
    return client.connecting(endpoint, partial(_token, settings, parts.hostname))


def _token(settings: Settings, host: str) -> str:
    if not settings.token and host not in LOOPBACK:
        raise BadInput(
            f"Set OSSBRIDGE_TOKEN to the token of {host}. `ossbridge serve` there names the file that has it."
        )
    return bearer_token(settings)


def _install_skill() -> None:
    file = skill_file()
    try:
        if skills.state() in ("absent", "outdated"):
            save(file, skills.text())
            _say(f"Wrote {file}.")
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}. `setup claude-code --skill` prints it.") from None


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
