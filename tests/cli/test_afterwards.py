"""What the commands say of tries, and of work that was applied or undone after its task."""

import pytest

from support.scripted import call, say, write


def writes_its_item(body):
    """The item `idle` changes nothing, and so is not completed."""
    item = body["messages"][1]["content"].split()[-1]
    return write(item, "x\n") if len(body["messages"]) == 2 and item != "idle" else say("Done.")


@pytest.mark.parametrize(
    ("flags", "steps"),
    [([], []), (["-v"], ["Copying the workspace", "Check: test -f b", "Write b", "Check: test -f b"])],
)
def test_a_log_gets_a_line_for_each_try_and_its_steps_only_if_verbose(flags, steps, here, model, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")
    model.play(write("a", "x"), say("Done."), write("b", "x"), say("Done."))
    lines = here("run", "Go", "--check", "test -f b", "--best-of", "2", *flags).stderr.splitlines()
    assert lines[0] == "Try 1 has started"
    assert [line for line in lines if "Try 2" in line] == ["Try 2 has started", *(f"Try 2: {step}" for step in steps)]
    assert "• Write b" in lines


async def test_a_batch_is_listed_as_undone_once_every_item_that_changed_files_is(cli, bridge, model, project):
    def listed():
        return cli("sessions").stdout.splitlines()[1].split()[1]

    model.otherwise = writes_its_item
    batch = await bridge.run("Write {item}", cwd=project, each=["a.txt", "b.txt", "idle"])
    await bridge.undo(batch.session_id, ["a.txt"])
    assert listed() == "partial"
    await bridge.undo(batch.session_id)
    assert (listed(), bridge.session(batch.session_id).undone) == ("undone", True)
    assert [(one["status"], one["undone"]) for one in cli.json("sessions")] == [("partial", True)]
    await bridge.run("Again: {item}", session_id=batch.session_id)
    assert listed() == "completed"


async def test_an_undone_batch_is_shown_as_it_stands_and_offers_no_apply(cli, bridge, model, project):
    model.otherwise = writes_its_item
    session = (await bridge.run("Write {item}", cwd=project, each=["a.txt", "b.txt"])).session_id
    await bridge.undo(session)
    story = cli("show", session).stdout
    assert ("applied  no\n" in story, "ossbridge apply" in story) == (True, False)
    assert "have since been undone" in story


@pytest.mark.parametrize(("apply", "note"), [("direct", "What the undo replaced"), ("manual", "This was unapplied")])
def test_an_undo_that_went_well_has_a_note_and_no_warning(apply, note, here, model):
    model.play(write("a.txt", "x\n"), say("Done."))
    here("run", "Go", "--apply", apply)
    rows = here("undo").stdout.splitlines()
    assert [row.startswith(f"note     {note}") for row in rows if row.startswith(("note", "warning"))] == [True]
    assert "ossbridge apply" not in here("wait").stdout


def test_the_paths_beside_a_conflict_are_applied_with_success_and_show_tells_of_it(here, model, project):
    def edit_meanwhile(body):
        (project / "a.txt").write_text("mine\n")
        return say("Done.")

    model.play(write("a.txt", "x\n"), write("b.txt", "x\n"), edit_meanwhile, call("report_blocked", reason="No."))
    assert "status   conflict" in here("run", "Go", "--apply", "on_success", status=1).stdout
    here("apply", "a.txt", status=1)
    here("apply", "b.txt")
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["mine\n", "x\n"]
    assert here("show").stdout.endswith("\nApplied: b.txt\n")
