"""Settings and system prompts."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import OWNER_OR_TASK, Change, PromptText, Query

SettingValue = str | int | bool | None


class Setting(Model):
    key: str
    value: SettingValue
    default: SettingValue
    description: str
    choices: list[str] = []
    problem: str | None = None  # why its line in the file cannot work. The description then begins with this too.


class ListSettings(Query[list[Setting]]):
    op = "settings.list"
    callers = OWNER_OR_TASK


class GetSetting(Query[Setting]):
    op = "settings.get"
    callers = OWNER_OR_TASK
    key: str


class SetSetting(Change[Setting]):
    op = "settings.set"
    callers = OWNER_OR_TASK
    key: str
    value: str | int | bool


class ResetSetting(Change[Setting]):
    op = "settings.reset"
    callers = OWNER_OR_TASK
    key: str


PromptMode = Literal["append", "replace"]


class SystemPrompt(Model):
    name: str
    mode: PromptMode  # whether it follows Cockpit's standard prompt or stands alone
    source: Literal["default", "user"]
    prompt: str


class ListSystemPrompts(Query[list[SystemPrompt]]):
    op = "system-prompt.list"
    callers = OWNER_OR_TASK


class AddSystemPrompt(Change[SystemPrompt]):
    op = "system-prompt.add"
    callers = OWNER_OR_TASK
    name: Annotated[str, StringConstraints(pattern=r"^\w[\w .-]{0,59}$")]
    prompt: PromptText
    mode: PromptMode = "append"


class RemoveSystemPrompt(Change[SystemPrompt]):
    op = "system-prompt.remove"
    callers = OWNER_OR_TASK
    name: str
