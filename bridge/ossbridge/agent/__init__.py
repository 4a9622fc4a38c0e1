"""The local agent: a loop over a model and its tools."""
