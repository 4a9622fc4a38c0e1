from contextlib import ExitStack

import pytest

from support.editor import StdioEditor


@pytest.fixture
def start(tmp_path):
    """Starts an agent, and initializes it with the given client capabilities."""
    with ExitStack() as stack:

        def start(capabilities=None):
            editor = StdioEditor(tmp_path / "stderr")
            stack.callback(editor.close)
            editor.hello = editor.initialize(capabilities)
            return editor

        yield start


@pytest.fixture
def editor(model, start, project):
    """A client that announces no capability, with a session open."""
    editor = start()
    editor.new_with_models(project)
    return editor
