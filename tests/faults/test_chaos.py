"""Tasks against a chaotic server, each judged by what that server knows it sent."""

import itertools

import anyio
import pytest

from faults.accents import ACCENTS
from faults.chaos import FAULTS, Chaos, Job
from faults.runs import LONG, seeded
from ossbridge import Bridge, Settings, events

SERVERS, SESSIONS = (10, 5) if LONG else (3, 1)
"""For each wire, and for each server."""
TASKS = 5
"""In each session."""
PATIENCE = 120


class Client:
    def __init__(self, bridge, chaos, project, tally):
        self.bridge, self.chaos, self.project, self.tally = bridge, chaos, project, tally
        self.numbers = itertools.count()

    async def session(self, chance):
        session = (await self.bridge.new_session(self.project)).id
        for _ in range(TASKS):
            weather = chance.choice([(0.2,), (0.4,), (0.7,), (0.9, (chance.choice(FAULTS),))])
            receipt = await self.task(session, seeded(chance.random()), *weather)
            self.tally["tasks under faults"] += 1
            self.tally[f"tasks under faults: {receipt.status}"] += 1
            if receipt.status != "completed":
                await self.calm_task(session)
        await self.calm_task(session)
        self.check_log(session)
        self.tally["sessions"] += 1

    async def calm_task(self, session):
        # A restart can outlast the task that met it, and a task that finds the server down fails at once.
        await anyio.to_thread.run_sync(self.chaos.wait_until_up)
        # On a loaded machine even a calm server can miss the short stall deadline.
        for _ in range(5):
            receipt = await self.task(session, seeded(session))
            if "stalled" not in receipt.error:
                break
        assert receipt.status == "completed", receipt.error
        self.tally["calm tasks afterwards, all completed"] += 1

    async def task(self, session, chance, *weather):
        number = next(self.numbers)
        files = [f"{number}-{step}.txt" for step in range(chance.randrange(4))]
        job = self.chaos.job = Job(f"Do job {number}, with care.", files, chance, *weather)
        with anyio.fail_after(PATIENCE):
            receipt = await self.bridge.run(job.prompt, session_id=session, mode="bypassPermissions")
        made = [name for name in files if (self.project / name).exists()]
        assert "A fault in ossbridge" not in receipt.error
        assert {(self.project / name).read_text().strip() for name in made} <= job.whole
        assert [change.path for change in receipt.changes] == made
        if receipt.status == "completed":
            assert (receipt.answer, made) == (job.answer, files)
        else:
            assert receipt.status in ("failed", "limit")
            assert receipt.error
        return receipt

    def check_log(self, session):
        log = [record.event for record in self.bridge.records(session)]
        spoken = (events.TaskStarted, events.Steer, events.Reply, events.ToolFinished)
        for message, after in itertools.pairwise(event for event in log if isinstance(event, spoken)):
            if isinstance(message, events.Reply) and message.call:
                assert (type(after), after.call_id) == (events.ToolFinished, message.call.id)
        self.tally["compactions"] += sum(isinstance(event, events.Compacted) for event in log)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("wire", ACCENTS)
async def test_no_hang_no_crash_no_false_completed_and_every_session_goes_on(wire, tmp_path, tally, caplog):
    async def use_a_server(number):
        project = tmp_path / f"project{number}"
        project.mkdir()
        with Chaos(wire, project) as chaos:
            stall = 0.1 if wire == "ollama" else 0.3
            settings = Settings.load(server_url=chaos.url, wire=wire, retry_seconds=0.5, stall_seconds=stall)
            async with Bridge(settings) as bridge:
                client = Client(bridge, chaos, project, tally)
                for session in range(SESSIONS):
                    await client.session(seeded(wire, number, session))
        assert chaos.complaints == []
        tally.update({f"injected: {fault}": count for fault, count in chaos.injected.items()})
        tally["injected"] += chaos.injected.total()

    async with anyio.create_task_group() as servers:
        for number in range(SERVERS):
            servers.start_soon(use_a_server, number)
    assert caplog.text == ""
