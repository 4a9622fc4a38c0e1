"""Registers ossbridge in the programs that start it or connect to it."""
