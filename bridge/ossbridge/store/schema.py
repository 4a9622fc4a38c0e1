"""The store's format. A released migration is never edited: a change is one more entry."""

COUNTED = """(type IN ('task_ended', 'checked', 'undone', 'applied')
    OR (type = 'reply' AND instr(body, '"slips":["')) OR (type = 'notice' AND instr(body, '"kind":"slip:')))"""
"""The events that `stats` reads. It is part of a migration, and a query must spell it alike to use the index."""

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
    (
        """CREATE TABLE tasks (
            session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, number INTEGER NOT NULL,
            seq INTEGER NOT NULL, status TEXT, PRIMARY KEY (session_id, number)) WITHOUT ROWID""",
        """INSERT INTO tasks
            SELECT session_id, row_number() OVER (PARTITION BY session_id ORDER BY seq), seq, (
                SELECT CASE WHEN json_valid(body) THEN json_extract(body, '$.receipt.status') END
                FROM events WHERE session_id = start.session_id AND seq > start.seq
                    AND type IN ('task_started', 'task_ended') ORDER BY seq LIMIT 1)
            FROM events AS start WHERE type = 'task_started'""",
        "ALTER TABLE sessions ADD COLUMN parent TEXT",
        "CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL",
        f"CREATE INDEX counted ON events (session_id, seq) WHERE {COUNTED}",
        # `subject` is a task's number, or `compaction`.
        """CREATE TABLE control (
            session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, subject NOT NULL,
            activity TEXT NOT NULL DEFAULT '', cancel INTEGER NOT NULL DEFAULT 0, messages TEXT NOT NULL DEFAULT '[]',
            PRIMARY KEY (session_id, subject)) WITHOUT ROWID""",
        """CREATE TRIGGER task_started AFTER INSERT ON events WHEN new.type = 'task_started' BEGIN
            INSERT INTO tasks SELECT new.session_id, coalesce(max(number), 0) + 1, new.seq, NULL
                FROM tasks WHERE session_id = new.session_id;
            DELETE FROM control WHERE session_id = new.session_id;
        END""",
        """CREATE TRIGGER task_ended AFTER INSERT ON events WHEN new.type = 'task_ended' BEGIN
            UPDATE tasks SET status = json_extract(new.body, '$.receipt.status') WHERE session_id = new.session_id
                AND number = (SELECT max(number) FROM tasks WHERE session_id = new.session_id);
            DELETE FROM control WHERE session_id = new.session_id;
        END""",
    ),
    ("ALTER TABLE sessions DROP COLUMN activity", "ALTER TABLE sessions DROP COLUMN cancel"),
)

FORMAT_VERSION = len(MIGRATIONS)
