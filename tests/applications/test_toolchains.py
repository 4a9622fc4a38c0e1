"""With default settings, a task's check fails and then passes in the real projects that `projects` made."""

import subprocess

import pytest

from ossbridge import Bridge, Settings
from support.scripted import say, shell
from support.workspaces import fill, sh

IN_THE_LIBRARY = "sed -i 's/a - b/a + b/' $(git grep -l 'a - b' -- '*lib*')"
IN_THE_MEMBER = "sed -i 's/(2, 1)/(4, 1)/' $(git grep -l '(2, 1)')"
TASKS = {
    "pnpm": ("pnpm", "pnpm -r test"),
    "pnpm member": ("pnpm/packages/web", "pnpm test"),
    "tsx": ("pnpm/packages/web", "tsx main.ts"),
    "cached npx": ("pnpm/packages/web", "npx semver 1.0.0 && npm pack --dry-run ../lib && tsx main.ts"),
    "uv": ("uv", "uv run pytest -q"),
    "uv member": ("uv/packages/web", "uv run pytest -q"),
    "pre-commit": ("uv", "pre-commit run --all-files"),
    "cargo": ("cargo", "cargo test"),
    "cargo member": ("cargo/web", "cargo test"),
    "go": ("go", "go test ./..."),
}


@pytest.fixture(params=["bubblewrap", "Ubuntu 24.04"])
def machine(request, installed, tmp_path, monkeypatch):
    """Ubuntu has a bubblewrap that may not run, and Landlock 4."""
    monkeypatch.setenv("HOME", str(installed / "user"))
    for name in ("OSSBRIDGE_SANDBOX", "OSSBRIDGE_APPLY"):
        monkeypatch.delenv(name)
    if request.param == "bubblewrap":
        return "bubblewrap"
    fill(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 4)
    return "landlock"


@pytest.mark.parametrize(("folder", "check"), TASKS.values(), ids=TASKS)
async def test_a_check_passes_in_the_copy_and_then_in_the_folder(machine, installed, model, folder, check):
    cwd = installed / "user" / folder
    # Python takes a file for unchanged if it is put back within a second, at the same size.
    sh(cwd, "git reset -q --hard; rm -rf ~/uv/packages/*/src/*/__pycache__")
    model.play(shell(IN_THE_MEMBER if "/" in folder else IN_THE_LIBRARY), say("Done."))
    async with Bridge(Settings.load()) as bridge:
        assert await bridge._workspaces.commands.sandbox() == machine
        receipt = await bridge.run("Mend the total", cwd=cwd, check=check)
    assert (receipt.status, receipt.applied, len(receipt.changes)) == ("completed", True, 1), str(receipt)
    assert not [warning for warning in receipt.warnings if "sandbox" in warning or "before any work" in warning]
    top = installed / "user" / folder.partition("/")[0]
    script = f"export PATH={top}/.venv/bin:{top}/node_modules/.bin:$PATH npm_config_offline=true UV_NO_SYNC=1; {check}"
    subprocess.run(["bash", "-c", script], cwd=cwd, check=True, capture_output=True)


async def test_go_does_not_compile_again_what_the_user_has_compiled(machine, installed, model):
    model.play(shell("go test -x -run none ./... 2>&1 | grep -c 'compile.* -p runtime '"), say("Done."))
    async with Bridge(Settings.load()) as bridge:
        await bridge.run("Build it", cwd=installed / "user/go")
    assert model.last_message().startswith("0\n")
