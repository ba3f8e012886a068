import asyncio
import json

import aiomqtt
import pytest

from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.bus.client import connect, topic
from teamrace.engine.bus.commands import Command, send
from teamrace.engine.viewing.folder_feed import FolderFeed
from teamrace.verifiers.common.errors import UserError


@pytest.fixture(params=["embedded", "mosquitto"])
def broker(request):
    return request.getfixturevalue("mosquitto").url if request.param == "mosquitto" else None


def held_race(tmp_path, broker):
    """Its two teams post and submit once `go` is set."""

    async def script(speaker, turn, request):
        await race.go.wait()
        return call("forum_post", title="a/+/#", body="b") + call("submit", answer={"value": 3})

    task = write_task(tmp_path)
    race = Race(tmp_path, script, task=task, teams=2, team_size=2, agent_turns=1, broker=broker)
    race.go = asyncio.Event()
    return race


@pytest.mark.slow
async def test_any_client_gets_each_event_on_its_topic(tmp_path, broker):
    received = {}
    async with held_race(tmp_path, broker) as race:
        contact = race.folder.contact()
        async with connect(contact.broker) as client, asyncio.timeout(60):
            await client.subscribe(f"teamrace/{contact.run_id}/#")
            race.go.set()
            async for message in client.messages:
                event = json.loads(message.payload)
                # A pulse repeats the number of the latest event, so the type is part of the key.
                received[event.get("seq"), event["type"]] = message.topic.value, event
                if event["type"] == "run_ended":
                    break
    wanted = [e for e in race.events() if e.type in ("post", "verdict", "run_ended")]
    assert len(wanted) == 9
    for event in wanted:
        scope = f"team/{event.team}" if event.team else "run"
        name = f"teamrace/{contact.run_id}/{scope}/{event.type}"
        assert received[event.seq, event.type] == (name, event.model_dump(mode="json"))


async def test_only_a_command_with_the_token_stops_a_run(tmp_path, broker):
    async with held_race(tmp_path, broker) as race:
        contact = race.folder.contact()
        with pytest.raises(UserError, match="not this run's token"):
            await send(contact.broker, contact.run_id, "guess", Command(command="stop"))
        async with connect(contact.broker) as client:
            await client.publish(topic(contact.run_id, "command"), b"\xff not JSON", qos=1)
        await asyncio.sleep(0.3)
        assert not race.stop.is_set()
        async with connect(contact.broker) as client:
            stop = json.dumps({"command": "stop", "token": contact.token})
            await client.publish(topic(contact.run_id, "command"), stop, qos=1)
        await race.running
        assert race.state.status == "stopped"


async def test_a_viewer_can_neither_learn_the_token_nor_replay_a_command(tmp_path):
    async with held_race(tmp_path, None) as race:
        contact = race.folder.contact()
        async with connect(contact.broker) as viewer:
            await viewer.subscribe(name := topic(contact.run_id, "command"))
            await race.tell("pause")
            overheard = (await anext(viewer.messages)).payload
            await race.tell("continue")
            for forged in (overheard, overheard.replace(b"pause", b"stop")):
                await viewer.publish(name, forged, qos=1)
            await race.tell("break")
        assert contact.token.encode() not in overheard
        assert race.state.phase == "running"


@pytest.mark.parametrize("login", [{"password": "guess"}, {"username": None, "password": None}])
async def test_the_embedded_broker_is_on_loopback_behind_a_password(tmp_path, login):
    async with held_race(tmp_path, None) as race:
        address = race.folder.contact().broker
        assert address.host == "127.0.0.1"
        assert (race.folder.path / "engine.json").stat().st_mode & 0o077 == 0
        with pytest.raises(aiomqtt.MqttError):
            async with connect(address.model_copy(update=login)):
                pass


async def test_a_dead_broker_changes_neither_the_run_nor_what_a_viewer_sees(tmp_path, mosquitto):
    async with held_race(tmp_path, mosquitto.url) as race:
        feed = FolderFeed(race.folder)
        following = asyncio.create_task(feed.follow())
        await until(lambda: feed.state)
        mosquitto.kill()
        race.go.set()
        await following
    assert feed.state == race.state
    assert (race.state.status, race.state.best.score) == ("finished", 3)
