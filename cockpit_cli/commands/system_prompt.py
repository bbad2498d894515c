"""`system-prompt`"""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations.settings import (
    AddSystemPrompt,
    ListSystemPrompts,
    PromptMode,
    RemoveSystemPrompt,
)

system_prompts = Family("Keep system prompts for `task create --system-prompt`.")
PromptName = Annotated[str, Argument(metavar="NAME", help="The prompt's name.")]


@system_prompts.verb("list")
def list_system_prompts() -> ListSystemPrompts:
    """List the system prompts."""
    return ListSystemPrompts()


@system_prompts.verb("add")
def add_system_prompt(
    name: PromptName,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="The prompt.")] = None,
    file: Annotated[str | None, Option(metavar="PATH", help="Read the prompt from a file.")] = None,
    stdin: options.Stdin = False,
    mode: Annotated[PromptMode, Option(help="Whether it follows Cockpit's standard prompt or replaces it.")] = "append",
) -> AddSystemPrompt:
    """Save a system prompt."""
    return AddSystemPrompt(name=name, prompt=options.required_text("prompt", prompt, file, stdin), mode=mode)


@system_prompts.verb("remove")
def remove_system_prompt(name: PromptName) -> RemoveSystemPrompt:
    """Delete a system prompt."""
    return RemoveSystemPrompt(name=name)
