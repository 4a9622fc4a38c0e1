"""Makes one try's conversation and work those of the task that it was a try for."""

from collections.abc import Sequence
from dataclasses import replace

from anyio import to_thread

from ossbridge.events import CodeShown, Compacted, Reply, RoundUsage, Steer, TaskEnded, TaskStarted, TextDelta
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.exports.facts import total
from ossbridge.store.journal import Journal
from ossbridge.workspace.changes import ChangeSet


async def hand_over(keeper: SessionKeeper, session_id: str, to_session: str, seq: int) -> None:
    """Make a session's unapplied work also that of the task at `seq` in `to_session`, in place of what that had."""
    held = keeper.unapplied(session_id).load()
    await to_thread.run_sync(keeper.unapplied(to_session).put, seq, held.authored if held else ChangeSet())


async def adopt(keeper: SessionKeeper, journal: Journal, chosen: str, tries: Sequence[str]) -> None:
    """Copy the chosen try's log and work into the journal's task, add the others' usage, and delete all `tries`."""
    store = keeper.store
    await hand_over(keeper, chosen, journal.session_id, journal.task[0].seq)
    spent = (record.event for other in tries if other != chosen for record in store.records(other, kinds=[RoundUsage]))
    if (usage := total(spent)).turns:
        await journal.emit(usage)
    moved: list[int] = []
    """For each `seq` of the chosen try, where the same point is in the journal."""
    for record in store.records(chosen):
        moved.append(journal.next_seq)
        match event := record.event:
            case TaskStarted() if record.seq:
                await journal.emit(Steer(event.prompt))
            case TaskStarted() | TaskEnded():
                pass
            case Compacted() if event.kept_from:
                await journal.emit(replace(event, kept_from=moved[event.kept_from]))
            case CodeShown(afresh_from=int(seq)):
                await journal.emit(replace(event, afresh_from=moved[seq]))
            case Reply() if event.text:
                # A host shows a reply's text as it streams, and this one's did so elsewhere.
                await journal.emit(TextDelta(event.text))
                await journal.emit(event)
            case _:
                await journal.emit(event)
    await keeper.delete(*map(store.get, tries))
