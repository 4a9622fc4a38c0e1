"""Bytes to text and back. chardet names the encoding of whatever is not UTF-8."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ossbridge.errors import ToolError


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    original: bytes = field(default=b"", repr=False, compare=False)
    """The file, if the codec alone would not give its bytes back: Shift-JIS has two codes for some characters."""

    def encode(self, text: str) -> bytes:
        """Raises `ToolError`, whose message continues a sentence that begins with the file's name."""
        try:
            if not self.original:
                return text.encode(self.name, "surrogateescape" if self == UTF8 else "strict")
            pieces = re.split(f"([{re.escape(''.join(self._codes))}])", text)
            return b"".join(self._codes.get(piece) or piece.encode(self.name) for piece in pieces)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            raise ToolError(
                f"is taken to be in {self.name}, which has no `{lacking}` (U+{ord(lacking):04X}). "
                "Write that character another way, or convert the file with a command, such as iconv."
            ) from None

    @cached_property
    def _codes(self) -> dict[str, bytes]:
        """The characters for which the file has another code than the codec."""
        decoder, start = codecs.getincrementaldecoder(self.name)(), 0
        codes: dict[str, bytes] = {}
        for end in range(1, len(self.original) + 1):
            if character := decoder.decode(self.original[end - 1 : end]):
                code, start = self.original[start:end], end
                if codes.setdefault(character, code) != code:
                    raise ToolError(f"has two {self.name} codes for `{character}`. Change it with a command.")
        return {character: code for character, code in codes.items() if character.encode(self.name, "ignore") != code}


UTF8 = Encoding()


def decode(data: bytes) -> tuple[str, Encoding] | None:
    """None if it is not text. A byte order mark stays in the text, and so does, as a surrogate, a stray byte."""
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode(errors="surrogateescape" if data.startswith(codecs.BOM_UTF8) else "strict"), UTF8
    with suppress(UnicodeDecodeError):
        name = _name(data)
        text = data.decode(name, "surrogateescape" if name == UTF8.name else "strict")
        if "\0" not in text:
            is_exact = name.startswith("utf") or text.encode(name, "ignore") == data
            return text, Encoding(name, b"" if is_exact else data)
    return None


def _name(data: bytes) -> str:
    import chardet

    # chardet weighs a file's beginning, where source code would drown the few lines that can tell it anything.
    sample = data if b"\0" in data else b"\n".join(line for line in data.splitlines() if not line.isascii())
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, max_bytes=len(sample), prefer_superset=True, compat_names=False)
    name = codecs.lookup(found["encoding"] or UTF8.name).name.removesuffix("-sig")
    # These two codecs would write this machine's byte order, and not the file's.
    order = "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    return name + order if name in ("utf-16", "utf-32") else name
