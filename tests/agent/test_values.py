"""A caller that asked for JSON gets it, even where it looks like a tool's arguments."""

import pytest

from ossbridge.agent.repair import repair
from ossbridge.agent.unusable import Unusable
from ossbridge.model.messages import Draft
from ossbridge.tools.files import file_tools

TOOLS = [tool.spec for tool in file_tools()]
PATH = '{"path": "src/cart.py"}'


@pytest.mark.parametrize("text", [PATH, f"```json\n{PATH}\n```", '{"command": "make", "query": "x"}'])
def test_a_value_is_an_answer_only_where_one_is_expected(text):
    [reply] = repair(Draft(text), TOOLS, TOOLS, expects_value=True)
    assert (reply.text, reply.call) == (text, None)
    with pytest.raises(Unusable, match="arguments without a tool"):
        repair(Draft(text), TOOLS, TOOLS)


def test_a_value_that_names_a_tool_as_a_call_is_still_run():
    [reply] = repair(Draft(f'{{"name": "read_file", "arguments": {PATH}}}'), TOOLS, TOOLS, expects_value=True)
    assert reply.call.arguments == {"path": "src/cart.py"}


def test_half_a_value_is_no_answer():
    with pytest.raises(Unusable):
        repair(Draft('{"path": "src/ca'), TOOLS, TOOLS, expects_value=True)
