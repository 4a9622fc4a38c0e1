"""Who does the work: the local loop, or another agent."""
