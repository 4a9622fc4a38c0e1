"""`ossbridge eval`: what a model can do on a project's own history, or on a built-in suite."""
