"""A command imports only what it uses."""

import ast
import subprocess
import sys
from pathlib import Path

import click
import pytest

import ossbridge
from ossbridge_cli.main import main


def imported(*arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from ossbridge_cli.main import main; main()"
    )
    return set(subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True).stderr.split())


def test_help_imports_no_command():
    modules = imported("--help")
    assert "click" in modules
    assert [name for name in modules if name.startswith(("ossbridge.", "ossbridge_cli.commands.", "pydantic"))] == []


def test_help_and_completion_list_the_commands_as_they_describe_themselves():
    context = click.Context(main, **main.context_settings)
    ours, real = click.HelpFormatter(), click.HelpFormatter()
    main.format_commands(context, ours)
    click.Group.format_commands(main, context, real)
    assert ours.getvalue() == real.getvalue() != ""
    for typed in ("", "s", "-"):
        ours, real = main.shell_complete(context, typed), click.Group.shell_complete(main, context, typed)
        assert [(item.value, item.help) for item in ours] == [(item.value, item.help) for item in real] != []


def test_every_export_is_there_and_no_other_name():
    stub = ast.parse(Path(ossbridge.__file__).with_suffix(".pyi").read_text())
    assert [alias.name for line in stub.body for alias in line.names] == ossbridge.__all__
    assert [name for name in ossbridge.__all__ if not (hasattr(ossbridge, name) and name in dir(ossbridge))] == []
    with pytest.raises(ImportError):
        from ossbridge import Brdige  # noqa: F401
