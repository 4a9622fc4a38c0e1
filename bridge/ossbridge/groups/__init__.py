"""Work that takes many tasks. A group only starts tasks, each in a session of its own, and reads what they return."""
