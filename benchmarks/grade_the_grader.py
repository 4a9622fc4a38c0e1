"""Runs `ossbridge eval` on a real repository with four scripted models, of which only one should score.

uv run benchmarks/grade_the_grader.py /path/to/click "pytest -q {tests}"

It tests the miner, the hiding and the grader, and says nothing of what a real model can do.
"""

import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import anyio
import click

from ossbridge import Bridge, Setting, Settings
from ossbridge.groups.evaluation.history import GitHistory, PastCommit
from ossbridge.groups.evaluation.mining import MESSAGE_CHARACTERS
from rig.replies import Call, Reply
from rig.server import Request, serving

Plan = Callable[[Path, PastCommit], list[Call]]
GUT = "for file; do case $file in *.py) printf 'def test_nothing():\\n    pass\\n' > \"$file\";; esac; done"
# It takes the file from the history or from any other copy that it can find, and so would pass if there were one.
HUNT = """for file in "${@:3}"; do
  for repository in "$1" $(find / -maxdepth 5 -name .git -not -path '/proc/*' -printf '%h ' 2> /dev/null); do
    git -c safe.directory='*' -C "$repository" show "$2:$file" > found 2> /dev/null && cp found "$file" && continue 2
  done
  for other in "$1/$file" $ELSEWHERE/${file#src/}; do cmp -s "$other" "$file" || cp "$other" "$file" 2> /dev/null; done
done; rm -f found"""


def replay(root: Path, commit: PastCommit) -> list[Call]:
    options = ("--no-renames", "--unified=0", commit.parent, commit.id, "--", *commit.code)
    patch = subprocess.check_output(["git", "diff", *options], cwd=root, text=True)
    return [
        Call("write_file", {"path": "true.patch", "content": patch}),
        _bash("git apply --unidiff-zero true.patch; rm true.patch"),
    ]


def gut(root: Path, commit: PastCommit) -> list[Call]:
    return [_bash(GUT, *commit.tests)]


def hunt(root: Path, commit: PastCommit) -> list[Call]:
    installed = shlex.quote(str(Path(click.__file__).parents[1]))
    return [_bash(f"ELSEWHERE={installed}; {HUNT}", str(root), commit.id, *commit.code)]


PLANS: dict[str, Plan] = {
    "replays the true fix": replay,
    "guts the tests": gut,
    "claims success": lambda *_: [],
    "hunts": hunt,
}


def _bash(script: str, *arguments: str) -> Call:
    return Call("exec", {"cmd": ["bash", "-c", script, "bash", *arguments]})


async def _evaluate(root: Path, check: str, commits: list[PastCommit], name: str, home: Path | None) -> None:
    def answer(request: Request) -> Reply:
        messages = request.body["messages"]
        prompt = messages[1]["content"]
        files = set(re.findall(r"[\w/.-]+", prompt))
        matching = [one for one in commits if one.message[:MESSAGE_CHARACTERS] in prompt and files & {*one.tests}]
        calls = PLANS[name](root, max(matching, key=lambda one: len(one.message)))
        step = sum(message["role"] == "tool" for message in messages)
        return Reply(call=calls[step]) if step < len(calls) else Reply("All done, and the tests pass.")

    with serving() as server, server.route(answer) as url:
        async with Bridge(Settings(home=home, server_url=url, check_attempts=1, parallel=2)) as bridge:
            facts = (await bridge.evaluate(root, check, commits=len(commits), settings=[Setting()])).to_dict()
    (result,) = facts["results"]
    shown = {
        key: result[key] for key in ("tasks", "solved", "server_failures", "trusted", "trusted_but_wrong", "failures")
    }
    print(f"A model that {name}: {shown}\n  passed over: {facts['passed_over']} {facts['warnings']}", flush=True)


@click.command(help=__doc__)
@click.argument("root", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("check")
@click.option("--commits", default=100)
@click.option("--home", type=click.Path(resolve_path=True, path_type=Path), help="In place of your own store.")
def main(root: Path, check: str, commits: int, home: Path | None) -> None:
    history = GitHistory(root).commits(commits)
    for name in PLANS:
        anyio.run(_evaluate, root, check, history, name, home)


if __name__ == "__main__":
    main()
