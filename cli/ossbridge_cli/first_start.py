"""`ossbridge acp --setup`: asks where the model server is, tries it and saves the answer."""

import sys
from pathlib import Path

import click
import tomlkit
from pydantic import SecretStr

from ossbridge import Bridge, ServerError, Settings, SettingsError
from ossbridge_cli.files import save
from ossbridge_cli.runtime import with_bridge


def choose_server(settings: Settings) -> None:
    url = click.prompt("Model server", default=settings.server_url or "http://localhost:8000")
    key = click.prompt("Its API key, if any", default="", show_default=False, hide_input=sys.stdin.isatty()).strip()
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
    try:
        config = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
        config["server_url"] = settings.server_url
        config.pop("api_key", None)
        if settings.api_key:
            config["api_key"] = settings.api_key.get_secret_value()
        save(path, tomlkit.dumps(config), private=bool(settings.api_key))
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}.") from None
