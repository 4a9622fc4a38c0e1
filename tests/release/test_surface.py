"""What programs are written against may grow, but nothing of it may go or change. MCP schemas: tests/mcp_door.

To pin additions: python tests/release/test_surface.py
"""

import dataclasses
import inspect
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
    if dataclasses.is_dataclass(value) or value is ossbridge.Bridge:
        yield from parameters(name, value)
    for member, inner in vars(value).items():
        if not member.startswith(("_", "model_")) and isinstance(inner, (property, classmethod, type(members))):
            yield from members(f"{name}.{member}", getattr(value, member))


def surface():
    yield from flags()
    for name in ossbridge.__all__:
        yield from members(name, getattr(ossbridge, name))
    for event in (*get_args(ossbridge.events.Event), ossbridge.events.Record, ossbridge.events.ToolCall):
        yield from members(f"events.{event.__name__}", event)


def test_everything_that_was_released_is_still_there():
    assert set(PINNED.read_text().splitlines()) - set(surface()) == set()


def test_everything_that_is_there_is_pinned():
    assert set(surface()) - set(PINNED.read_text().splitlines()) == set()


def test_the_package_runs_as_the_command():
    assert ossbridge.__version__ in subprocess.check_output([sys.executable, "-m", "ossbridge", "--version"], text=True)


def test_every_command_and_flag_has_help():
    for path, command in commands():
        assert command.help, path
        assert [p.name for p in command.params if isinstance(p, click.Option) and not (p.help or p.hidden)] == [], path


if __name__ == "__main__":
    lines = {*surface(), *(PINNED.read_text().splitlines() if PINNED.exists() else ())}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
