"""`python -m ossbridge` is the `ossbridge` command."""

import runpy

if __name__ == "__main__":
    runpy.run_module("ossbridge_cli", run_name="__main__")
