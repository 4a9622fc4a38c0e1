"""A task's receipt: made from its log, and fitted to a caller's context."""
