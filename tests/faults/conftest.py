from collections import Counter

import pytest


@pytest.fixture(scope="module")
def tally(request):
    """What a module's tests counted, which `-s` shows."""
    counts = Counter()
    yield counts
    print(f"\n{request.path.name}", *(f"{count:9,}  {name}" for name, count in sorted(counts.items())), sep="\n")
