import anyio
import psutil

from ossbridge import Host


class Watcher(Host):
    """Keeps every event and question, and gives the answers in turn."""

    def __init__(self, *answers):
        self.events = []
        self.questions = []
        self.answers = list(answers)

    async def observe(self, event):
        self.events.append(event)

    async def ask(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


async def until(condition, seconds=30):
    with anyio.fail_after(seconds):
        while not condition():
            await anyio.sleep(0.01)


def gone(pid):
    """An orphan that has ended keeps its id until init collects it, which may be late or never."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
