"""The store's format. A released migration is never edited: a change is one more entry."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, cwd BLOB NOT NULL, title TEXT NOT NULL DEFAULT '',
            created REAL NOT NULL, preferences TEXT NOT NULL DEFAULT '{}',
            activity TEXT NOT NULL DEFAULT '', cancel INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE events (
            session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, seq INTEGER NOT NULL,
            time REAL NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (session_id, seq))""",
        """CREATE TABLE issues (
            id INTEGER PRIMARY KEY AUTOINCREMENT, cwd BLOB NOT NULL, text TEXT NOT NULL, "check" TEXT,
            status TEXT NOT NULL DEFAULT 'open', created REAL NOT NULL, session_id TEXT, receipt TEXT)""",
    ),
)

FORMAT_VERSION = len(MIGRATIONS)

VAULT_FORMAT_VERSION = 1
"""The change tracker has a file of its own: it writes much, from threads, and the log must not wait for that."""

_OF_TASK = "task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE"
VAULT = (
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
