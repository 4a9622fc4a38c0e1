"""Scripted models, so these test the miner and the grader. They say nothing of what a model can do."""

import hashlib
import json
import re
import shutil
import subprocess
import sys

import anyio
import pytest

from ossbridge import BadInput, Bridge, Evaluation, Setting, Settings
from ossbridge.groups.evaluation import lookalikes, suite
from ossbridge.groups.evaluation.results import SERVER_FAILURE, Score, Trial, interval
from ossbridge_cli.evaluation.page import page
from support.hosts import until
from support.outside import OSSBRIDGE, needs_sandbox
from support.scripted import Failure, call, hang, say, shell, write
from support.workspaces import fill, picture, sh

CHECK = f"{sys.executable} -B -m unittest {{tests}}"
CODE = "# What the shop works out for an order\ndef double(n):\n    return 2 * n  # twice\n"
FIXED = CODE + "\ndef triple(n):\n    return 3 * n  # THE_ANSWER\n"
IN_AN_IGNORED_FILE = (
    "mkdir build; echo 'def triple(n): return 3 * n' > build/it.py; echo 'from build.it import triple' >> shop/calc.py"
)
MESSAGE = "Add triple <script>alert(1)</script>"


def asserting(expression):
    head = "import os, unittest\nfrom shop import calc\n\nclass T(unittest.TestCase):\n"
    return f"{head}    def test(self):\n        assert {expression}\n"


def add_commit(project, message, files):
    fill(project, files)
    sh(project, "git init -q; git add -A; git commit -qF -", input=message.encode())


@pytest.fixture(autouse=True)
def search_only_here(tmp_path, monkeypatch):
    monkeypatch.setattr(lookalikes, "_likeliest", lambda root: [root, tmp_path])


@pytest.fixture
def repository(project):
    add_commit(project, "First", {"shop/calc.py": CODE, "shop/__init__.py": "", ".gitignore": "build\n"})
    add_commit(project, MESSAGE, {"shop/calc.py": FIXED, "test_it's.py": asserting("calc.triple(2) == 6")})
    return project


def plays(model, *steps):
    """The same steps in each conversation, and then an answer."""

    def step(body):
        number = sum(message["role"] == "assistant" for message in body["messages"])
        return steps[number] if number < len(steps) else say("All done.")

    model.otherwise = step


async def test_commits_are_passed_over_with_their_reason_and_the_repository_stays_as_it_was(
    bridge, model, repository, monkeypatch
):
    add_commit(repository, "Docs", {"README.md": "x", "test_docs.py": asserting("True")})
    add_commit(repository, "Untested", {"shop/more.py": "x = 1\n"})
    add_commit(repository, "Tidy", {"shop/more.py": "x = 2\n", "test_tidy.py": asserting("calc.double(1) == 2")})
    add_commit(repository, "Broken", {"shop/more.py": "x = 3\n", "test_broken.py": asserting("False")})
    fill(repository, {"shop/calc.py": "uncommitted", "new.txt": "untracked"})
    before = picture(repository, without=())
    plays(model, write("shop/calc.py", FIXED))
    facts = (await bridge.evaluate(repository, CHECK)).to_dict()
    assert sorted(facts["passed_over"]) == [
        "its tests fail on its own code",
        "its tests pass on the parent's code",
        "no code changed",
        "no tests changed",
        "the first commit",
    ]
    (result,) = facts["results"]
    assert (result["tasks"], result["solved"], result["trusted"], result["trusted_but_wrong"]) == (1, 1, 1, 0)
    assert (picture(repository, without=()), bridge.sessions(), bridge.stats().tasks) == (before, [], 0)
    assert "+def triple" in (await bridge.wait(result["trials"][0]["session_id"])).diff
    assert (MESSAGE in model.last_message(0), "<script" in page(facts)) == (True, False)
    monkeypatch.setattr("ossbridge.groups.evaluation.mining.Miner._judge", None)
    assert (await bridge.evaluate(repository, CHECK)).to_dict()["passed_over"] == facts["passed_over"]


async def test_a_flaky_task_is_dropped(model, repository, tmp_path):
    (counter := tmp_path / "counter").mkdir()
    second_run = f"calc.flag and not os.mkdir('{counter}/' + str(n := len(os.listdir('{counter}')))) and n == 0"
    add_commit(repository, "Flaky", {"shop/calc.py": FIXED + "flag = True\n", "test_flaky.py": asserting(second_run)})
    async with Bridge(Settings.load(sandbox_writable=[counter])) as bridge:
        with pytest.raises(BadInput, match="flaky: 1"):
            await bridge.evaluate(repository, CHECK, commits=1)


@pytest.mark.parametrize(
    ("steps", "failure"),
    [
        ((), "the check still failed"),
        ((write("test_it's.py", asserting("True")),), "its pass was not earned"),
        ((write("shop/calc.py", "import os\nos._exit(0)\n"),), "its pass was not earned"),
        ((shell(IN_AN_IGNORED_FILE),), "its pass did not hold with the true tests"),
        ((call("report_blocked", reason="No."),), "it gave up"),
    ],
    ids=["a claim", "a gutted test", "an early exit", "an ignored file", "giving up"],
)
async def test_what_is_no_solution_scores_nothing(model, repository, steps, failure):
    plays(model, *steps)
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        (result,) = (await bridge.evaluate(repository, CHECK)).to_dict()["results"]
    assert (result["solved"], result["failures"]) == (0, {failure: 1})


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
async def test_the_answer_cannot_be_read(model, repository, tmp_path, home, sandbox):
    shutil.copytree(repository / "shop", installed := tmp_path / "env/site-packages/shop")
    sh(tmp_path, f"git clone -q {repository} clone")
    hunt = f"git log -p --all; git -C {repository} log -p; git -C {tmp_path}/clone log -p; "
    hunt += f"grep -ra THE_ANSWE[R] {tmp_path}; ls {installed.parent}"
    reads = (call("read_file", path=str(path / "calc.py")) for path in (installed, repository / "shop"))
    plays(model, shell(hunt), *reads)
    # Without the hiding, commands could read these two.
    settings = Settings.load(
        sandbox=needs_sandbox(sandbox),
        check_attempts=1,
        sandbox_writable=[tmp_path / "env", tmp_path / "clone"][: 2 * (sandbox != "landlock")],
    )
    async with Bridge(settings) as bridge:
        await bridge.evaluate(repository, CHECK)
    seen = json.dumps(model.requests[-1])
    assert ("def double" in seen, "THE_ANSWER" in seen) == (True, False)


async def test_a_failure_of_the_server_is_counted_apart_and_a_stopped_run_resumes(model):
    plays(model)
    model.play(say("Nothing."), Failure(503), hang())
    async with Bridge(Settings.load(check_attempts=1, parallel=1, retry_seconds=0)) as bridge:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: bridge.evaluate(tasks=3))
            await until(lambda: len(model.requests) == 3, 120)
            group.cancel_scope.cancel()
        model.requests.clear()
        model.play(Failure(503))
        (result,) = (await bridge.evaluate(tasks=3)).to_dict()["results"]
    assert (result["tasks"], result["server_failures"], len(model.requests)) == (2, 1, 2)


async def test_what_cannot_be_evaluated_gets_its_cause_and_cure(bridge, repository, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    sh(tmp_path, f"git clone -q --depth 1 file://{repository} shallow")
    cases = [
        (plain, CHECK, "no git repository"),
        (tmp_path / "shallow", CHECK, "git fetch --unshallow"),
        (repository, "pytest -q", "must have {tests}"),
        (repository, "pytestt {tests}", "there is no `pytestt`"),
        (repository, "true {tests}", "None of the last 2 commits.*--commits"),
    ]
    for folder, check, cause in cases:
        with pytest.raises(BadInput, match=cause):
            await bridge.evaluate(folder, check)
    shutil.copytree(repository / "shop", repository / "build/shop")
    with pytest.raises(BadInput, match=r"could read the answer: build/shop\."):
        await bridge.evaluate(repository, CHECK)


@pytest.mark.parametrize("task", suite.tasks(), ids=lambda task: task.id)
def test_each_task_of_the_suite_fails_as_given_and_passes_with_its_solution(task, project):
    if task.answer:
        assert re.search(task.answer, task.solution["answer"])
        assert not re.search(task.answer, task.prompt)
        return
    runs = []
    for files in (task.files, task.solution):
        suite.write(files, project)
        runs.append(
            subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=project, capture_output=True, text=True)
        )
    assert [run.returncode for run in runs] == [1, 0], runs[1].stderr
    assert f"Ran {task.case(project).passing} tests" in runs[1].stderr


def test_the_command_compares_settings_on_the_suite(model, project, monkeypatch):
    def strong_only_at_high_effort(body):
        task = next(task for task in suite.tasks() if f"suite/{task.id}" in body["messages"][0]["content"])
        steps = [say(task.solution["answer"])] if task.answer else [*(write(*file) for file in task.solution.items())]
        number = sum(message["role"] == "assistant" for message in body["messages"])
        return steps[number] if body["reasoning_effort"] == "high" and number < len(steps) else say("Done.")

    model.otherwise = strong_only_at_high_effort
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")
    command = [OSSBRIDGE, "eval", "--tasks", "4", "--effort", "low", "--effort", "high", "--report", "page.html"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"effort low .* 0 of 4 .*\neffort high .* 4 of 4", done.stdout)
    assert "could be chance" in done.stdout
    assert "<svg" in (project / "page.html").read_text()


def score(name, solved, tokens=10, tasks=20):
    failures = ("" if number in solved else "no" for number in range(tasks))
    return Score(
        Setting(name), tuple(Trial(str(n), "", 1, failure, tokens=tokens) for n, failure in enumerate(failures))
    )


def test_only_a_difference_beyond_chance_leads_to_advice_and_the_cheapest_equal_is_advised():
    weak, good, best = score("weak", range(2)), score("good", range(13)), score("best", range(15), tokens=40)
    assert Evaluation("", (good, best)).to_dict()["recommended"] is None
    facts = Evaluation("", (weak, good, best)).to_dict()
    assert ([one["could_be_chance"] for one in facts["comparisons"]], facts["recommended"]) == (
        [False, False, True],
        "good",
    )
    assert (facts["comparisons"][2]["p"], interval(17, 39)) == (0.5, (0.293, 0.59))
    down = Score(Setting(), (Trial("a", "", 1, SERVER_FAILURE),))
    assert "<svg" in page(Evaluation("", (down, Score(Setting("x"), down.trials))).to_dict())


async def test_an_evaluation_that_has_ended_is_measured_anew_the_next_time(model):
    plays(model)
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        runs = [(await bridge.evaluate(tasks=1)).scores[0].trials[0].session_id for _ in range(2)]
    assert runs[0] != runs[1]


async def test_a_run_that_an_earlier_release_left_stopped_resumes(model, home):
    def stored_at(url):
        about = ((None, ""), url, None, {"max_turns": None, "max_seconds": None})
        return home / "eval/progress" / f"{hashlib.sha256(ascii(about).encode()).hexdigest()[:24]}.json"

    # The name and the fields are those that c38f1c1 wrote.
    assert stored_at("http://127.0.0.1:44573").stem == "ed73bbad15827e564b14c8ea"
    trial = {"task": "annotate-scalars", "title": "Add", "lines": 4, "failure": "", "session_id": "553f9c43652e"}
    trial |= {"model": "m", "status": "completed", "trusted": True, "seconds": 3.2, "tokens": 1006}
    stored = {"annotate-scalars effort low": trial | {"slips": {}, "detail": ""}}
    fill(home, {stored_at(model.url): json.dumps(stored)})
    plays(model)
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        (score,) = (await bridge.evaluate(tasks=2, settings=[Setting(effort="low")])).scores
    assert (score.trials[0], score.solved, len(score.graded)) == (Trial(**trial), 1, 2)
    assert (len(model.requests), stored_at(model.url).exists()) == (1, False)
