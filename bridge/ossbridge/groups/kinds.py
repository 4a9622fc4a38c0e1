"""The kinds of group. A new kind is a file beside this one, and a line here."""

from ossbridge.groups.batch import Batch
from ossbridge.groups.failures import Failures
from ossbridge.groups.kind import Kind
from ossbridge.groups.subtasks import Subtasks
from ossbridge.groups.tries import Tries

KINDS: dict[str, type[Kind]] = {
    "subtasks": Subtasks,
    "each_failure": Failures,
    "each": Batch,
    "each_file": Batch,
    "best_of": Tries,
}
"""By the option that asks for each. `best_of` comes last, since beside another it is passed on to the items."""
