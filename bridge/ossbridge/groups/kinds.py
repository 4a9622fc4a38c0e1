"""The kinds of group. A new kind is a file beside this one, and a line here."""

from ossbridge.groups.batch import Batch
from ossbridge.groups.failures import EachFailure
from ossbridge.groups.kind import GroupKind
from ossbridge.groups.subtasks import Subtasks
from ossbridge.groups.tries import Tries

KINDS: dict[str, type[GroupKind]] = {
    "subtasks": Subtasks,
    "each_failure": EachFailure,
    "each": Batch,
    "each_file": Batch,
    "best_of": Tries,
}
"""By the option that asks for each. `best_of` comes last, since beside another it is passed on to the items."""
