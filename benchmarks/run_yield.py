"""Runs ossbridge and aider on the same tasks with a real model, and prints what each solved and what that cost.

Without --url it builds llama-server and runs SmolLM3-3B on the processor. A run that was stopped goes on where it was.
Each request and reply is kept in the run's folder.
"""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click
import httpx2

from real_model.meter import Meter
from real_model.packages import environment
from real_model.server import serving
from real_model.tasks import SETS, Task, tasks
from real_model.trial import Outcome, Trial
from rig.install import CACHE

HARNESSES = ("ossbridge", "aider", "ossbridge:rewrite", "ossbridge:tools")
HEADING = """\
| Set | Harness | Solved | Wrong `completed` | Output tokens a solve | Prompt tokens a solve | Seconds a solve |
|---|---|--:|--:|--:|--:|--:|"""


def _row(set: str, harness: str, outcomes: Sequence[Outcome]) -> str:
    """The cost of a solve includes what the failures cost."""
    solved = sum(one.solved for one in outcomes)
    wrong = "–" if harness == "aider" else sum(one.status == "completed" and not one.solved for one in outcomes)
    totals = [sum(getattr(one, name) for one in outcomes) for name in ("output_tokens", "prompt_tokens", "seconds")]
    costs = " | ".join(f"{total / solved:,.0f}" if solved else f"({total:,.0f} for none)" for total in totals)
    return f"| {set} | {harness} | {solved} of {len(outcomes)} | {wrong} | {costs} |"


@click.command(help=__doc__)
@click.option("--url", help="A model server that is running.")
@click.option("--model", help="Default: the first that the server lists.")
@click.option("--set", "sets", type=click.Choice(SETS), multiple=True, default=("suite", "held-out"), show_default=True)
@click.option("--harness", "harnesses", type=click.Choice(HARNESSES), multiple=True, default=HARNESSES[:2])
@click.option("--only", default="", help="A pattern that a task's id must match.")
@click.option("--tokens", default=1_000, show_default=True, help="Output tokens that a task may use.")
@click.option("--requests", default=4, show_default=True, help="Requests that a task may make.")
@click.option("--parallel", default=4, show_default=True)
@click.option("--name", default="latest", help="The run to go on with, or a new name to begin afresh.")
def main(
    url: str | None,
    model: str | None,
    sets: Sequence[str],
    harnesses: Sequence[str],
    only: str,
    tokens: int,
    requests: int,
    parallel: int,
    name: str,
) -> None:
    aider = environment("aider", "aider-chat==0.86.2") / "aider"
    programs = environment("tasks", "pytest>=9,<10", "pyyaml", "ruff>=0.17,<0.18")
    with nullcontext(url.rstrip("/").removesuffix("/v1")) if url else serving() as address:
        chosen = model or httpx2.get(f"{address}/v1/models", trust_env=False).raise_for_status().json()["data"][0]["id"]
        folder = CACHE / "yield" / re.sub(r"[^\w.-]", "_", f"{name}-{Path(chosen).name}-{tokens}-{requests}")
        folder.mkdir(parents=True, exist_ok=True)

        def outcome(harness: str, task: Task) -> Outcome:
            kept = folder / f"{harness}-{task.id}.json"
            if not kept.exists():
                meter = Meter(address, kept.with_suffix(".jsonl"), tokens, requests)
                meter.log.unlink(missing_ok=True)
                kept.write_text(json.dumps(asdict(Trial(task, meter, chosen, aider, programs).run(harness))))
                click.echo(f"{harness} {kept.read_text()}", err=True)
            return Outcome(**json.loads(kept.read_text()))

        rows = [HEADING]
        for set in sets:
            wanted = [task for task in tasks() if task.set == set and re.search(only, task.id)]
            for harness in harnesses:
                with ThreadPoolExecutor(parallel) as pool:
                    rows.append(_row(set, harness, list(pool.map(partial(outcome, harness), wanted))))
    (folder / "table.md").write_text("\n".join([*rows, ""]))
    click.echo("\n".join([*rows, f"\nThe table and each task's requests are in {folder}"]))


if __name__ == "__main__":
    main()
