from pathlib import Path

import pytest

from cockpit_server.core.dispatch import keyed_id
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.operations.crews import CreateCrew, GetCrew, ListCrews, SendToCrew
from cockpit_server.protocol.operations.lifecycle import SelectTask
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_tui.rendering.origins import unwrapped
from tests.support.waiting import until
from tests.tui.driver import MEDIUM


@pytest.fixture(autouse=True)
def same_id(monkeypatch):
    """It is on screen, in the path of the home."""
    monkeypatch.setattr(
        "cockpit_server.features.crews.handlers.keyed_id",
        lambda kind, *key: "crew_5f3a9c1e07b2" if kind == "crew" else keyed_id(kind, *key),
    )


async def choose(person, label):
    """From the open Crew's menu."""
    await person.press("f5")
    await person.sees("▸ Status")
    rows = person.find(f"  {label}  ")[1] - person.find("▸ Status")[1]
    await person.press(*["down"] * rows)
    await person.sees(f"▸ {label}")
    await person.press("enter")


async def test_a_crew_is_made_changed_stopped_started_and_removed(person, cockpit, puppets, looks_like, monkeypatch):
    await person.press("ctrl+n")
    await person.sees("f5 new Crew")
    await person.press("f5")
    await person.sees("New Crew", "Claude Code", "auto")
    await person.type("Scout\r")
    await person.sees("Crews", "on duty", "Crew menu")
    [crew] = (await cockpit.call(ListCrews())).crews
    await person.type("Watch the build\r")
    (await puppets.prompted(crew.task_id)).finish("I will.")
    await person.sees("I will.")

    await choose(person, "Settings")
    await person.sees("Settings of Scout", "Claude Code", "every 30 min")
    await looks_like(person, "crew-settings")
    await person.press("up", "right", "enter")
    await person.sees("Saved.")
    changed = (await cockpit.call(GetCrew(crew="Scout"))).crew
    assert (changed.member_trust, changed.heartbeat, changed.agent) == ("strict", crew.heartbeat, crew.agent)

    await choose(person, "AGENTS.md")
    await person.sees("# Confirm first")
    await person.type("Be kind.\r")
    await person.sees("Saved and committed")
    assert "Be kind." in Path(crew.home, "AGENTS.md").read_text()

    await choose(person, "Stop")
    await person.sees("its queue waits")
    await person.type("Later\r")
    await person.sees("» Later", "held")
    await person.press("ctrl+r")
    assert (await puppets.prompted(crew.task_id)).prompts == ["Later"]

    monkeypatch.setattr("cockpit_server.features.crews.homes.trash", lambda home: False)
    await choose(person, "Remove")
    await person.sees("Remove Scout")
    await person.press("down", "enter")
    await person.sees("Removed Scout. Its home stays at ~/.cockpit/crews/", "No tasks yet.")


async def test_a_failed_delivery_and_one_in_doubt_each_take_one_key(server, open_app, cockpit, puppets, looks_like):
    person = await open_app(MEDIUM)
    crew = (await cockpit.call(CreateCrew(name="Scout", agent_type="claude"))).crew
    await cockpit.call(SelectTask(task_id=crew.task_id))

    async def die(puppet):
        puppet.finish(failure=Failure(ErrorReason.PROCESS_EXITED, "Claude Code exited with status 1."))
        raise OSError

    puppets.before_send = die
    await cockpit.call(SendToCrew(crew="Scout", text="Check the build"))
    await person.sees("retrying", "retry now", "unconfirmed")
    await cockpit.call(SendToCrew(crew="Scout", text="And the docs"))
    await person.sees("held")
    await looks_like(person, "crew-retrying")
    await person.press("f5")
    await person.sees("1 queued · 1 unconfirmed")
    await looks_like(person, "crew-menu")
    await person.press("escape")

    puppets.before_send = None
    await person.click("» Check the build")
    await person.press("r")
    await until(lambda: puppets.prompts(crew.task_id) == ["Check the build"] * 2)


def test_wrappers_are_for_the_agent_and_not_shown():
    assert unwrapped('<message author="Ann" role="member">Hi <b></message>') == "Hi <b>"
    notice = "<cockpit_notice>Child task task_1 was removed.</cockpit_notice>"
    assert unwrapped(f'{notice}\n<task_info task_id="task_1" task="A &amp; B" />') == "A & B was removed."
    assert unwrapped("Fix <b>this</b>") == "Fix <b>this</b>"
