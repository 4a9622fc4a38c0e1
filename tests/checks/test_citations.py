import json

import pytest

from ossbridge import Citation
from ossbridge.checks.answers.citations import NONE_CITED, cited
from ossbridge.events import Record, ToolFinished
from ossbridge.workspace.files.paths import Roots
from support.scripted import call, say, shell, write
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
    "src/app.py at line {n}",
    "On line {n} of `src/app.py`.",
    "Makefile:{n}",
    "bin/tool:{n}",
    "app/(shop)/[id].tsx:{n}",
]
TABLE = (
    "class Table:\n    def insert(self, row: dict) -> int:\n        self._rows.append(row)\n"
    "        return len(self._rows)\n" + "\n" * 20 + "    def clear(self):\n        self._rows = []\n"
)
READ = call("open_file", path="table.py")
INVENTED = "Yes: `with self._lock:` at table.py:3."


@pytest.fixture(autouse=True)
def files(project):
    fill(project, dict.fromkeys(NAMES, "1\n2\n3") | {"table.py": TABLE})


@pytest.fixture
def unoffered(project):
    """An ignored file is not among the code that comes with the first request."""
    fill(project, {".gitignore": "table.py\n"})


def doubts(project, answer):
    """For a model that has seen every file."""
    log = [Record(0, 0, ToolFinished("", f"{NAMES} 1 2 3 table.py {TABLE}"))]
    return [objection.warning for objection in cited(Roots(project, project), answer, log)[1]]


@pytest.mark.parametrize("form", FORMS)
def test_a_citation_is_checked_however_it_is_written(project, form):
    assert doubts(project, form.format(n=3, root=project)) == []
    (warning,) = doubts(project, form.format(n=4, root=project))
    assert warning.endswith("4 (the file ends at line 3).")


def test_a_missing_file_and_line_zero_are_named(project):
    assert doubts(project, "lib/app.py:1, src/app.py:0 and src/app.py:2") == [
        "These citations are wrong: lib/app.py:1 (no such file), src/app.py:0 (the file ends at line 3)."
    ]


def test_what_only_looks_like_a_citation_is_none(project):
    answer = "At 12:30, localhost:8000, 127.0.0.1:80, db.example.com:5432, https://x.dev/a.py:9, python:3.11, x[a:2]"
    assert doubts(project, answer) == [NONE_CITED]


def test_nothing_outside_the_workspace_is_read(project):
    fill(project.parent, {"secret.txt": "one\n"})
    (project / "link.txt").symlink_to(project.parent / "secret.txt")
    assert doubts(project, "../secret.txt:5 link.txt:5") == [
        "These citations lead outside the workspace and were not checked: ../secret.txt:5, link.txt:5."
    ]


@pytest.mark.parametrize(
    "form",
    [
        "It does `{}` at table.py:3.",
        "It does `{}` on line 3 of table.py.",
        "It does `{}` (`table.py:3`).",
        "It does `{}` in **table.py:2-4**.",
        "`{}`【table.py†L3】",
        "- `table.py:3`: `{}`",
        "table.py:3 has `{}`",
        "See table.py:3:\n\n```python\n{}\n```",
    ],
)
def test_a_quotation_must_be_there(project, form):
    assert doubts(project, form.format("self._rows.append(row)")) == []
    for invented in ("with self._lock:", "self._lock"):
        assert doubts(project, form.format(invented)) == [
            f"These citations are wrong: table.py:{'2-4' if '2-4' in form else 3} (`{invented}` is not there)."
        ]


def test_a_quotation_from_elsewhere_in_the_file_is_not_there(project):
    assert "is not there" in doubts(project, "`def clear(self):` at table.py:2")[0]


@pytest.mark.parametrize(
    "answer",
    [
        "`def insert(self, row)` at table.py:2",
        "`def insert(...) -> int` at table.py:3",
        "`Table.clear()` (table.py:26)",
        "`insert({'a': 1})` (table.py:2) returns 1.",
        "There is no `with self._lock:` in table.py:2-4.",
        "You could add `with self._lock:` at table.py:3.",
        "Run `pytest -q` to see what happens at table.py:3.",
        "`table.py:2`, `table.py:3` and `src/app.py:1` (`table.py:4`)",
        "table.py:2\n```\n2: def insert(self, row: dict) -> int:\n3:     self._rows.append(row)  # unguarded\n```",
    ],
)
def test_what_is_shortened_named_denied_or_proposed_is_no_false_quotation(project, answer):
    assert doubts(project, answer) == []


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfname = 'caf\xc3\xa9'\r\n", "name = 'café'\n".encode("utf-16")])
async def test_the_receipt_has_the_real_line_however_the_file_was_saved(bridge, model, project, content):
    fill(project, {"lib/name.py": content})
    model.play(call("open_file", path="lib/name.py"), say("`name = 'café'` at name.py:1."))
    receipt = await bridge.run("Where?", cwd=project, question=True)
    assert (receipt.status, receipt.warnings) == ("completed", ())
    assert receipt.to_dict()["citations"] == [{"path": "lib/name.py", "line": 1, "text": "name = 'café'"}]
    assert "lib/name.py:1: name = 'café'" in receipt.to_text()


async def test_an_invented_quotation_is_asked_about_once_and_then_needs_review(bridge, model, project):
    model.otherwise = say(INVENTED)
    receipt = await bridge.run("Is it thread-safe?", cwd=project, question=True)
    assert (receipt.status, len(model.requests)) == ("needs_review", 2)
    assert receipt.warnings == ("These citations are wrong: table.py:3 (`with self._lock:` is not there).",)
    assert receipt.citations == (Citation("table.py", 3, "self._rows.append(row)"),)


async def test_an_answer_that_is_put_right_completes(bridge, model, project):
    model.play(say(INVENTED), READ, say("No: `self._rows.append(row)` at table.py:3 takes no lock."))
    receipt = await bridge.run("Is it thread-safe?", cwd=project, question=True)
    assert (receipt.status, receipt.warnings) == ("completed", ())
    assert "is not there" in model.last_message(1)


@pytest.mark.parametrize("looked", [[], [shell("ls")], [shell("tail -2 table.py")]], ids=["not", "listed", "elsewhere"])
async def test_a_line_that_was_never_shown_is_asked_about(bridge, model, project, unoffered, looked):
    model.play(*looked)
    model.otherwise = say("See table.py:3.")
    receipt = await bridge.run("Where?", cwd=project, question=True)
    assert (receipt.status, receipt.warnings) == (
        "needs_review",
        ("These citations are wrong: table.py:3 (never read).",),
    )


@pytest.mark.parametrize(
    ("looked", "options"), [([READ], {}), ([shell("grep -rn append .")], {}), ([], {"files": ["table.py"]})]
)
async def test_a_line_may_have_been_shown_in_any_way_and_in_an_earlier_task(
    bridge, model, project, unoffered, looked, options
):
    model.play(*looked)
    model.otherwise = say("See table.py:3.")
    first = await bridge.run("Where?", cwd=project, question=True, **options)
    again = await bridge.run("Sure?", session_id=first.session_id, question=True)
    assert [(one.status, one.warnings) for one in (first, again)] == [("completed", ())] * 2


async def test_code_that_came_with_the_first_request_was_shown(bridge, model, project):
    model.play(say("`self._rows.append(row)` at table.py:3."))
    receipt = await bridge.run("What does `insert` in table.py do?", cwd=project, question=True)
    assert (receipt.status, receipt.warnings) == ("completed", ())


async def test_citations_inside_data_are_given_and_checked(bridge, model, project):
    right = {"why": "See table.py:4.", "hits": [{"file": "table.py", "line": 3}], "size": {"path": "a.py", "lines": 9}}
    wrong = {"hits": [{"file": "table.py", "line": 3, "quote": "with self._lock:"}]}
    model.play(READ, say(json.dumps(wrong)), say(json.dumps(right)))
    receipt = await bridge.run("Where?", cwd=project, question=True, schema={"type": "object"})
    assert (receipt.status, receipt.data, [one.line for one in receipt.citations]) == ("completed", right, [4, 3])
    assert "`with self._lock:` is not there" in model.last_message(2)


async def test_data_need_not_cite_anything(bridge, model, project):
    model.play(say("true"))
    assert (await bridge.run("Is it?", cwd=project, question=True, schema={"type": "boolean"})).warnings == ()


async def test_in_a_private_copy_an_absolute_citation_is_checked_against_the_unapplied_work(bridge, model, project):
    model.play(write("new.py", "1\n2\n"), say("Done."))
    model.otherwise = say(f"See {project}/new.py:2 and {project}/new.py:3.")
    session = (await bridge.run("Write", cwd=project, apply="manual")).session_id
    receipt = await bridge.run("Where?", session_id=session, question=True)
    assert receipt.warnings == (f"These citations are wrong: {project}/new.py:3 (the file ends at line 2).",)


async def test_in_a_private_copy_a_citation_into_an_ignored_folder_is_checked(bridge, model, project):
    fill(project, {f"node_modules/{number}.js": "1\n2\n" for number in range(400)})
    model.play(write("new.py", "1\n"), say("Done."), call("open_file", path="node_modules/0.js"))
    model.otherwise = say("See node_modules/0.js:2 and node_modules/1.js:3.")
    session = (await bridge.run("Write", cwd=project, apply="manual")).session_id
    receipt = await bridge.run("Where?", session_id=session, question=True)
    assert receipt.warnings == ("These citations are wrong: node_modules/1.js:3 (the file ends at line 2).",)


async def test_a_cited_secret_is_masked(bridge, model, project):
    fill(project, {".env": "API_KEY=abc123def456ghi789\n"})
    model.play(call("open_file", path=".env"), say("See ./.env:1."))
    receipt = await bridge.run("Where?", cwd=project, question=True)
    assert (receipt.status, receipt.citations[0].text) == ("completed", "API_KEY=[secret hidden by ossbridge]")
