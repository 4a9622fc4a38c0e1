"""`ossbridge acp`: the agent for editors, and the set-up that they can run for it."""

from pathlib import Path

import click
from pydantic import SecretStr

from ossbridge import Bridge, ServerError, Settings, SettingsError
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.serving import serve_until_stopped


@click.command("acp")
@click.option("--launch", is_flag=True, help="Start a local model server if none answers.")
@click.option("--setup", is_flag=True, help="Ask where the model server is, try it, save the answer and exit.")
# An editor that runs the set-up appends `acp --setup` to the agent's command line.
@click.argument("repeated", required=False, type=click.Choice(["acp"]), metavar="", expose_value=False)
def command(launch: bool, setup: bool) -> None:
    """Serve ACP on standard input and output, for Zed and other editors.

    `ossbridge setup zed` registers it in Zed.
    """
    if setup:
        return _set_up(Settings.load())
    settings = Settings.load(launch=launch or None)
    from ossbridge_acp import serve_stdio

    return serve_until_stopped(settings, serve_stdio)


def _set_up(settings: Settings) -> None:
    url = click.prompt("Model server", default=settings.server_url or "http://localhost:8000")
    key = click.prompt("Its API key, if it needs one", default="", show_default=False, hide_input=True).strip()
    trial = Settings.load(server_url=url).model_copy(update={"launch": False})
    if key or trial.server_url != settings.server_url:
        # The key of one server is never sent to another.
        trial = trial.model_copy(update={"api_key": SecretStr(key) if key else None})
    catalog = with_bridge(trial, Bridge.models)
    if catalog.server is None:
        raise ServerError(catalog.error)
    click.echo(f"It serves: {', '.join(model.id for model in catalog.server.models)}")
    path = settings.config_dir / "config.toml"
    _save(path, trial)
    click.echo(f"Saved in {path}. Restart the agent in your editor.")
    saved = Settings.load()
    if (saved.server_url, saved.api_key) != (trial.server_url, trial.api_key):
        click.echo(f"A variable in the environment or in {path.with_name('.env')} overrides this. Remove it.")


def _save(path: Path, settings: Settings) -> None:
    """Keeps the file's other settings and its comments."""
    import tomlkit

    from ossbridge_cli.clients.config import save

    try:
        config = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
        config["server_url"] = settings.server_url
        config.pop("api_key", None)
        if settings.api_key:
            config["api_key"] = settings.api_key.get_secret_value()
        save(path, tomlkit.dumps(config), private=bool(settings.api_key))
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}.") from None
