"""Confines a command: a `SandboxPlan` says what it may touch, and a mechanism of the OS holds it to that."""
