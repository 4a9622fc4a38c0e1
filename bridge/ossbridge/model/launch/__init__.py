"""`--launch`: one llama-server that all our processes share, and that stops after the last of them has left.

A detached supervisor fetches what is missing and owns the server. Every user holds a shared lock, which the
operating system drops however the user ends; the supervisor stops once it can take that lock for itself.
"""
