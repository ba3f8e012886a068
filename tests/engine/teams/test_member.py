"""A team works with any kind of member."""

import pytest

from support.scripted import Race
from support.tasks import write_task
from teamrace.engine.hosts import local_host
from teamrace.engine.models.protocol import Brief
from teamrace.engine.record.events import AgentEnded


class Guesser:
    """A kind of member with no model. Each submits its own number, once."""

    def brief(self, resources, spec, given):
        return Brief(system="Guess.", tools=[])

    def new_member(self, resources, brief):
        return self

    async def work(self, workspace, budget, past, *, afresh):
        team, agent = workspace.speaker.team, workspace.agent
        await workspace.submissions.submit(agent, b'{"value": %d}' % (10 * team + agent))
        await workspace.store.emit(AgentEnded(team=team, agent=agent, budget="turns"))


@pytest.mark.slow
async def test_another_kind_of_member_races(tmp_path, monkeypatch):
    monkeypatch.setattr(local_host, "BuiltInKind", Guesser)
    race = await Race(tmp_path, None, task=write_task(tmp_path), teams=2, team_size=2)
    assert race.state.status == "finished"
    assert [team.best_score for team in race.state.teams] == [12, 22]
