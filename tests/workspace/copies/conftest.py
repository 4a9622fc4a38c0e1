import sys

import pytest

from ossbridge import Bridge, Settings
from support.outside import needs_sandbox

MECHANISMS = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]


@pytest.fixture(params=MECHANISMS)
def mechanism(request):
    return needs_sandbox(request.param)


@pytest.fixture
async def confined(model, mechanism):
    """A Bridge under each sandbox in turn."""
    async with Bridge(Settings.load(sandbox=mechanism)) as bridge:
        yield bridge


@pytest.fixture(autouse=True)
def no_copy_is_left(home):
    yield
    assert [path.name for path in home.glob("cache/copies/*") if path.is_dir()] == []
