"""Tells a test file by its path."""

import re

_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|__tests__|spec|testdata|__snapshots__|e2e)/(?!.*\.(?:md|rst)$)")
_TEST_NAME = re.compile(
    r"(?:^|/)(?:test_[^/]*\.(?:py|sh|rb|c|cc|cpp|lua)|tests?\.(?:py|[cm]?[jt]s|rs)|conftest\.py)$"
    r"|[._-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rb|rs|exs|dart|c|cc|cpp|sh|lua)$"
    r"|[a-z]Tests?\.(?:java|kt|cs|swift|php|scala)$|\.bats$"
)


def is_test_file(path: str) -> bool:
    return bool(_TEST_NAME.search(path) or _TEST_FOLDER.search(path))
