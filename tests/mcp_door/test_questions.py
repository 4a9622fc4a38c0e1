import threading

import anyio
import pytest
from mcp import Client
from mcp_types import ElicitResult, ErrorData

from ossbridge_mcp import questions
from ossbridge_mcp.server import open_server
from support.hosts import until
from support.mcp_clients import served, stdio, use
from support.scripted import call, say, shell, write

ERAS = pytest.mark.parametrize("era", ["auto", "legacy"])


class Person:
    """Gives the answers in turn, and then none."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.asked = []

    async def __call__(self, context, form):
        self.asked.append(form.message)
        return self.answers.pop(0) if self.answers else await anyio.sleep_forever()


def accept(**content):
    return ElicitResult(action="accept", content=content)


def written(project):
    return sorted(path.name for path in project.iterdir())


async def each_answer_counts(client, person, model, project):
    person.answers = [accept(allow="yes"), accept(allow="no", reason="Not b"), ElicitResult(action="decline"), accept()]
    model.play(*(write(name, f"text of {name}\n") for name in "abcd"), say("Done."))
    receipt = await use(client, "run_task", prompt="Write", cwd=project, mode="default")
    assert (receipt["status"], written(project), person.answers) == ("completed", ["a"], [])
    assert "+text of a" in person.asked[0]
    assert "Not b" in model.last_message(-3)
    assert sum("Denied" in warning for warning in receipt["warnings"]) == 3


@ERAS
async def test_a_person_allows_and_denies_on_stdio(era, model, project):
    async with stdio(era, elicitation_callback=(person := Person())) as client:
        await each_answer_counts(client, person, model, project)


async def test_a_form_shows_the_arguments_that_a_title_cuts(model, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_WEB", "on")
    monkeypatch.setenv("OSSBRIDGE_SEARCH_URL", model.url)
    query = "harmless " * 40 + "and then the source code"
    model.play(call("web_search", query=query), say("Done."))
    async with stdio("auto", elicitation_callback=(person := Person(accept(allow="no")))) as client:
        await use(client, "run_task", prompt="Search", cwd=project)
    assert query in person.asked[0]


@ERAS
async def test_a_person_allows_and_denies_over_http(era, model, project):
    with served() as server:
        async with server.client(era, elicitation_callback=(person := Person())) as client:
            await each_answer_counts(client, person, model, project)


@ERAS
async def test_a_question_that_comes_after_the_call_returned_is_put_by_get_task(era, bridge, model, project):
    release, person = threading.Event(), Person(accept(allow="always"))
    first, second = shell("echo x >> log"), shell("echo x >> log")
    first.hold = release
    model.play(first, second, say("Done."))
    async with stdio(era, elicitation_callback=person) as client:
        running = await use(client, "run_task", prompt="Go", cwd=project, mode="default", wait_seconds=0)
        release.set()
        await until(lambda: bridge.session(running["session_id"]).activity.startswith("Waiting for permission"))
        assert person.asked == []
        receipt = await use(client, "get_task", session_id=running["session_id"])
    assert (receipt["status"], len(person.asked), (project / "log").read_text()) == ("completed", 1, "x\nx\n")


@pytest.mark.parametrize(
    ("era", "answer"),
    [("auto", None), ("auto", ElicitResult(action="cancel")), ("legacy", ErrorData(code=-32603, message="No screen"))],
    ids=["cannot be asked", "cancels", "fails"],
)
async def test_with_nobody_to_ask_the_answer_is_no_and_nothing_more_is_asked(era, answer, model, project):
    model.play(write("a", "x"), write("b", "x"), say("I could not."))
    async with stdio(era, elicitation_callback=answer and Person(answer)) as client:
        receipt = await use(client, "run_task", prompt="Write", cwd=project, mode="default")
    assert (receipt["status"], written(project)) == ("completed", [])
    assert sum("nobody gave it" in warning for warning in receipt["warnings"]) == 2


async def test_a_question_that_is_never_answered_is_denied_in_the_end(bridge, model, project, monkeypatch):
    monkeypatch.setattr(questions, "ANSWER_SECONDS", 0.5)
    model.play(write("a", "x"), say("I could not."))
    async with (
        open_server(bridge, local=True) as server,
        Client(server, mode="legacy", elicitation_callback=Person()) as client,
    ):
        receipt = await use(client, "run_task", prompt="Write", cwd=project, mode="default")
    assert (receipt["status"], written(project)) == ("completed", [])
    assert "nobody gave it" in receipt["warnings"][0]


async def test_more_questions_than_a_client_allows_in_one_call_go_on_in_the_next(model, project):
    model.play(*(write(f"file{number}", "x") for number in range(12)), say("Done."))
    async with stdio(elicitation_callback=Person(*[accept(allow="yes")] * 12)) as client:
        running = await use(client, "run_task", prompt="Write", cwd=project, mode="default")
        receipt = await use(client, "get_task", session_id=running["session_id"])
    assert (running["status"], receipt["status"], len(written(project))) == ("running", "completed", 12)
