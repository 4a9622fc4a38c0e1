"""Running programs, in the sandbox or outside it."""
