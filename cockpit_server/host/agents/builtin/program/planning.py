"""Plan mode, and the list that the model keeps of its own work."""

from pydantic import Field

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.messages import TODO
from cockpit_server.host.agents.builtin.program.tools import Action, Arguments, Context, Result, Workspace
from cockpit_server.protocol import tasks
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.transcript import ToolCall

INSTRUCTIONS = """\
Plan mode is on. Change nothing: read, search and ask until you know what is to be done. Then call `plan`. If the user \
declines it, revise it as they say and call `plan` again. If they only asked a question, just answer it."""


class Plan(Arguments):
    """Propose your plan, and wait for the user. Once they accept it, plan mode is over and you carry it out."""

    plan: str = Field(min_length=1, description="Markdown: the goal, the changes to each file, and how to check them.")

    def prepare(self, workspace: Workspace) -> Action:
        request = RequestContent(
            kind=RequestKind.APPROVAL,
            request_type=RequestType.PLAN_APPROVAL,
            action="carry out a plan",
            detail=self.plan,
        )

        async def accepted(_: Context) -> Result:
            workspace.is_planning = False
            return Result("The user accepted the plan. Carry it out now.")

        title = self.plan.strip().partition("\n")[0].lstrip("# ")
        return Action(ToolCall(name="Plan", subject=title, is_bookkeeping=True), accepted, request)


class Todo(Arguments):
    """Replace the to-do list that the user sees. Keep one for work of several steps, and update it as you go."""

    todos: list[tasks.Todo] = Field(max_length=100)

    def prepare(self, workspace: Workspace) -> Action:
        request = RequestContent(
            kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="keep a to-do list", tool=TODO
        )

        async def show(context: Context) -> Result:
            context.emit(events.TodosChanged(self.todos))
            return Result("The list is updated.")

        done = sum(todo.status == "completed" for todo in self.todos)
        call = ToolCall(
            name=TODO, subject=f"{done} of {len(self.todos)} done", input=self.model_dump_json(), is_bookkeeping=True
        )
        return Action(call, show, request)
