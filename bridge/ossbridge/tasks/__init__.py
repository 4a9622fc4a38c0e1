"""One prompt, from the queue to its receipt."""
