"""A person has a paused agent take its last turn again."""

import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.agents.context_window import ContextWindow
from teamrace.engine.agents.transcript import Transcript
from teamrace.engine.record.log import Query
from teamrace.verifiers.common.errors import UserError


async def paused_after(race, turns):
    def is_there():
        agent = race.state.teams[0].agents[0]
        return (agent.spent.turns, agent.doing) == (turns, "paused")

    await until(is_there)


def transcript_now(race):
    """The earlier turns that a resumed agent would give the model, and its transcript."""
    start = race.state.teams[0].agents[0].started_seq
    past = race.folder.find_events(Query(team=1, agent=1, after=start - 1))
    transcript = Transcript()
    return transcript.replay(past), transcript, past


async def test_a_retaken_turn_gets_the_same_prompt_and_is_forgotten(tmp_path):
    script = steps(*(call("submit", answer={"value": value}) for value in (1, 7, 8, 2)))
    race = Race(tmp_path, script, task=write_task(tmp_path), agent_turns=9, debug=True)
    async with race:
        await paused_after(race, 0)
        with pytest.raises(UserError, match="no turn yet"):
            await race.tell("retake", team=1, agent=1)
        with pytest.raises(UserError, match="no agent 2"):
            await race.tell("retake", team=1, agent=2)
        for turns, verb in enumerate(["step", "step", "retake", "retake"], start=1):
            await race.tell(verb, team=1, agent=1)
            await paused_after(race, turns)
    _, second, third, fourth = race.model.requests[1, 1]
    assert second.inputs == third.inputs == fourth.inputs
    assert len({second.seed, third.seed, fourth.seed}) == 3
    earlier, _, past = transcript_now(race)
    assert [each.reply.calls[0].arguments["answer"]["value"] for each in earlier] == [1, 2]
    assert race.state.best.score == 8
    assert race.state.teams[0].helped

    # The turns that were kept still take room in the context.
    just_retaken = Transcript()
    just_retaken.take(past[0])
    assert ContextWindow(32768, 0).most_input(just_retaken) > earlier[0].reply.usage.input_tokens
