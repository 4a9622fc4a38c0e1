"""`ossbridge serve`: MCP and ACP over HTTP."""

from functools import partial

import click
from pydantic import SecretStr

from ossbridge import Settings
from ossbridge.text import scrub
from ossbridge_cli.flags import launch_option
from ossbridge_cli.http.token import LOOPBACK, bearer_token, token_file
from ossbridge_cli.serving import importing_an_sdk, run_server


@click.command()
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", metavar="N", default=8377, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
@launch_option
def command(host: str, port: int, launch: bool | None) -> None:
    """Serve MCP at /mcp and ACP at /acp, over HTTP.

    Every client must send a bearer token: the `token` setting, or else one that is made on the first start.
    `ossbridge setup CLIENT --url URL` prints a client's configuration.
    """
    with importing_an_sdk():
        from ossbridge_cli.http.log import start_log
        from ossbridge_cli.http.server import listen, serve

    settings = Settings.load(launch=launch)
    token = bearer_token(settings)
    with listen(host := host.strip("[]"), port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        lines = [
            f"Serving MCP at {url}/mcp and ACP at {url}/acp",
            f"The token is in {'the token setting' if settings.token else token_file(settings)}",
            _limit(settings),
        ]
        if address not in LOOPBACK:
            lines.append("This is plain HTTP: on a network that you do not trust, use an SSH tunnel or a TLS proxy.")
        # As a setting, the token is kept out of every log and export.
        settings = settings.model_copy(update={"token": SecretStr(token)})
        start_log()
        run_server(settings, partial(serve, listener, host, token, scrub("\n".join(lines))))


def _limit(settings: Settings) -> str:
    mode = f"max_mode is {settings.max_mode}"
    if settings.max_mode == "bypassPermissions":
        return f"{mode}: a caller may run any command, outside the sandbox."
    if settings.caller_approvals:
        return f"{mode}, and a caller may approve more for itself. Unset caller_approvals for a hard limit."
    return f"{mode}, a hard limit: no caller is asked to approve more."
