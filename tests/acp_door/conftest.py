import os
from contextlib import ExitStack, suppress

import pytest

from support.editor import Refused, StdioEditor
from support.scripted import ScriptedServer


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
def alone(model, start, project):
    """A client that announces no capability, with a session open in an agent and a store of its own."""
    editor = start()
    editor.new_with_models(project)
    return editor


@pytest.fixture(scope="session")
def long_lived(tmp_path_factory):
    """Starting an agent takes longer than most tests, so those that need only a session share one."""
    folder = tmp_path_factory.mktemp("agent")
    with ScriptedServer() as relay:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OSSBRIDGE_HOME": str(folder / "home")}
        editor = StdioEditor(folder / "stderr", env=env | {"GPT_OSS_SERVER_URL": relay.url})
        yield editor, relay
        assert editor.close() == 0


@pytest.fixture
def join(long_lived, model, project):
    """Opens a session in the shared agent, on this test's model, with the given client capabilities."""
    editor, relay = long_lived
    relay.answer, handlers = model.answer, dict(editor.handlers)

    def join(capabilities=None):
        editor.initialize(capabilities)
        editor.messages.clear()
        editor.new_with_models(project)
        return editor

    yield join
    for session in {params["sessionId"] for params in editor.calls("session/update")} | {editor.session}:
        with suppress(Refused):
            editor.request("session/close", sessionId=session)
    editor.handlers = handlers


@pytest.fixture
def editor(join):
    return join()
