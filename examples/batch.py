"""Gives one job to the model for each file that matches. Only the files whose check passes are changed.

uv run examples/batch.py /path/to/project "src/**/*.py" "Add type annotations to {item}" "mypy --strict {item}"
"""

import argparse
import sys
from pathlib import Path

import anyio

from ossbridge import Bridge, BridgeError


async def main(options: argparse.Namespace) -> bool:
    async with Bridge() as bridge:
        receipt = await bridge.run(
            options.prompt,
            cwd=Path(options.folder).resolve(),
            each_file=options.glob,
            check=options.check,
            files=["{item}"],
            allowed_paths=["{item}"],
            best_of=options.best_of,
        )
    for item in receipt.items:
        print(f"{item.item}: {item.status}, {'applied' if item.applied else 'not applied'}", *item.warnings, sep="\n  ")
    print(receipt.error or f"To take it all back: ossbridge undo {receipt.session_id}")
    return receipt.status == "completed"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("folder", "glob", "prompt", "check"):
        parser.add_argument(name)
    parser.add_argument("--best-of", type=int, default=3, help="tries for each file")
    try:
        sys.exit(0 if anyio.run(main, parser.parse_args()) else 1)
    except BridgeError as error:
        sys.exit(str(error))
