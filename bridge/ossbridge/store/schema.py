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
        # `before` and `after` are the change tracker's descriptions of a file's state.
        """CREATE TABLE changes (
            session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, task INTEGER NOT NULL,
            path BLOB NOT NULL, before TEXT, after TEXT, flags INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (session_id, task, path))""",
        """CREATE TABLE issues (
            id INTEGER PRIMARY KEY AUTOINCREMENT, cwd BLOB NOT NULL, text TEXT NOT NULL, "check" TEXT,
            status TEXT NOT NULL DEFAULT 'open', created REAL NOT NULL, session_id TEXT, receipt TEXT)""",
    ),
)

FORMAT_VERSION = len(MIGRATIONS)
