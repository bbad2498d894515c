"""The checks on a Crew's own calls: changes to itself, new Crews, and anything that exceeds its approval mode.

A change that needs the owner's confirmation becomes a *proposal*. It waits as an Ask, and is applied once approved.
"""

from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher, keyed_id
from cockpit_server.features.crews import choices
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews, speaker_of
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Call, Change, Role
from cockpit_server.protocol.operations import crews
from cockpit_server.protocol.operations.crews import OnCrew
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.turns import ApproveRequest, SetApprovalMode
from cockpit_server.protocol.rights import ForCrew
from cockpit_server.protocol.text import visible
from cockpit_server.tasks.permission_checks import Checks, Confirmation


def register(checks: Checks, service: Crews) -> None:
    store, ceilings = service.store, service.ceilings

    def own(caller: Caller) -> CrewRecord:
        return store.find(None, caller)

    def limit_new_task(create: CreateTask, caller: Caller) -> None:
        if not service.tasks.find_created(create.create_key, caller):
            ceilings.limit_new_task(create, own(caller), caller)

    checks.targets[crews.SendToCrew] = lambda send, caller: [store.task(store.find(send.crew, caller))]
    checks.crew[crews.UpdateCrew] = lambda update, caller: _check_update(service, update, own(caller))
    checks.crew[crews.CreateCrew] = lambda create, caller: _check_creation(create, own(caller))
    checks.crew_mode[CreateTask] = limit_new_task
    checks.crew_mode[SetApprovalMode] = lambda change, caller: ceilings.check_mode(change, own(caller), caller)
    checks.crew_mode[ApproveRequest] = lambda approve, caller: ceilings.check_approval(approve, own(caller), caller)


def _check_update(service: Crews, update: crews.UpdateCrew, crew: CrewRecord) -> ForCrew | Confirmation:
    given = update.model_dump(mode="json", exclude_none=True, exclude={"crew"})
    mode, may_ignore_mode = update.approval_mode or crew.approval_mode, False
    spec = service.tasks.settings.agents().get(update.agent_type or "")
    if spec and spec.interface.approval_modes and spec.name != service.session_config(crew).agent_type:
        mode = update.approval_mode or choices.resolve_mode(
            spec, None, mode
        )  # even its most careful mode may allow more
        may_ignore_mode = not spec.keeps_to_modes and crew.approval_mode is not ApprovalMode.FULL_ACCESS
    if mode is not crew.approval_mode:
        given["approvalMode"] = mode.value
    if (
        mode.exceeds(crew.approval_mode)
        or may_ignore_mode
        or (update.member_trust, crew.member_trust) == ("colleagues", "strict")
    ):
        now = {"approvalMode": f"{crew.approval_mode} → ", "memberTrust": f"{crew.member_trust} → "}
        return Confirmation([f"{name}: {now.get(name, '')}{value}" for name, value in given.items()])
    return ForCrew.ANY_TURN if set(given) <= {"approvalMode", "memberTrust"} else ForCrew.PERSONS_TURN


def _check_creation(create: crews.CreateCrew, crew: CrewRecord) -> ForCrew | Confirmation:
    """A Crew can send work to any other, so creating one with a more permissive mode needs the owner's approval."""
    if create.approval_mode is None and ApprovalMode.AUTO.exceeds(crew.approval_mode):
        create.approval_mode = ApprovalMode.SUPERVISED
    if create.approval_mode is None or not create.approval_mode.exceeds(crew.approval_mode):
        return ForCrew.OWNERS_TURN
    given = create.model_dump(mode="json", exclude_none=True, exclude={"create_key", "environment"})
    return Confirmation(["Create a Crew", *(f"{name}: {value}" for name, value in given.items())], ForCrew.OWNERS_TURN)


_APPROVE, _DECLINE = "Approve", "Decline"


class Proposal(Model):
    crew_id: str
    op: str
    fields: dict[str, Any]


class Proposals:
    def __init__(self, crews: Crews, dispatcher: Dispatcher, background: Background) -> None:
        self._crews = crews
        self._dispatcher = dispatcher
        self._background = background
        self._waiting: dict[str, Proposal] = {}  # by Ask
        crews.asks.observers.add(self._on_ask_changed)

    async def load(self) -> None:
        rows = await self._crews.tasks.store.read("SELECT ask_id, body FROM crew_proposals ORDER BY rowid")
        self._waiting = {ask_id: Proposal.model_validate_json(body) for ask_id, body in rows}

    async def start(self) -> None:
        """Apply the proposals that were answered just before a crash."""
        for ask_id in list(self._waiting):
            if ask := await self._crews.asks.find(ask_id):
                self._on_ask_changed(ask)

    async def propose(self, crew: CrewRecord, call: Call[Any], changes: list[str]) -> CockpitError:
        """Ask the owner to approve the change, and return the error that tells the Crew so."""
        if isinstance(call, OnCrew):
            call.crew = crew.id
        ask_id = self._open_ask(crew, call, changes)
        await self._crews.tasks.store.settled()
        return CockpitError(
            Code.OWNER_CONFIRMATION_REQUESTED,
            "Nothing has changed yet: this waits for the owner's approval in Cockpit.",
            askId=ask_id,
            applied=False,
            changes=changes,
        )

    def _open_ask(self, crew: CrewRecord, call: Call[Any], changes: list[str]) -> str:
        """Return the id of the Ask. Proposing the same change again opens no second one."""
        crews = self._crews
        fields = call.model_dump(mode="json", exclude_defaults=True, exclude={"environment", "create_key"})
        proposal = Proposal(crew_id=crew.id, op=call.op, fields=fields)
        for ask_id, earlier in self._waiting.items():
            if earlier == proposal and ask_id in crews.asks.open:
                return ask_id
        task = crews.store.task(crew)
        ask = Ask(
            id=keyed_id("ask", crew.id, None),
            task_id=task.id,
            title=task.name,
            directory=task.directory,
            created_at=crews.tasks.now(),
            summary=self._summary(crew, changes),
            choices=[_DECLINE, _APPROVE],
            allow_input=False,
            owner_only=True,
        )
        self._waiting[ask.id] = proposal
        crews.tasks.store.write(
            "INSERT INTO crew_proposals VALUES (?, ?, ?)", ask.id, crew.id, proposal.model_dump_json()
        )
        crews.asks.add(ask)
        return ask.id

    def _summary(self, crew: CrewRecord, changes: list[str]) -> str:
        origins = [message.origin for message in self._crews.turns.messages(crew)]
        starters = dict.fromkeys(
            f"{origin.label} ({speaker_of(origin)})" if origin.label else f"the {speaker_of(origin)}"
            for origin in origins
        )
        facts = [*changes, f"Crew: {self._crews.store.task(crew).name}", f"Turn started by: {', '.join(starters)}"]
        # Shown as a code block, so that no name can be read as markup or pass for another line.
        lines = "\n".join(f"    {visible(fact).replace(chr(10), ' ')}" for fact in facts)
        return f"A Crew asks for a change that needs your approval.\n\n{lines}"

    def _on_ask_changed(self, ask: Ask) -> None:
        if ask.status is not AskStatus.PENDING and (proposal := self._waiting.pop(ask.id, None)):
            self._background.start(self._on_answered(ask, proposal))

    async def _on_answered(self, ask: Ask, proposal: Proposal) -> None:
        crews = self._crews
        is_approved = [answer.get("value") for answer in ask.answers] == [_APPROVE]
        outcome = await self._apply(ask, proposal) if is_approved else "was not approved by the owner. Nothing changed"
        crews.tasks.store.write("DELETE FROM crew_proposals WHERE ask_id = ?", ask.id)
        if crew := crews.store.by_id.get(proposal.crew_id):
            crews.notify(crew, f"The change that you asked for ({ask.id}) {outcome}.")

    async def _apply(self, ask: Ask, proposal: Proposal) -> str:
        """The change is dispatched as the owner's call, so that it is validated again against the current state."""
        call = self._dispatcher.calls[proposal.op]
        key = {"createKey": ask.id} if "create_key" in call.model_fields else {}
        change = call.model_validate(proposal.fields | key)
        assert isinstance(change, Change)
        try:
            await self._dispatcher.call(change, Caller(Role.APP))
        except CockpitError as error:
            return f"was approved by the owner, but could not be applied ({error.code})"
        return "was approved by the owner, and is applied"
