"""How a private copy gets the user's files. `workspace/private.py` has what a task does with one."""
