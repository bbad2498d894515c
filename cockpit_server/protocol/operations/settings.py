"""Settings and system prompts."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, PromptText, Query
from cockpit_server.protocol.rights import ForTask, Rights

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
    rights = Rights(task=ForTask.ALLOWED)


class GetSetting(Query[Setting]):
    op = "settings.get"
    rights = Rights(task=ForTask.ALLOWED)
    key: str


class SetSetting(Change[Setting]):
    op = "settings.set"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    key: str
    value: str | int | bool


class ResetSetting(Change[Setting]):
    op = "settings.reset"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    key: str


PromptMode = Literal["append", "replace"]


class SystemPrompt(Model):
    name: str
    mode: PromptMode  # whether it follows Cockpit's standard prompt or stands alone
    source: Literal["default", "user"]
    prompt: str


class ListSystemPrompts(Query[list[SystemPrompt]]):
    op = "system-prompt.list"
    rights = Rights(task=ForTask.ALLOWED)


class AddSystemPrompt(Change[SystemPrompt]):
    op = "system-prompt.add"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    name: Annotated[str, StringConstraints(pattern=r"^\w[\w .-]{0,59}$")]
    prompt: PromptText
    mode: PromptMode = "append"


class RemoveSystemPrompt(Change[SystemPrompt]):
    op = "system-prompt.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    name: str
