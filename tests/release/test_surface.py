"""What the manual showed at the last release must still be there. MCP schemas are pinned in tests/mcp_door.

A break needs its upgrade step in CHANGELOG.md. At a release, pin anew: python tests/release/test_surface.py
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import click

import ossbridge
from ossbridge_cli.main import main

PINNED = Path(__file__).with_name("surface.txt")


def commands(group=main, path="ossbridge"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")


def flags():
    for path, command in commands():
        yield path
        for parameter in command.params:
            for name in parameter.opts:
                yield f"{path} {name}"
                yield from (f"{path} {name}={choice}" for choice in getattr(parameter.type, "choices", ()))


def parameters(name, function):
    """A line for each parameter, and one for those that a caller must give, so that a new one of them shows."""
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in found if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    yield f"{'async ' if inspect.iscoroutinefunction(function) else ''}{name}({', '.join(required)})"
    for position, parameter in enumerate(found):
        place = position if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
        yield f"{name} {place} {parameter.name}"


def members(name, value):
    yield name
    yield from (f"{name} = {choice}" for choice in get_args(value) if isinstance(choice, str))
    if inspect.isfunction(value):
        yield from parameters(name, value)
    if not inspect.isclass(value):
        return
    yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:] if issubclass(base, ossbridge.BridgeError))
    yield from (f"{name}.{field}" for field in inspect.get_annotations(value) if not field.startswith("_"))
    for member, inner in inspect.getmembers_static(value):
        if not member.startswith(("_", "model_")) and isinstance(inner, (property, classmethod, type(members))):
            yield from members(f"{name}.{member}", getattr(value, member))


def surface():
    yield from flags()
    for name in ossbridge.__all__:
        yield from members(name, getattr(ossbridge, name))


def test_everything_that_was_released_is_still_there():
    assert set(PINNED.read_text().splitlines()) - set(surface()) == set()


def test_the_package_runs_as_the_command():
    assert ossbridge.__version__ in subprocess.check_output([sys.executable, "-m", "ossbridge", "--version"], text=True)


def test_every_command_and_flag_has_help():
    for path, command in commands():
        assert command.help, path
        assert [p.name for p in command.params if isinstance(p, click.Option) and not (p.help or p.hidden)] == [], path


if __name__ == "__main__":
    root = Path(__file__).parents[2]
    manual = "".join(page.read_text() for page in (root / "README.md", *root.glob("docs/*.md")))
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", manual, re.DOTALL))
    shown = {*re.findall(r"(?<![/\w])\w+", code), "async", "keyword", "is", "a", "session_id", *"0123456789"}
    lines = {line for line in surface() if shown.issuperset(re.findall(r"\w+", line))}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
