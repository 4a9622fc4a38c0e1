"""What the measurements run on: the harnesses, one scripted model server, and a client for each protocol."""
