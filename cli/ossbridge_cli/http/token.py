"""The bearer token that every client must send."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from ossbridge import Settings, SettingsError

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def token_file(settings: Settings) -> Path:
    return settings.state_dir / "token"


def bearer_token(settings: Settings) -> str:
    """The `token` setting, or else the stored one, which is made on first use."""
    file = token_file(settings)
    token = settings.token.get_secret_value() if settings.token else _stored(file)
    if not re.fullmatch(r"[!-~]+", token):
        source, cure = ("The token setting", "remove") if settings.token else (file, "delete")
        raise SettingsError(f"{source} must be one word of ASCII. Correct it, or {cure} it to have a token made.")
    return token


def _stored(file: Path) -> str:
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Linked into place whole, so that two first starts agree on one token.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.link(draft.name, file)
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
        return file.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise SettingsError(f"Cannot keep a token in {file}: {error.strerror}. Set OSSBRIDGE_TOKEN.") from None
