"""Our own loop, on the operator's model server."""

from dataclasses import dataclass, replace
from functools import cache

from ossbridge.agent.briefing import Briefing
from ossbridge.agent.compaction import Compactor
from ossbridge.agent.history import History, estimate, estimate_tools
from ossbridge.agent.loop import Agent
from ossbridge.agent.metered import MeteredModel
from ossbridge.agent.prompt import PLANNER, READER, REWRITER, WORKER, sandbox_terms, system_prompt
from ossbridge.agent.rewrite.rewriter import Rewriter
from ossbridge.agent.shown_code import room_for_code
from ossbridge.events import Surveyed
from ossbridge.model.server import ModelServer
from ossbridge.providers.base import Job
from ossbridge.providers.strategy import LocalWorker
from ossbridge.settings import percentage
from ossbridge.store.queues import Slots
from ossbridge.tools.attached.pool import AttachedServers
from ossbridge.tools.blocked import report_blocked
from ossbridge.tools.preview import preview_tool
from ossbridge.tools.toolbox import Toolbox
from ossbridge.workspace.code.finder import Finder
from ossbridge.workspace.survey import survey


@dataclass(frozen=True)
class ContextUsage:
    """Where the tokens of the next request go. The parts are estimates, scaled to the server's last count."""

    system: int
    tools: int
    messages: int
    window: int | None


def context_usage(agent: Agent) -> ContextUsage:
    system = round(estimate(agent.system()) * agent.history.scale)
    tools = round(estimate_tools(agent.toolbox.offered()) * agent.history.scale)
    return ContextUsage(system, tools, max(agent.history.size() - system - tools, 0), agent.metered.model.window)


@dataclass(frozen=True)
class LocalProvider:
    server: ModelServer
    attached: AttachedServers

    async def open(self, job: Job) -> LocalWorker:
        journal, root, settings, options = job.journal, job.context.root, job.context.settings, job.options
        model = await self.server.model(options.get("model"), journal.emit)
        extras = await self.attached.tools(journal, root, model.window)
        if settings.web != "off":
            from ossbridge.tools.web.tools import web_tools

            extras = [*web_tools(settings, journal.records, trained=model.wire == "harmony"), *extras]
        extras += [] if options.get("question") else [report_blocked()]
        previews = journal.host.previews if settings.previews is None else settings.previews
        if previews and not options.get("question"):
            extras.append(preview_tool())
        toolbox = Toolbox(job.gate, job.context, extras, gpt_oss=model.is_gpt_oss)

        noted = next((each.event for each in journal.whole(Surveyed) if isinstance(each.event, Surveyed)), None)
        project = noted.text if noted else await survey(job.context.workspace.roots, settings)

        @cache  # An edit to AGENTS.md must not change the head of a running task's prompt.
        def prompt_for(role: str, sandbox: str = "", survey: str = "") -> str:
            appended = (settings.system_prompt, options.get("system_prompt") or "")
            disk = job.context.workspace.disk
            return system_prompt(role, root, *appended, window=model.window, disk=disk, sandbox=sandbox, survey=survey)

        def system() -> str:
            role = READER if options.get("question") else PLANNER if job.gate.mode == "plan" else WORKER
            return prompt_for(role, sandbox_terms(settings, job.gate.rule("command")), project)

        history = History(journal, estimate(system()) + estimate_tools(toolbox.offered()))
        metered = MeteredModel(model, job.meter, settings)
        compactor = Compactor(
            history, metered, journal, percentage(options.get("auto_compact") or settings.auto_compact)
        )
        effort = options.get("effort") or model.usual_effort
        agent = Agent(journal, history, compactor, metered, toolbox, system, effort, options.get("schema") is not None)
        rewriter = Rewriter(
            journal,
            Briefing(journal),
            Finder(job.context.workspace.roots, settings, room_for_code(model.window)),
            replace(metered, strategy="rewrite"),
            toolbox,
            prompt_for(REWRITER),
            effort,
            lambda path: not job.context.workspace.refusal(root / path),
        )
        slots = Slots(model.url, model.slots) if model.slots else None
        return LocalWorker(job, agent, rewriter, model.id, slots, model.window)

    async def release(self, session_id: str) -> None:
        await self.attached.release(session_id)

    async def aclose(self) -> None:
        await self.attached.aclose()
        await self.server.aclose()
