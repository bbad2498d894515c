"""Recognises a task's uses of the `cockpit` command and of Cockpit's MCP tools.

The gate lets these through without approval, because the server judges the resulting call itself (`cockpit_calls`).
The server must then know that no person has seen the call. A call from a program that the owner has approved looks the
same, so the verbs and tools that passed the gate are remembered for as long as the task's agent runs.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cockpit_server
from cockpit_server.core.dispatch import Caller, VerbOf
from cockpit_server.features.rules.actions import Action
from cockpit_server.features.rules.programs import SHELLS
from cockpit_server.features.rules.requests import is_for_rules
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.home import PORT_VARIABLE, TASK_ID_VARIABLE
from cockpit_server.protocol.requests import Resolution, TurnRequest
from cockpit_server.protocol.rules import GRANT_PREFIX, RUN
from cockpit_server.tasks.interface import Decision, LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord

Verb = tuple[str, ...]  # a command's family and verb, or a tool's name

_PROGRAM = "cockpit"
STARTING_TOOLS = ("mcp__cockpit__cockpit_task", "mcp__cockpit__task")
TOOLS = (*STARTING_TOOLS, "mcp__cockpit__cockpit_ask", "mcp__cockpit__cockpit_talk")
# After or under these, `cockpit` may be another program, or run in another environment or with hidden arguments.
_REDIRECTING = {*SHELLS, ".", "autoload", "doas", "env", "eval", "set", "setopt", "source", "sudo", "xargs"}
# Any other variable may hold a secret, which the command would pass on.
_HARMLESS_VARIABLES = {TASK_ID_VARIABLE, PORT_VARIABLE, "HOME", "PWD", "USER", "?", "$", *"0123456789"}


class CockpitCommands:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self.verb_of: VerbOf = lambda _: None  # only the CLI knows its commands
        # The hashes of the command lines that have passed the gate, by task and verb.
        self._passed: dict[str, dict[Verb, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._given_tools: set[str] = set()
        parts = (tasks.home.bin, Path(sys.prefix), Path(cockpit_server.__file__).parent)
        self._parts_of_program = [part.resolve() for part in parts]
        tasks.on.starting.append(self._start)
        tasks.on.decided.add(self._on_decided)
        tasks.on.removing.add(self._forget)

    def calls_cockpit(self, record: TaskRecord, action: Action, line: Sequence[Action]) -> bool:
        if action.tool in TOOLS:  # an MCP server of that name may be anybody's, unless Cockpit added it
            return record.id in self._given_tools
        if not (action.words and action.words[0] in (_PROGRAM, str(self._tasks.home.bin / _PROGRAM))):
            return False
        if self._verb(action) is None or any(map(_may_redirect, line)) or self._may_edit_program(record):
            return False
        from cockpit_server.features.rules.shell import variables_in  # the parser is slow to load

        return variables_in(action.line) <= _HARMLESS_VARIABLES

    def record_passed(self, record: TaskRecord, actions: Sequence[Action]) -> None:
        """Remember that these actions have reached the gate."""
        for action in actions:
            if verb := self._verb(action):
                self._passed[record.id][verb].add(hash(action.line or action.tool))

    def unreviewed(self, caller: Caller) -> list[Action]:
        """Return the actions that may have made this call without a person seeing it.

        If a person approved, there are none.
        """
        record = self._tasks.get(caller.acting_task(None))
        passed = self._passed.get(record.id, {})
        directory = Path(caller.directory or record.directory)
        if caller.argv is None:
            return [Action(tool, "", (directory,)) for tool in TOOLS if passed.get((tool,))]
        words = (_PROGRAM, *caller.argv)
        return (
            [Action(RUN, " ".join(words), (directory,), words)] if passed.get(self.verb_of(caller.argv) or ()) else []
        )

    def _verb(self, action: Action) -> Verb | None:
        return self.verb_of(action.words[1:]) if action.words else (action.tool,)

    def _may_edit_program(self, record: TaskRecord) -> bool:
        """Whether the task could edit Cockpit's own code, as in a checkout of Cockpit or a folder above its
        installation.
        """
        folders = [folder.resolve() for folder in (Path(record.directory), *record.extra_folders)]
        return record.approval_mode is not ApprovalMode.SUPERVISED and any(
            folder.is_relative_to(part)
            or (part.is_relative_to(folder) and RUN_FROM.isdisjoint(part.relative_to(folder).parts))
            for folder in folders
            for part in self._parts_of_program
        )

    def _on_decided(self, record: TaskRecord, request: TurnRequest, decision: Decision) -> None:
        """A person who has approved the whole line, now or "always", is not asked about it again."""
        is_allowed = decision.resolution in (Resolution.ALLOWED, Resolution.ALLOWED_ALWAYS)
        is_by_person = all(rule_id.startswith(GRANT_PREFIX) for rule_id in decision.rule_ids)
        if is_allowed and is_by_person and is_for_rules(request):
            for lines in self._passed.get(record.id, {}).values():
                lines -= {hash(request.detail), hash(request.tool)}

    async def _start(self, record: TaskRecord, extras: LaunchExtras) -> None:
        self._forget(record)
        if self._tasks.settings.read_last_good()["agents.mcp"]:
            self._given_tools.add(record.id)

    def _forget(self, record: TaskRecord) -> None:
        self._passed.pop(record.id, None)
        self._given_tools.discard(record.id)


def _may_redirect(action: Action) -> bool:
    program = (action.words[0] if action.words else None) or ""
    name = program.rpartition("/")[2]
    is_finding_to_run = name == "find" and not {"-exec", "-ok"}.isdisjoint(action.words)
    return bool(action.uncertainty) or "=" in program or name in _REDIRECTING or is_finding_to_run
