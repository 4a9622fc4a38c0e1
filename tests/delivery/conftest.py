import pytest

from support.scripted import say, shell


@pytest.fixture
def task(bridge, model, project):
    """`task(*steps)` runs one in a private copy. A step that is a string is a command."""

    async def run(*steps, **options):
        model.play(*(shell(step) if isinstance(step, str) else step for step in steps))
        model.otherwise = say("Done.")
        return await bridge.run("Work", **{"cwd": project} | options)

    return run
