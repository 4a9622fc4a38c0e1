"""Reads test files into one form, whatever their language, so that two versions can be compared."""
