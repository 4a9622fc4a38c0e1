"""The ways through the sandbox's network that the operator has named, and the way in to a preview."""
