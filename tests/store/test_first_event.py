import pytest

from ossbridge.errors import StoreError
from ossbridge.events import TaskStarted
from ossbridge.store.database import Database
from ossbridge.store.sessions import Sessions


async def test_a_session_whose_first_event_was_not_stored_is_not_listed(tmp_path):
    sessions = Sessions(database := Database(tmp_path))
    session = sessions.create(tmp_path)
    database.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
    with pytest.raises(StoreError):
        async with database.writing():
            sessions.append(session.id, 0, TaskStarted("Fix it", "gpt-oss", "auto"))
    assert list(sessions.recent()) == []
    database.close()
