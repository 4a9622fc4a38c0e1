"""Characters that look alike or cannot be seen, which people and models type another way than a file has them."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path

from ossbridge.text import scrub

_LOOKALIKES = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "'": "\u2018\u2019\u201a\u201b",
    '"': "\u201c\u201d\u201e\u201f",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
}
LOOKALIKES = {ord(character): plain for plain, characters in _LOOKALIKES.items() for character in characters}
INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff"
_TO_ASCII = LOOKALIKES | dict.fromkeys(map(ord, INVISIBLE))


def folded(text: str) -> str:
    """Return the text in a form in which texts that look the same are equal."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TO_ASCII))).strip()


def stored_name(folder: Path, name: str) -> str:
    """Return `name`, or if `folder` has no such entry, the name of its only entry that is shown the same way."""
    if os.path.lexists(folder / name):
        return name
    wanted, alike = folded(name), []
    with suppress(OSError, ValueError):
        alike = [entry for entry in os.listdir(folder) if folded(scrub(entry)) == wanted]
    return alike[0] if len(alike) == 1 else name
