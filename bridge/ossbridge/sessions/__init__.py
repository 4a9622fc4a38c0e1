"""What is done to a session between its tasks, and who may do it."""
