"""`covers`: judges new tests by the small faults in the sources that they catch."""
