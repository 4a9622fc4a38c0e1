import os

import anyio

from ossbridge.workspace.commands.sandbox import scratch
from support.hosts import until
from support.workspaces import fill

WHERE = 'touch "$TMPDIR/mine"; printf %s "$TMPDIR" > where'


async def test_the_temp_folders_of_idle_workspaces_do_not_pile_up_and_one_in_use_stays(run, project, monkeypatch):
    monkeypatch.setattr(scratch, "MOST_IDLE", 1)
    busy, *others = roots = [project / name for name in "abcd"]
    for root in roots:
        root.mkdir()
    async with anyio.create_task_group() as group:
        group.start_soon(run, f"{WHERE}; touch begun; sleep 600", busy)
        await until((busy / "begun").exists)
        for root in others:
            await run(WHERE, root)
        kept = [os.path.exists((root / "where").read_text() + "/mine") for root in roots]
        group.cancel_scope.cancel()
    assert kept == [True, False, False, True]


async def test_go_projects_share_one_build_cache_and_others_do_not(run, project):
    fill(project, {"a/go.mod": "", "b/tool/go.mod": "", "c/main.py": ""})
    await run('touch "$GOCACHE/built"', project / "a")
    assert [(await run('test -e "$GOCACHE/built"', project / name)).exit_code for name in "bc"] == [0, 1]
