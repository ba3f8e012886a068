"""A tool is one class in one file."""

import sys

import pytest

from support.scripted import Race, call, steps
from teamrace.engine import tools
from teamrace.engine.tools.tool_list import all_tools

SOURCE = """
from teamrace.engine.tools.tool import AgentTool


class WeightedSum(AgentTool):
    '''Add numbers up.'''

    values: list[float]
    weight: float = 1
    negate: bool = False

    async def run(self, call):
        return str(sum(self.values) * self.weight * (-1 if self.negate else 1))
"""


@pytest.fixture
def new_tool(tmp_path, monkeypatch):
    (tmp_path / "weighted_sum.py").write_text(SOURCE)
    monkeypatch.setattr(tools, "__path__", [*tools.__path__, str(tmp_path)])
    all_tools.cache_clear()
    yield
    all_tools.cache_clear()
    del sys.modules[f"{tools.__name__}.weighted_sum"]


async def test_a_new_file_is_offered_run_and_shown(new_tool, tmp_path):
    reply = call("weighted_sum", values="[1, 2.5]", weight="2", negate="true")
    race = await Race(tmp_path, steps(reply + call("weighted_sum", values="many")), agent_turns=1)
    offered = race.model.briefs[1, 1].tools[-1]
    types = {name: schema["type"] for name, schema in offered.parameters["properties"].items()}
    assert (offered.name, offered.description) == ("weighted_sum", "Add numbers up.")
    assert types == {"values": "array", "weight": "number", "negate": "boolean"}
    right, wrong = race.results()
    assert right == "-7.0"
    assert "weighted_sum(values, weight?, negate?)" in wrong
    assert race.state.teams[0].activity[0].text == "weighted_sum [1, 2.5] 2 true"
