"""How much is run. `FAULTS=long` is the run that README.md reports; `FAULTS_SEED` gives other faults."""

import os
import random

LONG = os.environ.get("FAULTS") == "long"


def seeded(*names):
    return random.Random(repr((os.environ.get("FAULTS_SEED", "0"), *names)))
