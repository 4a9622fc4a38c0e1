"""Puts our entry into a client's file. The rest of the file is the user's, and stays byte for byte."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import tomlkit

from ossbridge import BadInput
from ossbridge_cli.clients import jsonc
from ossbridge_cli.clients.known import NAME, Client, Entry
from ossbridge_cli.files import save

T = TypeVar("T")

BOM = "\ufeff"


def with_entry(text: str, client: Client, entry: Entry) -> str:
    """Raises ValueError if `text` is not a configuration."""
    loads, put = (tomllib.loads, _put_toml) if client.file().suffix == ".toml" else (jsonc.loads, jsonc.put)
    document = loads(text)
    if not isinstance(document, dict) or not isinstance(servers := document.get(client.table, {}), dict):
        raise ValueError(f"`{client.table}` must be a table of servers, at its top level")
    old = servers.get(NAME)
    # An entry for the other transport has keys that the client would refuse beside ours.
    if not isinstance(old, dict) or ("url" in old) != ("url" in entry):
        kept = {key: old[key] for key in client.defaults if key in old} if isinstance(old, dict) else {}
        return put(text, (client.table, NAME), entry | client.defaults | kept)
    # One that has any of the defaults has been set up before, and what it lacks the user has removed.
    for path, value in _differences(old, entry if old.keys() & client.defaults else entry | client.defaults):
        text = put(text, (client.table, NAME, *path), value)
    return text


def registered(client: Client) -> Entry | None:
    """Our entry in its file, if there is one. Raises ValueError or OSError."""
    file = client.file()
    text = file.read_text("utf-8-sig") if file.exists() else ""
    # A file that does not name us is none of our business, whatever state it is in.
    found: Any = (tomllib if file.suffix == ".toml" else jsonc).loads(text) if NAME in text else None
    for key in (client.table, NAME):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


def install(client: Client, entry: Entry) -> bool:
    """Whether the file had to change."""
    file = client.file()
    try:
        old = file.read_bytes().decode() if file.exists() else ""
        bom = BOM if old.startswith(BOM) else ""
        new = bom + with_entry(old.removeprefix(BOM), client, entry)
        if new != old:
            save(file, new, private="url" in entry)
    except UnicodeDecodeError:
        raise _untouched(file, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise _untouched(file, f"of this fault: {error}") from None
    except OSError as error:
        raise _untouched(file, str(error.strerror)) from None
    return new != old


def _untouched(file: Path, why: str) -> BadInput:
    return BadInput(f"{file} was left as it is, because {why}. Mend that, or leave --write out and paste the entry.")


def _differences(old: Entry, new: Entry) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            yield from (((key, *path), inner) for path, inner in _differences(old[key], value))
        elif old.get(key) != value:
            yield (key,), value


def _put_toml(text: str, path: Sequence[str], value: Any) -> str:
    """Each attempt is read back: among dotted keys, tomlkit can put a table where it swallows the keys below it."""
    appended = text + ("\n" if text else "") + tomlkit.dumps(_put({}, path, value, dict))
    edited = tomlkit.dumps(_put(tomlkit.parse(text), path, value, partial(tomlkit.table, is_super_table=True)))
    for new in (appended, edited):
        if text.count("\r\n") == text.count("\n") > 0:
            new = new.replace("\r\n", "\n").replace("\n", "\r\n")
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(new) == _put(tomllib.loads(text), path, value, dict):
                return new
    raise ValueError(f"`{'.'.join(path[:2])}` is laid out in a way that cannot be edited safely")


def _put(document: T, path: Sequence[str], value: Any, new_table: Callable[[], Any]) -> T:
    table: Any = document
    for key in path[:-1]:
        table = table.setdefault(key, new_table())
    table[path[-1]] = value
    return document
