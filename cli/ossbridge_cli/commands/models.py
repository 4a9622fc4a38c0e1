"""`ossbridge models`: what a task can be given to."""

from dataclasses import asdict

import click

from ossbridge import Settings
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.terminal import console, print_json, print_table, styled


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def command(as_json: bool) -> None:
    """List the models of your server and of other agents."""
    catalog = with_bridge(Settings.load(), lambda bridge: bridge.models())
    server = catalog.server
    if catalog.error:
        console(stderr=True).print(styled((catalog.error, "yellow")))
    if as_json:
        where = server and {"url": server.url, "kind": server.kind}
        print_json({"server": where, "models": [asdict(model) for model in catalog.models]})
        return
    if server:
        console().print(styled((server.url, "bold"), f" ({server.kind})\n"))
    rows = [
        (
            styled(model.id, (" (default)" if model.default else "", "green")),
            styled(model.agent),
            styled(f"{model.context_window:,}" if model.context_window else "unknown"),
        )
        for model in catalog.models
    ]
    print_table(("MODEL", "AGENT", "CONTEXT"), rows)
