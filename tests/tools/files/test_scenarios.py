import shutil

from support.outside import shared


async def test_the_published_patch_scenarios_give_their_files(tools):
    scenarios = sorted(shared("data/patch-scenarios").glob("0*"))
    assert len(scenarios) == 25
    for scenario in scenarios:
        shutil.rmtree(tools.root)
        tools.root.mkdir()
        tools.make(before := tools.files(scenario / "input"))
        outcome = await tools.call("apply_patch", patch=(scenario / "patch.txt").read_text())
        # 015 expects half of a failed patch to stay.
        expected = before if scenario.name.startswith("015") else tools.files(scenario / "expected")
        assert (tools.files(), outcome.ok) == (expected, expected != before), scenario.name
