"""The first request holds the code that the task is most likely about."""

import sys
from pathlib import Path

import pytest

from ossbridge.workspace.code.clues import mentions
from support.scripted import call, say
from support.workspaces import fill


def filler(word):
    return "".join(f"def {word}_{n}(x):\n    return x * {n}\n\n\n" for n in range(200))


FILES = {
    "shop/tax.py": filler("spare") + "def vat_rate():\n    return 0.3\n\n\ndef gross(net):\n    return levy(net)\n",
    "shop/levy.py": f"{filler('unused')}def levy(net):\n    return net / 0\n",
    "shop/cart.py": f"{filler('idle')}def total(net):\n    return net * vat_rate()\n",
    "web/page.ts": "export function renderPage() {\n  return 1;\n}\n",
    "test_tax.py": "from shop.tax import gross\n\n\ndef test_gross():\n    assert gross(1) == 2\n",
}


@pytest.fixture
def first(bridge, model, project):
    fill(project, FILES)

    async def first(prompt, **options):
        model.otherwise = say("Nothing needs changing.")
        await bridge.run(prompt, cwd=project, max_turns=1, **options)
        return model.last_message()

    return first


@pytest.mark.parametrize("question", [False, True])
async def test_a_name_brings_its_definition_and_uses_below_an_outline(first, question):
    shown = await first("Is vat_rate right?", question=question)
    assert "801:def vat_rate():\n802:    return 0.3" in shown and "802:    return net * vat_rate()" in shown
    assert "It also has: spare_0, spare_1" in shown and "x * 7" not in shown and "renderPage" not in shown
    assert shown.endswith("Is vat_rate right?")


async def test_a_failing_test_brings_itself_and_what_it_leads_to(first):
    shown = await first("Mend it.", check=f"{sys.executable} -m pytest -q -p no:cacheprovider --tb=line")
    assert all(code in shown for code in ("4:def test_gross", "805:def gross", "801:def levy"))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("See page.ts.", [range(0)]),
        ('File "/app/web/[id]/page.ts", line 7', [range(6, 7)]),
        ("./web/[id]/page.ts:3-5 and web/[id]/page.ts(9,2)", [range(2, 5), range(8, 9)]),
        ("/usr/lib/page.ts:1, my-page.ts, page.tsx and page.ts.md", []),
    ],
)
def test_a_path_counts_whole_or_by_its_end(text, lines):
    assert [mention.lines for mention in mentions(text, Path("/app"), ["web/[id]/page.ts"])] == lines


async def test_it_keeps_to_its_share_of_the_window(first, model):
    model.window = 8_000
    assert 3_000 < len(await first("Look at shop/tax.py and shop/cart.py.")) < 8_000 * 0.2 * 3.6


async def test_no_secret_and_nothing_outside_the_project_is_shown(first, project):
    (project.parent / "outside.py").write_text("def connect():\n    return 'hush-outside'\n")
    (project / "linked.py").symlink_to(project.parent / "outside.py")
    settings = "API_KEY = 'hush-12345678'\nSORT_KEY = 'created_at'\n\n\ndef connect():\n    return API_KEY, SORT_KEY\n"
    secrets = {".env": "A=hush\n", "local.py": "def connect(): 'hush'\n", "id.pem": "hush\n"}
    fill(project, {**secrets, ".gitignore": "local.py\n", "settings.py": settings})
    shown = await first("Check connect() in settings.py, .env, id.pem, local.py, linked.py and ../outside.py.")
    assert "5:def connect" in shown and "created_at" in shown and "hush" not in shown


async def test_code_that_the_conversation_has_is_not_shown_again(bridge, model, project):
    fill(project, FILES)
    model.otherwise = say("It returns 1.")
    receipt = await bridge.run("What does renderPage do?", cwd=project)
    await bridge.run("Is renderPage used?", session_id=receipt.session_id)
    assert model.last_message() == "Is renderPage used?"


async def test_the_model_is_told_once_when_few_turns_are_left(bridge, model, project):
    model.play(*(call("search", query=f"word{n}") for n in range(10)))
    await bridge.run("Look around.", cwd=project, max_turns=10)
    told = [number for number in range(10) if "2 turns left" in model.last_message(number)]
    assert told == [8]
