"""Private copies: a task works in one, and its changes reach the user's files only by a merge.

A `Copy` is a cache that lasts for one task. What the task did there is kept as the session's `Unapplied` work.
"""
