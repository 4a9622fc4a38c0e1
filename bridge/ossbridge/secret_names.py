"""Tells by its name whether a variable holds a secret."""

import re

_SECRET_NAME = re.compile(
    r"(?:KEYS?|TOKENS?|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|$)"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|WEBHOOK|HEADERS)(?:_|$)|_PWD$|^(?:OP|BW)_SESSION",
    re.IGNORECASE,
)
# These only look like secrets. Git fails if one of its numbered keys is missing, and ssh needs its agent to push.
_HARMLESS_NAME = re.compile(r"GIT_CONFIG_KEY_\d+|SSH_AUTH_SOCK|\w*MAX_\w*TOKENS")


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.fullmatch(name)
