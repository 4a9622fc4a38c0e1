"""The yield benchmark: how much real work a real model finishes through ossbridge, and through aider."""
