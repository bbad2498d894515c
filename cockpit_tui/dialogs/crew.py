"""The form that creates a Crew or edits its settings."""

from cockpit_server.protocol.agents import AgentInfo, ApprovalMode
from cockpit_server.protocol.crews import Crew, CrewDetail
from cockpit_server.protocol.operations.crews import CreateCrew, UpdateCrew
from cockpit_server.protocol.operations.server import ListAgents, ListModels
from cockpit_tui.dialogs.form import Field, Form, Option, Selector
from cockpit_tui.rendering.status import MODE_MEANINGS
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

_DEFAULT = Option("", "default")
_OFF = "off"
_CHECKS = [
    Option(_OFF, "off"),
    *(Option(str(minutes), f"every {minutes} min") for minutes in range(30, 241, 30)),
]
_SKIPPING = [Option("on", "skip", "while it says that nothing needs it"), Option(_OFF, "check anyway")]
_TRUST = [
    Option("colleagues", "colleagues", "they can have it change its settings"),
    Option("strict", "strict", "only you can"),
]


class CrewForm(Form[CrewDetail]):
    def __init__(self, session: Session, crew: Crew | None = None) -> None:
        self._session = session
        self._crew = crew
        self._agents: dict[str | None, AgentInfo] = {}
        self._has_models = False
        projects = [Option(project.id, project.name) for project in session.state.projects.values()]

        self._crew_name = TextField(crew.name if crew else "", placeholder="What is it called?", multiline=False)
        self._agent = Selector([_option_for(crew.agent.type if crew else None)])
        self._mode = Selector([_option_for(crew.agent.approval_mode if crew else None)])
        self._model = Selector([_option_for(crew.agent.model if crew else None)])
        self._effort = Selector([_option_for(crew.agent.effort if crew else None)])
        self._project = Selector([Option("", "its home"), *projects], crew.project_id if crew else None)
        self._settings: dict[str, Field] = {
            "Name": self._crew_name,
            "Agent": self._agent,
            "Mode": self._mode,
            "Model": self._model,
            "Effort": self._effort,
            "Works in": self._project,
        }
        if crew:
            heartbeat = crew.heartbeat
            self._checks = Selector(_CHECKS, str(heartbeat.interval_minutes) if heartbeat.enabled else _OFF)
            hours = f"{heartbeat.hours.start}-{heartbeat.hours.end}" if heartbeat.hours else ""
            self._hours = TextField(hours, placeholder="always, or such as 08:00-23:00", multiline=False)
            self._skipping = Selector(_SKIPPING, "on" if heartbeat.skip_when_settled else _OFF)
            self._trust = Selector(_TRUST, crew.member_trust)
            self._settings |= {
                "Checks": self._checks,
                "Hours": self._hours,
                "Settled": self._skipping,
                "Members": self._trust,
            }
        heading, verb = (f"Settings of {crew.name}", "save") if crew else ("New Crew", "start")
        super().__init__(heading, self._settings, self._save, verb)
        self._agent.changed.subscribe(self._fit_agent)

    def on_mount(self) -> None:
        start(self, self._load_agents)

    def entered(self, field: Field) -> None:
        # Listing models starts the agent briefly, so they are loaded only when the field gets the focus.
        if field is self._model and self._agent.value and not self._has_models:
            start(self, self._load_models, self._agent.value, group="models")

    async def _load_agents(self) -> None:
        chosen = self._agent.value or str(self._session.state.settings.get("agents.default"))
        with self.showing_errors():
            agents = await self._session.client.call(ListAgents(environment=self._session.environment))
            self._agents = {
                agent.agent_type: agent
                for agent in agents
                if agent.can_be_crew and (agent.installed or agent.agent_type == chosen)
            }
        if self._agents:
            self._agent.set_choices([Option(name, agent.label) for name, agent in self._agents.items()], chosen)
            self._fit_agent()

    async def _load_models(self, agent_type: str) -> None:
        with self.showing_errors():
            listing = ListModels(agent_type=agent_type, environment=self._session.environment)
            models = [Option(it.id, it.label, it.description) for it in await self._session.client.call(listing)]
            self._has_models = True
            _set_choices(self._model, models, self._model.value)

    def _fit_agent(self) -> None:
        agent, crew = self._agents[self._agent.value], self._crew
        kept = crew.agent if crew and crew.agent.type == agent.agent_type else None
        self.workers.cancel_group(self, "models")
        self._has_models = False
        modes = [Option(mode, mode, MODE_MEANINGS[mode]) for mode in agent.approval_modes]
        self._mode.set_choices(modes, crew.agent.approval_mode if crew else ApprovalMode.AUTO)
        _set_choices(self._model, [], kept.model if kept else None)
        _set_choices(self._effort, [Option(effort, effort) for effort in agent.efforts], kept.effort if kept else None)

    async def _save(self) -> CrewDetail:
        call, crew = self._session.client.call, self._crew
        chosen = {
            "name": self._crew_name.text,
            "agent_type": self._agent.value,
            "model": self._model.value,
            "effort": self._effort.value,
            "approval_mode": self._mode.value or None,
            "project": self._project.value,
        }
        if crew is None:
            return await call(CreateCrew.model_validate({**chosen, "environment": self._session.environment}))
        # Setting these two interrupts the Crew's session, so they are sent only if they have changed.
        current = {"approval_mode": crew.agent.approval_mode, "project": crew.project_id or ""}
        changes = {name: value for name, value in chosen.items() if current.get(name) != value}
        others = {
            "heartbeat": self._checks.value != _OFF,
            "heartbeat_interval": None if self._checks.value == _OFF else self._checks.value,
            "heartbeat_hours": self._hours.text.strip() or "always",
            "heartbeat_skip": self._skipping.value != _OFF,
            "member_trust": self._trust.value,
        }
        return await call(UpdateCrew.model_validate({"crew": crew.id, **changes, **others}))


def _option_for(value: str | None) -> Option:
    return Option(value, value) if value else _DEFAULT


def _set_choices(field: Selector, options: list[Option], value: str | None) -> None:
    """The current value is kept as an option even if the list lacks it, so that saving does not change it."""
    is_unlisted = value and all(option.value != value for option in options)
    field.set_choices([_DEFAULT, *([_option_for(value)] if is_unlisted else []), *options], value)
