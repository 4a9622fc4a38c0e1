"""What outlives a process: one SQLite file and some locks."""
