"""Write unapplied work of a new format: PYTHONPATH=tests python tests/release/make_unapplied.py FOLDER"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import anyio

from ossbridge import Bridge, Settings
from support.scripted import ScriptedServer, say, shell
from support.workspaces import fill

FILES = {"notes.txt": "".join(f"note {number}\n" for number in range(9)), "old/gone": "gone\n", "a": "a\n", "b": "b\n"}
WORK = r"sed -i 's/note 1/café/' notes.txt; rm -r old; mkdir new; printf '\0\377' > new/data; ln -s data new/link"


async def main(folder):
    with tempfile.TemporaryDirectory(prefix="sample-") as scratch, ScriptedServer() as model:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        fill(project, FILES)
        async with Bridge(Settings(home=home, server_url=model.url)) as bridge:

            async def task(script, **options):
                model.play(shell(script), say("Done."))
                return (await bridge.run("Work", cwd=project, apply="manual", **options)).session_id

            sessions = {"whole": await task(WORK, check="test -e new/data -a ! -e veto")}
            sessions["in part"] = await task("echo A > a; echo B > b; chmod +x b")
            await bridge.apply(sessions["in part"], ["a"])
        shutil.copytree(home, folder / "home", ignore=shutil.ignore_patterns("locks", "cache", "*lock", "recording"))
        shutil.copytree(project, folder / "project")
    (folder / "expected.json").write_text(json.dumps(sessions) + "\n")


if __name__ == "__main__":
    anyio.run(main, Path(sys.argv[1]))
