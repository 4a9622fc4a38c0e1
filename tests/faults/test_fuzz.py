"""Seeded replies for repair, and seeded conversations for compaction."""

import json
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from faults.runs import LONG, seeded
from ossbridge import Bridge, Settings
from ossbridge.agent.live_text import LiveText
from ossbridge.agent.markup.dialects import THOUGHT_ENDS
from ossbridge.agent.markup.scan import MARKERS
from ossbridge.agent.repair import repair
from ossbridge.agent.unusable import Unusable
from ossbridge.events import TextDelta
from ossbridge.model.messages import Draft, RawCall
from ossbridge.tools.files import file_tools
from ossbridge.tools.shell import shell_tools
from support.dialects import CALLS, THOUGHTS
from support.outside import REPOSITORY
from support.scripted import call, say

TOOLS = [tool.spec for tool in (*file_tools(), *shell_tools())]
NAMES = ["", "functions.exec<|channel|>", "nonesuch", *(tool.name for tool in TOOLS)]
PATCH = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"
PIECES = [
    *'{}[]",: \n\t\\`*1a',
    *("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "analysis", "assistant", "final", "code", " to=", "exec"),
    *("<tool_call>", "</tool_call>", "<function=exec>", "</function>", "<parameter=cmd>", "</parameter>", "<think>"),
    *('{"name": "exec", "arguments": ', '{"cmd": ', '"]', "```\n", "NaN", "1e999", "\ud800", "\u200b", "functions."),
    *("apply_patch ", "<<'EOF'\n", "cd 1 && ", "*** Begin Patch\n", "*** End Patch", PATCH),
    *("<arg_key>cmd</arg_key>", "<arg_value>", "</arg_value>", '<parameter name="cmd">', "[ARGS]", "call:", '<|"|>'),
    *("[exec(cmd=", ")]", "<reasoning>", "Done. ", *sorted(MARKERS), *THOUGHT_ENDS),
]
MEANT = {"command": "rm -r out", "workdir": "sub"}
MARKED_UP = {dialect: write("run_command", MEANT) for dialect, write in CALLS.items()}
KEYS = ["cmd", "command", "args", "workdir", "timeout", "timeout_ms", "path", "offset", "limit", "input", "name"]
ARGUMENTS = json.dumps({"cmd": ["bash", "-lc", 'echo "]}" {a}'], "timeout": 1000})
WHOLE = [
    ARGUMENTS,
    json.dumps(ARGUMENTS),
    f'{{"name": "exec", "arguments": {ARGUMENTS}}}',
    f'<tool_call>{{"name": "exec", "arguments": {ARGUMENTS}}}</tool_call>',
    "<function=exec><parameter=cmd>ls</parameter><parameter=workdir>a</parameter></function>",
    f"<|channel|>commentary to=container.exec<|message|>{ARGUMENTS}",
    f"commentary to=functions.exec json{ARGUMENTS}",
    PATCH,
]
LEADS = ["", "analysis", "<function=exec>", "<tool_call>", '{"path": "', "apply_patch ", f"apply_patch {PATCH}"]
LEADS += ["So. ", "<tool_call>exec<arg_key>cmd</arg_key><arg_value>", "<function=exec><parameter=cmd>", "call:exec{"]
LONG_PIECES = [" ", "\n", "[", "code", "<parameter=cmd>", "*** End Patch", "</think>"]


def drafts(text, name="exec"):
    """`text` in each place where a model can put it."""
    calls = (RawCall(name, text), RawCall(text, "{}"), RawCall("exec", json.dumps({"cmd": text})))
    return [Draft(text), *(Draft(calls=(one,)) for one in calls)]


def calls_in(draft):
    try:
        replies = repair(draft, TOOLS, TOOLS)
    except Unusable:
        return []
    assert all(reply.call or reply.text.strip() for reply in replies)
    return [(reply.call.name, reply.call.arguments) for reply in replies if reply.call]


def test_any_reply_gives_a_fault_an_answer_or_calls_in_valid_json(tally):
    chance = seeded("repair")

    def soup():
        return "".join(chance.choices(PIECES, k=chance.randrange(8)))

    def value():
        return chance.choice([soup(), [soup(), soup()], f"apply_patch {PATCH}", None, True, -3, 2.5, {"cmd": soup()}])

    for _ in range(100_000 if LONG else 2_000):
        text = chance.choice([soup(), json.dumps({key: value() for key in chance.sample(KEYS, 3)})])
        for draft in drafts(text, chance.choice(NAMES)):
            for name, arguments in calls_in(draft):
                assert name in NAMES
                assert json.loads(json.dumps(arguments, allow_nan=False)) == arguments
            tally["replies repaired or refused"] += 1


def test_markup_that_lost_a_tag_or_a_sign_runs_as_meant_or_not_at_all(tally):
    [meant] = calls_in(Draft(MARKED_UP["json"]))
    for whole in MARKED_UP.values():
        for lost in re.finditer(r"</?[^<>]*>|\[[A-Z_]+\]|(?=[<>{}\[\]\n\"])", whole):
            for damaged in {whole[: lost.start()] + whole[end:] for end in (lost.end(), lost.start() + 1)} - {whole}:
                assert calls_in(Draft(damaged)) in ([], [meant]), damaged
                tally["calls with damaged markup"] += 1


def test_what_is_shown_of_any_reply_ends_with_its_answer(tally):
    chance = seeded("shown")
    for _ in range(50_000 if LONG else 1_000):
        lead = chance.choice(["", "Done. ", *THOUGHTS.values()])
        text = lead + "".join(chance.choices([*PIECES, *MARKED_UP.values()], k=chance.randrange(4))).replace(
            "\u200b", ""
        )
        live, size = LiveText(chance.random() < 0.5), chance.randint(1, 9)
        deltas = [delta for at in range(0, len(text), size) for delta in live.feed(TextDelta(text[at : at + size]))]
        with suppress(Unusable):
            said = repair(Draft(text), TOOLS, TOOLS)[0].text
            shown = "".join(delta.text for delta in deltas + live.rest(said) if isinstance(delta, TextDelta))
            assert shown.strip().endswith(said.strip()), text
        tally["replies streamed in pieces"] += 1


@pytest.mark.parametrize("whole", [*WHOLE, *MARKED_UP.values()])
def test_a_call_that_is_cut_anywhere_never_runs_as_another(whole):
    for end in range(len(whole)):
        for cut, meant in zip(drafts(whole[:end])[:2], drafts(whole), strict=False):
            assert calls_in(cut) in ([], calls_in(meant))


@pytest.mark.parametrize("whole", WHOLE)
@pytest.mark.parametrize("quote", ["See `{}`.", "Like so:\n```\n{}\n```", "Like so:\n~~~\n{}\n~~~", "So:\n\n    {}"])
def test_a_quoted_call_is_an_answer(whole, quote):
    [reply] = repair(Draft(quote.format(whole)), TOOLS, TOOLS)
    assert (reply.text, reply.call) == (quote.format(whole), None)


def repair_long_replies():
    """Each takes milliseconds. One that makes a regex quadratic takes minutes."""
    for lead in LEADS:
        for piece in [*PIECES, "\n[exec("] if LONG else LONG_PIECES:
            for draft in drafts(f"{lead}{piece * (200_000 // len(piece))}x</function>", "apply_patch"):
                print(repr((lead, piece)), flush=True)
                calls_in(draft)


def test_no_reply_of_200_kb_hangs_the_repair(tally):
    """In a process of its own, whose CPU time the kernel limits: nothing else interrupts a regex."""
    limit = f"r.setrlimit(r.RLIMIT_CPU, {(600, 600) if LONG else (60, 60)})"
    script = f"import resource as r, faults.test_fuzz as f; {limit}; f.repair_long_replies()"
    done = subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY / "tests", capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout.splitlines()[-1:], done.stderr)
    tally["replies of 200 KB"] = len(done.stdout.splitlines())


@pytest.mark.parametrize("number", range(100 if LONG else 5))
async def test_compaction_ends_fits_and_keeps_the_task(model, project, number, tally):
    chance = seeded("compaction", number)
    model.window, model.advertise = chance.choice([3000, 4096, 8192, 20_000]), chance.random() < 0.7
    word, steps, prompts = chance.choice(["word", "word", "größe", "言葉"]), [], []

    def prose(share):
        """Up to that share of the window, as the scripted server counts."""
        count = int(model.window * share * chance.random() ** 2 * 4 / (len(json.dumps(word)) + 3))
        return " ".join(f"{word}{index}" for index in range(count + 1))

    def answer(body):
        if not body.get("tools"):
            tally["summaries"] += 1
            return say(prose(0.2))
        assert {"role": "user", "content": prompts[-1]} in body["messages"]
        roles = "".join("c" if "tool_calls" in message else message["role"][0] for message in body["messages"])
        assert set(roles.replace("ct", "")) <= set("sua")
        return steps.pop() if steps else say(prose(0.2))

    model.otherwise = answer
    keep = chance.choice([None, 0, 500, 10**6])
    settings = Settings.load(auto_compact=chance.randint(50, 90), keep_recent_tokens=keep, retry_seconds=0)
    async with Bridge(settings) as bridge:
        session = (await bridge.new_session(project)).id
        for task in range(3):
            for step in range(chance.randrange(10)):
                (project / f"{task}-{step}").write_text(prose(2).replace("0 ", "\n"))
                steps.append(call("open_file", reasoning=prose(0.7), path=f"{task}-{step}"))
            prompts.append(f"Task {task}: {prose(0.2)}")
            receipt = await bridge.run(prompts[-1], session_id=session)
            assert receipt.status == "completed", receipt.error
            assert not any("summarised" in warning for warning in receipt.warnings)
            tally["tasks in a small window"] += 1
