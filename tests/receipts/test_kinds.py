import re
from pathlib import Path

from ossbridge.workspace.changes.report import NOTES

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/receipts.md").read_text("utf-8").partition("## Warnings")[2]


def test_every_kind_of_warning_is_on_the_page():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("bridge/ossbridge/**/*.py"))
    kinds = {*re.findall(r'(?:(?:TaskWarning|doubt)\(\s*|\bkind=)"(\w+)"', source), *NOTES}
    assert kinds - set(re.findall(r"`(\w+)`", PAGE)) == set()
