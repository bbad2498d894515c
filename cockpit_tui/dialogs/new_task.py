"""The form that starts a task with a chosen agent, location and model."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from textual.app import App

from cockpit_server.protocol.agents import AgentInfo, Capability, ModelChoice, UiMode
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.accounts import ListAccounts
from cockpit_server.protocol.operations.forge import CreateFromForge
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.server import ListAgents, ListModels
from cockpit_server.protocol.operations.settings import SetSetting, SettingValue
from cockpit_server.protocol.operations.specialists import Delegate, ListProfiles
from cockpit_server.protocol.operations.worktrees import PreviewWorktree
from cockpit_server.protocol.specialists import Profile
from cockpit_server.protocol.studio import MASTER, StudioKind
from cockpit_server.protocol.tasks import Task
from cockpit_tui.dialogs.dialog import Dialog
from cockpit_tui.dialogs.folder_trust import ask_about_trust
from cockpit_tui.dialogs.form import Field, Form, Option, Selector
from cockpit_tui.dialogs.worktrees import CURRENT_BASE, TYPED_BASE, base_options, copy_question
from cockpit_tui.panes.composer import mode_label
from cockpit_tui.rendering.status import MODE_MEANINGS, state_of
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.modes import PLAN, Mode, after, modes_of
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.prompt_field import PromptField, Recipient, recipient_for
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

WORKTREE_SETTING = "app.newTaskWorktree"
_NO_FOLDER = "a temporary folder"
_DEFAULT = Option(None, "default")
_ROUTED = Option("", "smart routing", "a model chooses agent, model and effort")
_ANY_ACCOUNT = Option(None, "auto", "the one with the most room")
_NO_SPECIALIST = Option(None, "none")
_INTERFACES = {UiMode.VISUAL: "Cockpit draws the conversation", UiMode.TERMINAL: "the agent's own screen"}
_WORKTREE = [Option(None, "no", "work in the folder itself"), Option("", "yes", "a new branch in its own folder")]
_PLAN = Option(PLAN, PLAN, "changes nothing until you accept a plan")
_SAVED_AS = "new-task", "choices"


class _AgentChoices(Model):
    mode: str | None = None
    model: str | None = None
    model_label: str = ""
    effort: str | None = None
    default_mode: str | None = None  # the setting at the time. A later change of it outranks `mode`


class _Choices(Model):
    """What was last started from the form."""

    agent_type: str | None = None
    default_agent: SettingValue = None  # the setting at the time. A later change of it outranks `agent_type`
    by_agent: dict[str, _AgentChoices] = {}


@dataclass(frozen=True)
class WorkLocation:
    label: str
    detail: str = ""
    folder: str | None = None  # the Folder field's first value; None if Cockpit provides the folder
    fields: dict[str, Any] = field(default_factory=dict)  # arguments for `CreateTask`
    host: str | None = None


def _folder_locations(session: Session, directory: str) -> list[WorkLocation]:
    projects = (
        WorkLocation(project.name, "a project", session.shorten(project.folders[0]), {"project": project.id})
        for project in session.state.projects.values()
    )
    return [WorkLocation("a folder", folder=session.shorten(directory)), *projects]


def _other_locations(session: Session) -> list[WorkLocation]:
    return [
        *(WorkLocation(host, "another machine", folder="", host=host) for host in session.hosts.online),
        WorkLocation("the Master's folder", "to help run your other tasks", fields={"directory": MASTER}),
        WorkLocation("a model Studio", "to make a 3D model", fields={"studio": StudioKind.MODEL}),
        WorkLocation("a picture book Studio", "to make a picture book", fields={"studio": StudioKind.PICTUREBOOK}),
    ]


class _AgentSelector(Selector):
    def __init__(self, prompt: TextField) -> None:
        super().__init__([_DEFAULT])
        self._prompt = prompt

    def cycle(self, step: int) -> None:
        """Once there is a prompt, do not wrap around backwards to Terminal, which would run it as a command."""
        if self._index + step >= 0 or not self._prompt.text.strip():
            super().cycle(step)


def _default_agent(session: Session, last: _Choices) -> object:
    """The agent last started from this form, or else the default one, or else that of the owner's newest task."""
    own = (
        task
        for task in session.state.tasks.values()
        if not (task.created_by_task_id or task.kept_by or task.is_fleet or task.profile)
        and Capability.COMMAND not in task.capabilities
    )
    newest = max(own, key=lambda task: task.created_at, default=None)
    default = session.state.settings.get("agents.default")
    if last.agent_type is not None and last.default_agent == default:
        return last.agent_type
    return default or (newest and newest.agent_type)


class NewTaskForm(Form[Task]):
    """It opens with the agents that the app knows, if any, so that typing can begin before the server lists them."""

    def __init__(
        self,
        session: Session,
        prompt: Draft | str,
        source: Task | None = None,
        *,
        is_from_forge: bool = False,
        folder: str | None = None,
    ) -> None:
        """With a `source`, the task begins with a copy of its conversation."""
        self._session = session
        self._source = source
        self._item = TextField(placeholder="its number or address", multiline=False) if is_from_forge else None
        self._crew_key = None if source or is_from_forge else session.keys["crew.menu"]
        self.wants_crew = False  # whether it was closed to open the form for a new Crew
        self._agents: dict[str | None, AgentInfo] = {}
        self._models: dict[str | None, ModelChoice] = {}
        self._profiles: dict[str | None, Profile] = {}
        self._locations = _folder_locations(session, source.directory if source else folder or str(session.directory))
        self._locations += [] if source or is_from_forge else _other_locations(session)
        self._has_agents = asyncio.Event()
        self._agents_host: str | None = None
        self._written_for_agent = ""  # the prompt, as it was when Terminal was chosen

        self._last = session.saved.latest(*_SAVED_AS, _Choices) or _Choices()
        self._first_draft = Draft.of(prompt) if isinstance(prompt, str) else prompt
        self._wanted_mode: str | None = None if source else session.modes.chosen.get(None)

        recipient = Recipient(session.subject_of(source.id if source else None))
        self.prompt = PromptField(session, recipient, self._first_draft).add_class("prompt")
        self._task_name = TextField(placeholder="made from the prompt", multiline=False)
        self._agent = _AgentSelector(self.prompt)
        self._specialist = Selector([_NO_SPECIALIST])
        self._interface = Selector([_DEFAULT])
        self._where = Selector([Option(str(index), it.label, it.detail) for index, it in enumerate(self._locations)])
        self._folder = TextField(self._location.folder or "", placeholder=_NO_FOLDER, multiline=False)
        self._worktree = Selector(_WORKTREE, "" if session.state.settings.get(WORKTREE_SETTING) else None)
        self._base = Selector([CURRENT_BASE, TYPED_BASE])
        self._typed_base = TextField(placeholder="such as origin/release or v2.1", multiline=False)
        self._mode = Selector([_DEFAULT])
        self._model = Selector([_DEFAULT])
        self._effort = Selector([_DEFAULT])
        self._account = Selector([_ANY_ACCOUNT])
        self._context_note = TextField(placeholder="what the reviewer cannot read in the files")
        self._changes = TextField(placeholder="the proposed changes, one on each line")
        fields: dict[str, Field] = {
            **({"Issue or PR": self._item} if self._item is not None else {}),
            "Prompt": self.prompt,
            "Agent": self._agent,
            "Interface": self._interface,
            "Works in": self._where,
            "Folder": self._folder,
            "Worktree": self._worktree,
            "Base": self._base,
            "Ref": self._typed_base,
            "Mode": self._mode,
            "Model": self._model,
            "Effort": self._effort,
            "Account": self._account,
            "Specialist": self._specialist,
            "Context": self._context_note,
            "Changes": self._changes,
            "Name": self._task_name,
        }
        super().__init__(f"Branch from {source.name}" if source else "New task", fields, self._create, "start")
        self.show_field(self._where, len(self._locations) > 1)
        self._ask_for_context(False)
        self._fit_base()
        self._agent.changed.subscribe(self._fit_agent)
        self._interface.changed.subscribe(self._fit_fields)
        self._specialist.changed.subscribe(self._fit_specialist)
        self._where.changed.subscribe(self._fit_location)
        self._worktree.changed.subscribe(self._fit_base)
        self._base.changed.subscribe(self._fit_base)
        self._model.changed.subscribe(self._fit_model)
        self._mode.changed.subscribe(self._keep_mode)
        self._fit_prompt()

    @property
    def draft(self) -> Draft:
        return self.prompt.draft if self.prompt.is_mounted else self._first_draft

    @property
    def _chosen(self) -> AgentInfo | None:
        return self._agents.get(self._agent.value)

    @property
    def _runs_command(self) -> bool:
        return self._chosen is not None and Capability.COMMAND in self._chosen.capabilities

    @property
    def _next_mode(self) -> Mode | None:
        """Where the mode's key leads. Outside the prompt, that key goes to the previous field."""
        if self.text_field is not self.prompt:
            return None
        if not self._agents:  # keys may come before the server's answer
            modes = self._session.modes
            return after(self._wanted_mode or modes.shown(None), modes.offered(None))
        mode = self.shown_value(self._mode)
        return after(mode, modes_of(self._chosen)) if mode and self._chosen else None

    @property
    def _location(self) -> WorkLocation:
        return self._locations[int(self._where.value or 0)]

    @property
    def _client(self) -> Client:
        return self._session.hosts.client_of(self._location.host)

    @property
    def _directory(self) -> str | None:
        typed = self._folder.text
        return self._session.resolve(typed) if typed and not self._location.host else typed or None

    async def open(self, app: App[None]) -> Task | None:
        with self._session.drafts.lending(self.prompt.recipient.subject, lambda: self.draft):
            return await super().open(app)

    def on_text_area_changed(self, changed: TextField.Changed) -> None:
        if changed.text_area is self._folder:
            if self._base.value != TYPED_BASE.value:  # each folder has its own branches
                self._base.set_choices([CURRENT_BASE, TYPED_BASE])
            self._fit_prompt()

    def on_mount(self) -> None:
        if known := list(self._session.modes.agents.values()):
            self._show_agents(known)
        start(self, self._load_agents, group="agents")

    def usable_keys(self) -> list[tuple[str, str]]:
        return [*super().usable_keys(), *([(self._crew_key, "new Crew")] if self._crew_key else [])]

    def press(self, key: str) -> bool:
        if key == self._session.keys["composer.mode"] and (mode := self._next_mode):
            self._wanted_mode = mode
            self._mode.show(mode)
            self._fit_prompt()
            return True
        if key != self._crew_key or self._is_submitting:
            return super().press(key)
        self.wants_crew = True
        self.finish(None)
        return True

    def entered(self, field: Field) -> None:
        self._fit_prompt()
        # Listing models or accounts starts the agent briefly, so it waits until the field gets the focus.
        if field is self._model and self._chosen and not self._models:
            self._model.set_choices([replace(self._model.option, detail="loading the others…")])
            start(self, self._load_models, self._chosen, group="models")
        elif field is self._account and self._chosen and self._account.value is None:
            start(self, self._load_accounts, self._chosen, group="accounts")
        elif field in (self._worktree, self._base):
            start(self, self._load_bases, group="bases")
        elif field is self._specialist:
            start(self, self._load_profiles, group="profiles")  # each folder has its own

    async def _load_agents(self) -> None:
        await self._session.connection.until_started()
        with self.showing_errors():
            agents = await self._client.call(ListAgents(environment=self._session.environment))
            if agents != list(self._agents.values()):  # or it would undo what has been chosen meanwhile
                self._show_agents(agents)
        self._has_agents.set()

    def _show_agents(self, agents: list[AgentInfo]) -> None:
        self._agents = {agent.agent_type: agent for agent in agents}
        default = self._agent.value or (
            self._source.agent_type if self._source else _default_agent(self._session, self._last)
        )
        options = [
            Option(agent.agent_type, agent.label, "" if agent.installed else f"not found: {agent.install_hint}")
            for agent in agents
            if agent.installed or agent.agent_type == default
        ]
        routing = [_ROUTED] if self._session.state.settings.get("smartRouting.model") and not self._source else []
        self._agent.set_choices([*options, *routing], str(default))
        self._fit_agent()

    async def _load_models(self, agent: AgentInfo) -> None:
        with self.showing_errors():
            listing = ListModels(agent_type=agent.agent_type, environment=self._session.environment)
            self._models = {model.id: model for model in await self._client.call(listing)}
        listed = {model.id: Option(model.id, model.label, model.description) for model in self._models.values()}
        remembered = {self._model.value: replace(self._model.option, detail="")}
        self._model.set_choices(list(({None: _DEFAULT} | remembered | listed).values()), self._model.value)
        self._fit_model()

    async def _load_accounts(self, agent: AgentInfo) -> None:
        with self.showing_errors():
            listing = ListAccounts(agent_type=agent.agent_type, environment=self._session.environment)
            accounts = (await self._client.call(listing)).accounts
            self._account.set_choices([_ANY_ACCOUNT, *(Option(it.name, it.name, state_of(it)) for it in accounts)])

    async def _load_bases(self) -> None:
        with self.showing_errors():
            if self._directory:
                preview = await self._client.call(PreviewWorktree(directory=self._directory))
                self._base.set_choices(base_options(preview), self._base.value)

    async def _load_profiles(self) -> None:
        with self.showing_errors():
            listing = ListProfiles(folder=self._directory, environment=self._session.environment)
            self._profiles = {it.name: it for it in (await self._session.client.call(listing)).profiles}
            options = (Option(it.name, it.name, it.description) for it in self._profiles.values())
            self._specialist.set_choices([_NO_SPECIALIST, *options], self._specialist.value)

    def _fit_agent(self) -> None:
        for slot in ("models", "accounts"):
            self.workers.cancel_group(self, slot)
        self._models = {}
        last = (None if self._source else self._last.by_agent.get(self._agent.value or "")) or _AgentChoices()
        self._model.set_choices([Option(last.model, last.model_label) if last.model else _DEFAULT])
        self._account.set_choices([_ANY_ACCOUNT])
        if agent := self._chosen:
            self._interface.set_choices([Option(mode, mode, _INTERFACES[mode]) for mode in agent.ui_modes])
            modes = [_PLAN if mode == PLAN else Option(mode, mode, MODE_MEANINGS[mode]) for mode in modes_of(agent)]
            self._mode.set_choices(modes or [_DEFAULT], agent.default_approval_mode)
            self._mode.show(last.mode if last.default_mode == agent.default_approval_mode else None)
            self._mode.show(self._wanted_mode)
        self._written_for_agent = self.prompt.text.strip() if self._runs_command else ""
        self._fit_fields()
        self._fit_model(last.effort)

    def _keep_mode(self) -> None:
        """Plan mode stays when another agent is chosen, since losing it would let that agent change files."""
        self._wanted_mode = PLAN if self._mode.value == PLAN else None
        self._fit_prompt()

    def _fit_prompt(self) -> None:
        prompt, location = self.prompt, self._location
        directory = self._directory if location.folder is not None else None
        prompt.recipient = recipient_for(prompt.recipient.subject, self._chosen, directory, location.host)
        asking = "What should it do?" if self._item is None else "Optional: what to do about it"
        prompt.placeholder = "A command, or nothing for a shell" if self._runs_command else asking
        modes = modes_of(self._chosen) if self._chosen else []
        mode = next((mode for mode in modes if mode == self.shown_value(self._mode)), None)
        for box in self.query("#box"):
            box.border_subtitle = mode_label(mode, self._session.keys["composer.mode"] if self._next_mode else "")

    def _fit_fields(self) -> None:
        """Show only the fields that the agent supports. Hidden fields are not sent."""
        agent = self._chosen
        is_visual = agent is not None and self._interface.value == UiMode.VISUAL
        has_folder = self._location.folder is not None
        is_in_folder_here = has_folder and not self._location.host
        self.show_field(self._folder, has_folder)
        self.show_field(self._worktree, has_folder and self._item is None)
        self.show_field(self._interface, agent is not None and len(agent.ui_modes) > 1 and not self._source)
        self.show_field(self._account, agent is not None and agent.has_accounts)
        self.show_field(self._mode, is_visual)
        self.show_field(self._specialist, is_visual and is_in_folder_here and not self._source and self._item is None)
        for selector in (self._model, self._effort):
            self.show_field(selector, is_visual and agent is not None and Capability.MODELS in agent.capabilities)
        self._fit_base()
        self._fit_prompt()

    def _fit_base(self) -> None:
        has_worktree = self._location.folder is not None and (
            self._worktree.value is not None or self._item is not None
        )
        self.show_field(self._base, has_worktree)
        self.show_field(self._typed_base, has_worktree and self._base.value == TYPED_BASE.value)

    def _fit_specialist(self) -> None:
        profile = self._profiles.get(self._specialist.value)
        if profile and profile.runtime and profile.runtime != self._agent.value:
            self._agent.show(profile.runtime)
            self._fit_agent()
        self._ask_for_context(False)

    def _ask_for_context(self, is_needed: bool) -> None:
        for text_field in (self._context_note, self._changes):
            self.show_field(text_field, is_needed)

    def _fit_location(self) -> None:
        location = self._location
        self._folder.set_text(location.folder or "")
        self._folder.placeholder = (
            f"a full path on {location.host}, or else {_NO_FOLDER}" if location.host else _NO_FOLDER
        )
        self._fit_fields()
        if location.host != self._agents_host:  # each machine has its own agents
            self._agents_host = location.host
            start(self, self._load_agents, group="agents")

    def _fit_model(self, effort: str | None = None) -> None:
        offered = self._models.get(self._model.value) or self._chosen
        efforts = dict.fromkeys([*(offered.efforts if offered else []), *filter(None, [effort])])
        self._effort.set_choices([_DEFAULT, *(Option(it, it) for it in efforts)], effort or self._effort.value)

    async def _create(self) -> Task:
        await self._has_agents.wait()  # or a quick enter would start without what is remembered
        session, sent, location = self._session, self.prompt.as_sent(), self._location
        prompt, mode, base = sent.text, self.shown_value(self._mode), self.shown_value(self._base)
        if self._written_for_agent and self._written_for_agent in self.prompt.text:
            self._written_for_agent = ""
            raise CockpitError(
                Code.INVALID_REQUEST, "Terminal runs this text in a shell. To run it, press enter again."
            )
        create = CreateTask(
            instruction=prompt,
            media=sent.images,
            name=self._task_name.text.strip() or None,
            command=prompt if self._runs_command and prompt.strip() else None,
            agent_type=self._agent.value or None,
            smart_routing=self._agent.value == _ROUTED.value,
            ui_mode=UiMode(interface) if (interface := self.shown_value(self._interface)) else None,
            worktree=self.shown_value(self._worktree),
            base=self._typed_base.text.strip() or None if base == TYPED_BASE.value else base,
            approval_mode=None if mode == PLAN else mode,
            plan=mode == PLAN,
            model=self.shown_value(self._model),
            effort=self.shown_value(self._effort),
            branch_from=self._source.id if self._source else None,
            account=self.shown_value(self._account),
            environment=session.environment,
            **{"directory": self._directory, **location.fields},
        )
        if self._item is not None:
            create = CreateFromForge.of(create, self._item.text)
        wants_worktree = self._worktree.value is not None
        if wants_worktree != bool(session.state.settings.get(WORKTREE_SETTING)):
            await session.client.call(SetSetting(key=WORKTREE_SETTING, value=wants_worktree))
        if not location.host:
            await ask_about_trust(session, create, self._open_above)
            await self._offer_to_copy(create)
        session.history.remember(self.prompt.draft)
        if self._agent.value is not None and not (self._runs_command or self._source):
            self._remember(self._agent.value)
        if profile := self.shown_value(self._specialist):
            return await self._delegate(profile, create)
        task = await session.outbox.create(create, session.hosts.client_of(location.host))
        return session.hosts.adopt(task, location.host) if location.host else task

    def _remember(self, agent_type: str) -> None:
        chosen = _AgentChoices(
            mode=self._mode.value,
            model=self._model.value,
            model_label=self._model.option.label,
            effort=self._effort.value,
            default_mode=self._chosen.default_approval_mode if self._chosen else None,
        )
        choices = _Choices(
            agent_type=agent_type,
            default_agent=self._session.state.settings.get("agents.default"),
            by_agent=self._last.by_agent | {agent_type: chosen},
        )
        self._session.saved.put(*_SAVED_AS, lambda: choices)

    async def _open_above(self, dialog: Dialog[bool]) -> bool | None:
        """Open a dialog over this form, unless the form was closed while the server was answering."""
        return None if self._answer.done() else await dialog.open(self.app)

    async def _offer_to_copy(self, create: CreateTask) -> None:
        if create.worktree is None:
            return
        preview = await self._client.call(PreviewWorktree(directory=create.directory, project=create.project))
        if preview.copying:
            if (is_wanted := await self._open_above(copy_question(preview))) is None:
                raise CockpitError(Code.WORKTREE_FAILED, "Nothing was started, and your prompt is kept.")
            if is_wanted:
                await self._client.call(preview.copying)

    async def _delegate(self, profile: str, create: CreateTask) -> Task:
        delegate = Delegate(
            profile=profile,
            task=create,
            parent_context=self._context_note.text,
            proposed_changes=[line for line in self._changes.text.split("\n") if line.strip()],
        )
        try:
            return await self._session.outbox.delegate(delegate)
        except CockpitError as error:
            if error.code != Code.REVIEW_CONTEXT_REQUIRED:
                raise
            self._ask_for_context(True)
            self.set_focus(self._context_note)
            raise CockpitError(error.code, "A review also needs the context and the proposed changes.") from None
