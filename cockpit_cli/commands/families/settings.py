"""`settings` and `system-prompt`: what the person has configured."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.credentials import (
    GetCredential,
    RemoveCredential,
    StoreCredential,
    is_credential,
)
from cockpit_server.protocol.operations.settings import (
    AddSystemPrompt,
    GetSetting,
    ListSettings,
    ListSystemPrompts,
    PromptMode,
    RemoveSystemPrompt,
    ResetSetting,
    SetSetting,
)

app = Family("Read and change settings.toml.")
Key = Annotated[str, Argument(metavar="KEY", help="A key from `settings list`.")]


@app.verb("list")
def list_settings() -> ListSettings:
    """List every setting with its value."""
    return ListSettings()


@app.verb("describe")
@app.verb("get")
def get(key: Key) -> GetSetting | GetCredential:
    """Show a setting with its meaning, default and choices."""
    return GetCredential(key=key) if is_credential(key) else GetSetting(key=key)


@app.verb("set")
def set_setting(
    key: Key,
    value: Annotated[str | None, Argument(metavar="[VALUE]", help="The new value.")] = None,
    file: Annotated[str | None, Option("--file", "--key-file", metavar="PATH", help="Read it from a file.")] = None,
    stdin: options.Stdin = False,
) -> SetSetting | StoreCredential:
    """Change a setting, or store a key as agents.credential.PROVIDER."""
    if is_credential(key) and (value is not None or not (file or stdin)):
        raise CockpitError(Code.INVALID_OPTION, "Give a key by --stdin or --file: others can see an argument.")
    text = options.required_text("new value", value, file, stdin).strip()
    return StoreCredential(key=key, secret=text) if is_credential(key) else SetSetting(key=key, value=text)


@app.verb("reset")
def reset(key: Key) -> ResetSetting | RemoveCredential:
    """Give a setting its default again."""
    return RemoveCredential(key=key) if is_credential(key) else ResetSetting(key=key)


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
