import pytest

from ossbridge.receipts.warnings.citations import NONE_CITED, citation_doubts
from ossbridge.workspace.files.paths import Roots
from support.scripted import say, write
from support.workspaces import fill

NAMES = ("src/app.py", "my-lib/a_b.py", "docs/user guide.md", "Makefile", "bin/tool", "app/(shop)/[id].tsx")
FORMS = [
    "See src/app.py:{n}.",
    "(`./src/app.py:1-{n}`)",
    "**src/app.py**:{n}",
    "src/app.py:{n}:80",
    "src/app.py:1,{n}",
    "src/app.py:1\u2013{n}",
    "app.py:{n}",
    "{root}/src/app.py:{n}",
    "It returns early【src/app.py†L1-L{n}】.",
    "【F:src/app.py†L{n}】",
    "my\u2011lib/a\\_b.py:1\u2011{n}",
    "[the loop](src/app.py#L{n})",
    "`src/app.py` (lines\u202f1\u2011{n})",
    "src/app.py, line {n}",
    "In docs/user guide.md:{n}",
    "Makefile:{n}",
    "bin/tool:{n}",
    "app/(shop)/[id].tsx:{n}",
]


@pytest.fixture(autouse=True)
def files(project):
    fill(project, dict.fromkeys(NAMES, "1\n2\n3"))


@pytest.mark.parametrize("form", FORMS)
def test_a_citation_is_checked_however_it_is_written(project, form):
    assert citation_doubts(Roots(project, project), form.format(n=3, root=project)) == []
    (warning,) = citation_doubts(Roots(project, project), form.format(n=4, root=project))
    assert warning.endswith("4 (the file ends at line 3).")


def test_a_missing_file_and_line_zero_are_named(project):
    assert citation_doubts(Roots(project, project), "lib/app.py:1, src/app.py:0 and src/app.py:2") == [
        "These citations do not exist: lib/app.py:1 (no such file), src/app.py:0 (the file ends at line 3)."
    ]


def test_what_only_looks_like_a_citation_is_none(project):
    answer = "At 12:30, localhost:8000, 127.0.0.1:80, db.example.com:5432, https://x.dev/a.py:9, python:3.11, x[a:2]"
    assert citation_doubts(Roots(project, project), answer) == [NONE_CITED]


def test_nothing_outside_the_workspace_is_read(project):
    fill(project.parent, {"secret.txt": "one\n"})
    (project / "link.txt").symlink_to(project.parent / "secret.txt")
    assert citation_doubts(Roots(project, project), "../secret.txt:5 link.txt:5") == [
        "These citations lead outside the workspace and were not checked: ../secret.txt:5, link.txt:5."
    ]


async def test_a_questions_receipt_warns_of_an_invented_citation(bridge, model, project):
    model.play(say("It is in src/gone.py:7."))
    receipt = await bridge.run("Where?", cwd=project, question=True)
    assert receipt.warnings == ("These citations do not exist: src/gone.py:7 (no such file).",)


async def test_in_a_private_copy_an_absolute_citation_is_checked_against_the_unapplied_work(bridge, model, project):
    model.play(write("new.py", "1\n2\n"), say("Done."), say(f"See {project}/new.py:2 and {project}/new.py:3."))
    session = (await bridge.run("Write", cwd=project, apply="manual")).session_id
    receipt = await bridge.run("Where?", session_id=session, question=True)
    assert receipt.warnings == (f"These citations do not exist: {project}/new.py:3 (the file ends at line 2).",)


async def test_in_a_private_copy_a_citation_into_an_ignored_folder_is_checked(bridge, model, project):
    fill(project, {f"node_modules/{number}.js": "1\n2\n" for number in range(400)})
    model.play(write("new.py", "1\n"), say("Done."), say("See node_modules/0.js:2 and node_modules/1.js:3."))
    session = (await bridge.run("Write", cwd=project, apply="manual")).session_id
    receipt = await bridge.run("Where?", session_id=session, question=True)
    assert receipt.warnings == ("These citations do not exist: node_modules/1.js:3 (the file ends at line 2).",)
