"""`ossbridge doctor`."""

import click

from ossbridge import Bridge, Finding, Host, Settings, activity_of, events
from ossbridge_cli.clients import checks
from ossbridge_cli.clients.known import CLIENTS
from ossbridge_cli.flags import launch_option
from ossbridge_cli.progress import ROUTINE
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.terminal import printable

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


class DoctorHost(Host):
    """A launch or a slow model can take minutes."""

    async def observe(self, event: events.Event) -> None:
        text = event.text if isinstance(event, events.Notice) and event.level == "info" else activity_of(event)
        if text and not text.startswith(ROUTINE):
            click.secho(f"{'':20}{printable(text)}", dim=True, err=True)


@click.command()
@click.option("--model", metavar="NAME", help="The model to try. Default: the one that tasks use.")
@launch_option
def command(model: str | None, launch: bool | None) -> None:
    """Check the set-up, and name the cure for each failure.

    It tries the clients, store, sandbox, server, model, window, wire and agents, and makes one real tool call. The
    exit code is 1 if anything failed.
    """

    async def show(finding: Finding) -> None:
        verdict = click.style(f"{finding.verdict:8}", fg=COLOURS[finding.verdict])
        click.echo(f"{verdict} {finding.subject:10} {printable(finding.text)}")

    async def examine(bridge: Bridge) -> list[Finding]:
        of_clients = [finding for name in CLIENTS for finding in await checks.findings(name)]
        for finding in of_clients:
            await show(finding)
        return of_clients + await bridge.diagnose(host=DoctorHost(), on_finding=show)

    findings = with_bridge(Settings.load(model=model, launch=launch), examine)
    raise SystemExit(any(finding.verdict == "failed" for finding in findings))
