"""One task: its request, its life, its work and its check; starting it, and following it."""
