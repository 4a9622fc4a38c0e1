import json

from openai_harmony import load_harmony_encoding

from support.scripted import say


async def test_the_system_prompt_and_the_six_tools_fit_in_700_tokens(bridge, model, project):
    model.play(say("Done."))
    await bridge.run("Go", cwd=project, mode="bypassPermissions")
    request = model.requests[0]
    prompt = request["messages"][0]["content"].replace(str(project), "/home/user/project")
    tools = json.dumps(request["tools"], separators=(",", ":"))
    assert len(request["tools"]) == 6
    assert len(load_harmony_encoding("HarmonyGptOss").encode(prompt + tools)) <= 700
