"""Takes known secrets out of text that leaves the store."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ossbridge.secret_names import names_a_secret
from ossbridge.settings import Settings

REDACTED = "[redacted]"
SHORTEST = 8
"""An agent's `env` also holds switches such as "1" and "true", and hiding those would ruin the text."""
SHAPES = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)",
    r"\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)[\w-]{20,}",
    r"\b(?:hf|npm)_[A-Za-z0-9]{30,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+",
    r"(?<=Bearer )[\w.~+/-]{16,}=*",
    r"(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)",
)


class Redactor:
    """Knows the settings' secrets, those in this process's environment, and the shapes of common keys."""

    def __init__(self, settings: Settings) -> None:
        values = {*settings.secrets(), *(value for name, value in os.environ.items() if names_a_secret(name))}
        values |= {value.removeprefix("Bearer ").removeprefix("Basic ") for value in values}
        known = {value for value in values if len(value) >= SHORTEST}
        literals = [re.escape(value) for value in sorted(known, key=len, reverse=True)]
        # These two are secrets however short they are, so a short one is hidden where it stands as a word.
        own = (secret.get_secret_value() for secret in (settings.api_key, settings.token) if secret)
        words = [rf"(?<!\w){re.escape(value)}(?!\w)" for value in own]
        self._pattern = re.compile("|".join((*SHAPES, *literals, *words)))

    def __call__(self, text: str) -> str:
        """Call it before cutting `text`: half a secret is no longer recognised."""
        return self._pattern.sub(REDACTED, text)

    def within(self, value: Any) -> Any:
        """The same for every string in a JSON value."""
        if isinstance(value, Mapping):
            return {self(key): self.within(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value
