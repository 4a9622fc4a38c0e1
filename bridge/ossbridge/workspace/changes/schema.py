"""The vault's format. A released migration is never edited: a change is one more entry.

The vault is a file of its own: it is written much, from threads, and the log must not wait for that.
"""

_OF_TASK = "task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE"
_FIRST = (
    """CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, seq INTEGER NOT NULL, used REAL NOT NULL,
        ended INTEGER NOT NULL DEFAULT 0, watching INTEGER NOT NULL DEFAULT 0, scope TEXT, UNIQUE (session_id, seq))""",
    # Every state is a packed `State`, or NULL where there is no file.
    f"CREATE TABLE changes ({_OF_TASK}, path BLOB, before BLOB, after BLOB, PRIMARY KEY (task, path)) WITHOUT ROWID",
    # The paths of an edit under way, as they were before it.
    f"CREATE TABLE pending ({_OF_TASK}, path BLOB, state BLOB, PRIMARY KEY (task, path)) WITHOUT ROWID",
    f"CREATE TABLE notes ({_OF_TASK}, kind TEXT, path BLOB, PRIMARY KEY (task, kind, path)) WITHOUT ROWID",
    # Contents that nothing refers to yet, and that pruning must leave.
    f"CREATE TABLE holds ({_OF_TASK}, digest BLOB, PRIMARY KEY (task, digest)) WITHOUT ROWID",
    # A snapshot belongs to one task at a time, and then waits for the next in that workspace.
    """CREATE TABLE snapshots (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, used REAL NOT NULL,
        task INTEGER REFERENCES tasks ON DELETE SET NULL, session_id TEXT NOT NULL)""",
    """CREATE TABLE files (
        snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE, path BLOB, state BLOB NOT NULL,
        PRIMARY KEY (snapshot, path)) WITHOUT ROWID""",
    "CREATE TABLE contents (digest BLOB PRIMARY KEY, deflated BLOB NOT NULL)",
)

_SECOND = (
    "ALTER TABLE tasks ADD COLUMN root BLOB",
    "ALTER TABLE tasks ADD COLUMN began REAL",
    "UPDATE tasks SET root = (SELECT root FROM snapshots WHERE task = tasks.id)",
    # What was not watched at `origin` and now lies at `place`. `occupant` is the state of what took its name.
    f"""CREATE TABLE moves (
        {_OF_TASK}, origin BLOB, place BLOB NOT NULL, mark BLOB NOT NULL, occupant BLOB,
        PRIMARY KEY (task, origin)) WITHOUT ROWID""",
)

_THIRD = (
    # The contents of a session's unapplied work.
    "CREATE TABLE pins (session_id TEXT, digest BLOB, PRIMARY KEY (session_id, digest)) WITHOUT ROWID",
    # Contents that are too large for a row, each in a file that is named by its digest.
    "CREATE TABLE large (digest BLOB PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID",
    # The record of a private copy now has a key of its own, see `Tracker`.
    "UPDATE tasks SET seq = -1 - seq WHERE CAST(root AS TEXT) GLOB '*/copies/??????-' || session_id || '/files*'",
)

MIGRATIONS = (_FIRST, _SECOND, _THIRD)
