"""Calls and reasoning that a server left in a reply's text, in each model family's markup."""
