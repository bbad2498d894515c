"""What a person may want to type next: the path of a file, a command, or an earlier prompt."""

from typing import Annotated

from pydantic import Field, StringConstraints

from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.operation import AbsolutePath, Environment, Query, Subscription

Limit = Annotated[int, Field(ge=1, le=1000)]


class SuggestFiles(Query[list[str]]):
    """The paths in a folder that are most like `text`, best first. They are relative, and a folder's ends with "/"."""

    op = "suggest.files"
    directory: AbsolutePath
    text: Annotated[str, StringConstraints(max_length=500)] = ""
    limit: Limit = 50
    environment: Environment | None = None  # for git


class SuggestCommands(Subscription[list[AgentCommand]]):
    """The slash commands of a task that has yet to start: at once the project's, and then those with the agent's own.

    Nothing in `directory` runs, because the agent is asked in an empty folder.
    """

    op = "suggest.commands"

    agent_type: str
    directory: AbsolutePath | None = None
    environment: Environment | None = None


class SuggestPrompts(Query[list[str]]):
    """What the owner last said to any task, newest first, and each text once."""

    op = "suggest.prompts"
    limit: Limit = 200
