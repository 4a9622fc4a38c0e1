"""What a caller would want to know before it trusts a task's result."""
