from support.scripted import call, say, shell, write


async def test_a_task_reads_edits_runs_and_passes_its_check(bridge, model, project):
    (project / "a.txt").write_text("old\n")
    model.play(call("open_file", path="a.txt"), write("a.txt", "new\n"), shell("cat a.txt"), say("Done."))
    receipt = await bridge.run("Renew it", cwd=project, check="grep new a.txt", mode="bypassPermissions")
    assert (receipt.status, receipt.answer, receipt.check.passed, receipt.usage.turns) == (
        "completed",
        "Done.",
        True,
        4,
    )
    assert "old" in model.last_message(1)
    assert "new" in model.last_message(3)
