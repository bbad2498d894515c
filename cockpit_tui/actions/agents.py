"""Change the model, agent, account or interface of a task, and branch or import a conversation."""

from cockpit_server.protocol.accounts import AUTO_ACCOUNT, DEFAULT_ACCOUNT
from cockpit_server.protocol.agents import AgentInfo, Capability, FoundConversation, ModelChoice
from cockpit_server.protocol.operations.accounts import ListAccounts
from cockpit_server.protocol.operations.moving import (
    Alternative,
    ContinueWith,
    FindConversations,
    ImportConversation,
    ListAlternatives,
    SetTaskAccount,
    TakeBack,
    TakeOver,
)
from cockpit_server.protocol.operations.server import ListAgents, ListModels
from cockpit_server.protocol.operations.turns import SetModel
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task, show
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation, current_mark
from cockpit_tui.dialogs.new_task import NewTaskForm
from cockpit_tui.rendering.labels import MINUTE, duration
from cockpit_tui.rendering.status import name_of, state_of

TITLE_CHARACTERS = 50
FOUND_CONVERSATIONS = 200


async def choose_model(context: Context, task: Task, named: str = "") -> None:
    """`named` is a model, an agent, or an agent and then its model."""
    agent_type, model = task.agent_type, named
    first, _, rest = named.partition(" ")
    if named and any(agent.agent_type == first for agent in await _agents(context)):
        agent_type, model = first, rest.strip()
    if model:
        await _set_model(context, task, SetModel(task_id=task.id, agent_type=agent_type, model=model))
    else:
        await _pick_model(context, task, agent_type)


async def choose_account(context: Context, task: Task) -> None:
    environment, in_use = context.session.environment, task.account or DEFAULT_ACCOUNT

    async def load() -> list[Choice[str]]:
        accounts = (await context.call(ListAccounts(agent_type=task.agent_type, environment=environment))).accounts
        listed = [Choice(it.name, it.name, state_of(it), current_mark(it.name == in_use)) for it in accounts]
        return [*listed, Choice(AUTO_ACCOUNT, AUTO_ACCOUNT, "the one with the most room")]

    if not (account := await context.open_dialog(Chooser(f"Account of {task.name}", load))):
        return
    warning = confirmation(f"Move {task.name} to {account}?", "Its running turn is stopped.", "Move")
    if not context.session.state.tasks.get(task.id, task).turn_id or await context.open_dialog(warning):
        moved = await context.call(SetTaskAccount(task_id=task.id, account=account, environment=environment))
        context.notify(f"{task.name} uses the account {moved.account}.")


def offered_alternative(context: Context) -> Alternative | None:
    """The account or agent that the banner suggests at a usage limit, if actions currently apply to the open task."""
    is_open = context.task is not None and context.task.id == context.session.navigation.task_id
    return context.screen.centre.banner.alternative if is_open and context.screen.is_centre_shown else None


async def continue_with(context: Context, alternative: Alternative) -> None:
    if (task := context.task) and context.claim(task.id):
        await _continue(context, task, alternative)


async def choose_alternative(context: Context, task: Task) -> None:
    async def load() -> list[Choice[Alternative]]:
        return [
            Choice(it, name_of(it), it.provider, "" if it.used_percent is None else f"{it.used_percent:.0f}% used")
            for it in await context.call(ListAlternatives(task_id=task.id, environment=context.session.environment))
        ]

    message = "The conversation is sent to the provider that you choose."
    if alternative := await context.open_dialog(Chooser(f"Continue {task.name} with", load, message=message)):
        await _continue(context, task, alternative)


async def branch(context: Context, task: Task) -> None:
    if branched := await context.open_dialog(NewTaskForm(context.session, "", source=task)):
        enter_task(context, branched)


async def import_conversation(context: Context) -> None:
    session = context.session

    async def load() -> list[Choice[FoundConversation]]:
        choices = []
        for it in await context.call(FindConversations(limit=FOUND_CONVERSATIONS, environment=session.environment)):
            age, _ = duration(session.clock() - it.updated_at, MINUTE)
            detail = f"{it.agent_type} in {session.shorten(it.directory)}"
            choices.append(Choice(it, one_line(it.title, TITLE_CHARACTERS), detail, (age, "muted")))
        return choices

    if found := await context.open_dialog(Chooser("Import a conversation", load, search_hint="Search conversations")):
        session_id, agent_type = found.session_id, found.agent_type
        copying = ImportConversation(session_id=session_id, agent_type=agent_type, environment=session.environment)
        show(context, await context.call(copying))


async def take_over(context: Context, task: Task) -> None:
    show(context, task)
    context.screen.centre.close_panels()
    draft = context.screen.composer.text
    context.notify(f"Handing {task.name} to its agent's own interface…")
    await context.call(TakeOver(task_id=task.id, environment=context.session.environment))
    navigation, screen = context.session.navigation, context.screen
    await navigation.changed.until(lambda: navigation.task_id != task.id or screen.centre.terminal.display)
    # A sentence that was begun meanwhile must not end in the terminal.
    if navigation.task_id == task.id and screen.active is screen.composer and screen.composer.text == draft:
        screen.go_to(screen.centre.terminal)
    context.notify("Quitting it brings you back.")


async def take_back(context: Context, task: Task) -> None:
    await context.call(TakeBack(task_id=task.id))


async def _continue(context: Context, task: Task, alternative: Alternative) -> None:
    agent_type, account, environment = alternative.agent_type, alternative.account, context.session.environment
    await context.call(ContinueWith(task_id=task.id, agent_type=agent_type, account=account, environment=environment))
    context.notify(f"{task.name} goes on with {name_of(alternative)}.")


async def _pick_model(context: Context, task: Task, agent_type: str) -> None:
    """Each other agent gets only one row, because listing an agent's models starts that agent."""
    is_own = agent_type == task.agent_type

    async def load() -> list[Choice[ModelChoice | AgentInfo]]:
        models = await context.call(ListModels(agent_type=agent_type, environment=context.session.environment))
        others = (agent for agent in await _agents(context) if is_own and agent.agent_type != agent_type)
        choices: list[Choice[ModelChoice | AgentInfo]] = [
            Choice(it, it.label, it.description, current_mark(is_own and it.id == task.model)) for it in models
        ]
        return choices + [Choice(it, f"{it.label}…", "move the conversation there") for it in others]

    heading = f"Model of {task.name}" if is_own else f"Move {task.name} to {agent_type}"
    chosen = await context.open_dialog(Chooser(heading, load, search_hint="Search models"))
    if isinstance(chosen, AgentInfo):
        await _pick_model(context, task, chosen.agent_type)
    elif chosen and (effort := await _pick_effort(context, chosen, task.effort if is_own else None)) is not None:
        change = SetModel(task_id=task.id, agent_type=agent_type, model=chosen.id, effort=effort or None)
        await _set_model(context, task, change)


async def _pick_effort(context: Context, model: ModelChoice, effort: str | None) -> str | None:
    if not model.efforts:
        return ""
    choices = [
        Choice("", "Leave it as it is"),
        *(Choice(it, it, aside=current_mark(it == effort)) for it in model.efforts),
    ]
    return await context.open_dialog(Chooser(f"Effort of {model.label}", choices))


async def _set_model(context: Context, task: Task, change: SetModel) -> None:
    if (await context.call(change)).pending_agent_switch:
        context.notify(f"{task.name} moves to {change.agent_type} with your next message.")
    else:
        context.notify(f"{task.name} uses {change.model} from its next turn.")


async def _agents(context: Context) -> list[AgentInfo]:
    agents = await context.call(ListAgents(environment=context.session.environment))
    return [agent for agent in agents if agent.installed and Capability.MODELS in agent.capabilities]
