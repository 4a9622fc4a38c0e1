"""What the model is told of the project: at the start, and as it goes."""

import json

import pytest
from openai_harmony import load_harmony_encoding

from ossbridge import Bridge, Settings
from support.scripted import call, say, shell


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


async def test_the_first_request_has_the_files_the_tests_and_the_sandboxs_terms(model, project):
    fill(project, {"src/app.py": "", "test_app.py": "import unittest\nclass T(unittest.TestCase): ..."})
    model.otherwise = say("Nothing needs changing.")
    async with Bridge(Settings.load(sandbox_hosts=["pypi.example"], sandbox_ports=[5432])) as bridge:
        await bridge.run("Go", cwd=project, mode="auto")
        sandboxed = system_prompt(model)
        await bridge.run("Go", cwd=project, mode="default")
    assert "Tests: `python -m unittest`." in sandboxed and sandboxed.endswith("./: src/ test_app.py\nsrc/: app.py")
    assert "$TMPDIR, and can reach only pypi.example and localhost:5432." in sandboxed
    assert "$TMPDIR" not in system_prompt(model)


async def test_the_fixed_prompt_fits_in_700_tokens_with_the_sandboxs_terms(bridge, model, project):
    model.otherwise = say("Nothing needs changing.")
    await bridge.run("Go", cwd=project, mode="auto")
    prompt = system_prompt(model).replace(str(project), "/home/user/project")
    tools = json.dumps(model.requests[0]["tools"], separators=(",", ":"))
    assert "no network" in prompt and len(load_harmony_encoding("HarmonyGptOss").encode(prompt + tools)) <= 700


async def test_new_files_change_the_prompt_of_a_new_session_alone(bridge, model, project):
    fill(project, {"old.py": ""})
    model.otherwise = say("Nothing needs changing.")
    session = (await bridge.run("One", cwd=project, mode="auto")).session_id
    first = system_prompt(model)
    fill(project, {"new.py": "", "Cargo.toml": ""})
    async with Bridge(Settings.load()) as later:
        await later.run("Two", session_id=session, mode="auto")
        assert system_prompt(model) == first
        await later.run("Three", cwd=project, mode="auto")
    assert "new.py" in system_prompt(model) and "cargo test" in system_prompt(model)


@pytest.mark.parametrize(("window", "characters"), [(4096, 3000), (131_072, 15_500)])
async def test_it_is_scaled_to_the_window(model, project, window, characters):
    fill(project, {f"package{a}/module{b}.py": "" for a in range(50) for b in range(20)})
    fill(project, {"AGENTS.md": "A rule.\n" * 5000})
    model.otherwise = say("Nothing needs changing.")
    async with Bridge(Settings.load(context_window=window)) as bridge:
        await bridge.run("Go", cwd=project, mode="auto")
    assert characters * 0.7 < len(system_prompt(model)) < characters and "./: package0/" in system_prompt(model)


async def test_instructions_come_from_the_top_of_the_repository_down(bridge, model, project):
    fill(project.parent, {"AGENTS.md": "Stranger."})
    fill(project, {".git/HEAD": "", "AGENTS.md": "Top.\n" * 9000, "a/CLAUDE.md": "Middle.", "a/b/AGENTS.md": "Near."})
    fill(project, {"a/b/c/AGENTS.md": "Below.", "beside/AGENTS.md": "Beside."})
    model.otherwise = say("Nothing needs changing.")
    await bridge.run("Go", cwd=project / "a/b")
    prompt = system_prompt(model)
    assert prompt.index("../../AGENTS.md says:\nTop.") < prompt.index("Middle.") < prompt.index("Near.")
    assert not any(word in prompt for word in ("Stranger.", "Below.", "Beside.")) and len(prompt) < 14_000


async def test_a_subfolders_instructions_come_once_with_the_first_result_from_there(bridge, model, project):
    fill(project, {"web/AGENTS.md": "Use tabs.", "web/src/a.js": "a", "db/AGENTS.md": "No SQL.", "db/b.py": "b"})
    fill(project, {"top.py": "c", "build/AGENTS.md": "Ignored.", "node_modules/x/AGENTS.md": "Installed."})
    fill(project, {".gitignore": "build\n"})
    reads = [call("open_file", path=path) for path in ("top.py", "web/src/a.js", "web/src/a.js")]
    commands = [shell("ls build node_modules/x"), shell("cat db/b.py")]
    model.play(*reads, *commands, say("Nothing needs changing."), reads[1], say("Nothing needs changing."))
    session = (await bridge.run("Go", cwd=project, mode="bypassPermissions")).session_id
    await bridge.run("Again", session_id=session)
    results = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    assert ["says:" in result for result in results] == [False, True, False, False, True, False]
    assert results[1] == "1:a\n\nThe project's web/AGENTS.md, for the files in its folder, says:\nUse tabs."
    assert results[4].endswith("No SQL.")


@pytest.mark.parametrize("mended", [False, True])
async def test_a_check_that_still_fails_names_what_was_withheld(bridge, model, project, monkeypatch, mended):
    monkeypatch.setenv("SHOP_API_KEY", "made-up")
    fill(project, {"check.sh": '[ -e mended ] || [ -n "$SHOP_API_KEY" ]'})
    model.play(shell("touch mended" if mended else "touch other"))
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, mode="bypassPermissions", check="sh check.sh")
    assert sum("SHOP_API_KEY (named in check.sh)" in warning for warning in receipt.warnings) == (not mended)
    assert "made-up" not in repr(receipt)
