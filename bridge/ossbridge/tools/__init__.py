"""What the model can do, and what it may do."""
