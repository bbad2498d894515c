"""On a new conversation of a task that has had one, with what `equip` gives."""

from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability, Equipment
from tests.server.agents.conformance.scenes import scene


def equip(interface, folder):
    skill = folder / "pickling/SKILL.md"
    skill.parent.mkdir()
    skill.write_text("---\nname: pickling\ndescription: How to keep GHERKINS\n---\nUse brine.\n")
    lists = {"tools": ["read", "bash"], "denied_tools": ["bash"]}
    return Equipment(
        **(lists if Capability.TOOL_LISTS in interface.capabilities else {}),
        skills=[str(skill)] if Capability.SKILLS in interface.capabilities else [],
    )


@scene(Capability.CLEAR, essential=True)
async def a_new_conversation_remembers_nothing(run):
    assert await run.ask("[[recall: PELICAN]]") == "RECALL: no"


@scene(Capability.TOOL_LISTS, essential=True)
async def a_tool_that_is_not_listed_or_is_denied_cannot_be_used(run):
    for action in ("shell: touch unlisted", "write: unlisted :: text"):
        await run.ask(f"[[{action}]]")
    assert not run.all(events.RequestRaised)
    assert not (run.workspace / "unlisted").exists()


@scene(Capability.SKILLS, essential=True)
async def the_model_hears_of_a_skill(run):
    assert await run.ask("[[recall: GHERKINS]]") == "RECALL: yes"


@scene()
async def the_largest_prompt_arrives_whole(run):
    ending = " [[recall: FIRSTWORD]]"
    assert await run.ask("FIRSTWORD ".ljust(limits.PROMPT_BYTES - len(ending), "x") + ending) == "RECALL: yes"
