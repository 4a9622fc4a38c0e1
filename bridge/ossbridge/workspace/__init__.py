"""The files and processes that a task works on."""
