"""Reading, searching and writing files."""
