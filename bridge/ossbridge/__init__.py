"""A coding agent for your own model server. `Bridge` is the way in; docs/python.md describes it.

`__init__.pyi` lists the exports. Each is imported when it is first used, so that a command pays only for what it needs.
"""

import re
from importlib import import_module
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_MODULES = {name: module for module, name in re.findall(r"^from (\S+) import (\w+) as", _STUB, re.MULTILINE)}

__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ossbridge' has no attribute {name!r}")
    if name == "events":
        return import_module("ossbridge.events")
    value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
