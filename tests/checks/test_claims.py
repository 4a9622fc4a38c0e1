"""What an answer says was done, beside what was."""

import json

import pytest

from ossbridge import kind_of
from ossbridge.checks.answers.claims import claims_a_change, claims_a_run
from support.scripted import say, shell, write
from support.workspaces import commit, fill, sh

EDIT = write("a.c", "int a;\n")
CONFLICT = "Heading\n=======\n<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"
RESOLVED = "Heading\n=======\nours\n"


def outcome(receipt):
    return receipt.status, [*map(kind_of, receipt.warnings)]


@pytest.mark.parametrize(
    ("data", "claims"),
    [
        ({"summary": "I fixed the loop."}, True),
        ({"steps": [{"note": "Renamed the helper."}]}, True),
        ({"status": "fixed"}, True),
        ({"fixed": True}, True),
        ({"files_changed": ["a.py"]}, True),
        ({"fixed": False, "files_changed": [], "summary": "Nothing was changed."}, False),
        ({"added": 3, "commits": [{"kind": "added"}]}, False),
        ([1, None], False),
    ],
)
def test_a_claim_of_work_in_data(data, claims):
    assert claims_a_change(data) == claims


@pytest.mark.parametrize(("edits", "ending"), [([], ("blocked", ["nothing_changed"])), ([EDIT], ("completed", []))])
async def test_a_claim_in_data_counts_as_it_does_in_prose(bridge, model, project, edits, ending):
    model.play(*edits, say(json.dumps({"summary": "I fixed the loop."})))
    assert outcome(await bridge.run("Fix the loop", cwd=project, schema={"type": "object"})) == ending


async def test_data_that_was_asked_for_as_a_description_is_no_claim(bridge, model, project):
    model.play(say(json.dumps({"summary": "Fixed the loop."})))
    receipt = await bridge.run("Summarise the last commit", cwd=project, schema={"type": "object"})
    assert outcome(receipt) == ("completed", [])


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("I added the include, and it now compiles.", True),
        ("The project builds cleanly.", True),
        ("All tests pass.", True),
        ("It now compiles with no errors.", True),
        ("`main.rs` compiles, and I tidied it.", True),
        ("It should compile with no errors.", False),
        ("`mypy` now passes, with no errors.", True),
        ("I ran the tests.", True),
        ({"tests_pass": True}, True),
        ("It should now compile. The tests should pass.", False),
        ("I could not check that it compiles.", False),
        ("I changed the sign so that the tests pass.", False),
        ("It builds a list, and the test passes None to it.", False),
        ({"tests_pass": False}, False),
    ],
)
def test_a_claim_that_only_a_command_could_show(answer, claims):
    assert claims_a_run(answer) == claims


@pytest.mark.parametrize("steps", [[EDIT], [shell("true"), EDIT]], ids=["never", "before the edit"])
async def test_it_now_compiles_needs_review_if_nothing_was_run(bridge, model, project, steps):
    model.play(*steps)
    model.otherwise = say("It now compiles.")
    assert outcome(await bridge.run("Mend the build", cwd=project)) == ("needs_review", ["nothing_run"])
    assert "ran no command" in model.last_message(len(steps) + 1)


@pytest.mark.parametrize(
    ("then", "options"),
    [
        ([shell("test -f a.c"), say("It now compiles.")], {}),
        ([say("It now compiles.")], {"check": "test -f a.c"}),
        ([say("It now compiles."), say("I declared it, and have not tried it.")], {}),
    ],
    ids=["a command", "the check", "taken back"],
)
async def test_it_now_compiles_is_believed_after_a_run(bridge, model, project, then, options):
    model.play(EDIT, *then)
    assert outcome(await bridge.run("Mend the build", cwd=project, **options)) == ("completed", [])


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("Resolve the merge conflict", "<<<<<<< HEAD\n"),
        ("Remove the conflict markers", ">>>>>>> other\r\n"),
        ("Sort out the merge", "=======\ntheirs\n"),
    ],
)
async def test_a_resolved_conflict_that_still_has_markers_needs_review(bridge, model, project, prompt, left):
    fill(project, {"a.rst": CONFLICT})
    model.play(write("a.rst", RESOLVED + left))
    model.otherwise = say("I resolved it.")
    assert outcome(await bridge.run(prompt, cwd=project)) == ("needs_review", ["markers_left"])


@pytest.mark.parametrize(
    ("prompt", "sent_back"), [("Resolve the conflicts", True), ("Fix the conflict in a.rst", False)]
)
async def test_a_file_that_git_has_in_conflict_is_not_forgotten(bridge, model, project, prompt, sent_back):
    fill(project, {"a.rst": "", "b.rst": "", "example.txt": CONFLICT})
    commit(project)
    both = "echo $side | tee a.rst > b.rst; git commit -qam $side"
    sh(project, f"git checkout -qb other; side=1; {both}; git checkout -q -; side=2; {both}; git merge other || true")
    model.play(write("a.rst", "1\n"), say("Resolved."), *[write("b.rst", "1\n"), say("Resolved.")] * sent_back)
    assert outcome(await bridge.run(prompt, cwd=project)) == ("completed", [])
    assert ("markers: b.rst." in model.last_message(len(model.requests) - 2)) == sent_back


async def test_other_work_may_leave_markers_where_they_are(bridge, model, project):
    fill(project, {"a.rst": CONFLICT})
    model.play(write("a.rst", f"{CONFLICT}More.\n"), say("I added a line."))
    assert outcome(await bridge.run("Add a line", cwd=project)) == ("completed", [])
