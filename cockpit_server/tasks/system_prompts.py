"""What an agent is told beyond its own system prompt. A user's prompts are Markdown files in the home."""

import re
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.store.files import write_whole
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.settings import (
    AddSystemPrompt,
    ListSystemPrompts,
    RemoveSystemPrompt,
    SystemPrompt,
)

STANDARD = """\
You run as a task in Cockpit, from which a person follows several agents. The `cockpit` command is on your PATH and \
prints JSON. To delegate, pipe an instruction to `cockpit task run --stdin --directory DIR`, which returns the \
child's report. It may first wait for the person, so give it a long timeout; `cockpit help task` explains the rest. \
For a decision that can wait for the person, run \
`cockpit ask --summary TEXT --choice A --choice B` and end your turn. `cockpit display --text TEXT` shows them \
a notice, and `cockpit html show --stdin` a page. Do not complete or remove tasks unless you were told to."""

_BUILT_IN = [
    SystemPrompt(name=name, prompt=prompt, mode="replace", source="default")
    for name, prompt in {
        "cockpit": STANDARD,
        "claude-code": "",  # the agent's own prompt and nothing else
        "codex-friendly": "Be warm and encouraging. Explain your choices as a good teammate would.",
        "codex-pragmatic": "Be brief and direct. Lead with the result, and name risks plainly.",
    }.items()
]
_FRONT_MATTER = re.compile(r"\s*--- *\n\s*mode *: *[\"']?(append|replace)[\"']?\s*\n--- *\n", re.IGNORECASE)


class SystemPrompts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def all(self) -> list[SystemPrompt]:
        return [*_BUILT_IN, *map(_read, self._files().values())]

    def find(self, name: str) -> SystemPrompt:
        if built_in := _find_built_in(name):
            return built_in
        if path := self._files().get(name.casefold()):
            return _read(path)
        raise CockpitError(
            Code.SYSTEM_PROMPT_NOT_FOUND, f"There is no system prompt {name!r}. See `cockpit system-prompt list`."
        )

    def compose(self, name: str | None) -> str:
        if name is None:
            return STANDARD
        chosen = self.find(name)
        return f"{STANDARD}\n\n{chosen.prompt}" if chosen.mode == "append" else chosen.prompt

    def add(self, add: AddSystemPrompt) -> SystemPrompt:
        if _find_built_in(add.name) or add.name.casefold() in self._files():
            raise CockpitError(Code.SYSTEM_PROMPT_EXISTS, f"The system prompt {add.name!r} exists already.")
        if not add.prompt.strip():
            raise CockpitError(Code.TEXT_REQUIRED, "The system prompt is empty.")
        write_whole(self._folder / f"{add.name}.md", f"---\nmode: {add.mode}\n---\n{add.prompt}")
        return self.find(add.name)

    def remove(self, name: str) -> SystemPrompt:
        prompt = self.find(name)
        if prompt.source == "default":
            raise CockpitError(Code.SYSTEM_PROMPT_READ_ONLY, f"{prompt.name!r} is built in, and cannot be removed.")
        self._files()[name.casefold()].unlink()
        return prompt

    def _files(self) -> dict[str, Path]:
        return {path.stem.casefold(): path for path in sorted(self._folder.glob("*.[mM][dD]")) if path.is_file()}


def _find_built_in(name: str) -> SystemPrompt | None:
    return next((prompt for prompt in _BUILT_IN if prompt.name == name.casefold()), None)


def _read(path: Path) -> SystemPrompt:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CockpitError(Code.INVALID_ENCODING, f"{path} is not UTF-8. Save it as UTF-8.") from None
    header = _FRONT_MATTER.match(text)
    return SystemPrompt(
        name=path.stem,
        mode="replace" if header and header[1].lower() == "replace" else "append",
        source="user",
        prompt=text[header.end() :] if header else text,
    )


handlers = Handlers[SystemPrompts]()


@handlers.operation
async def list_prompts(prompts: SystemPrompts, _: ListSystemPrompts, caller: Caller) -> list[SystemPrompt]:
    return prompts.all()


@handlers.operation
async def add_prompt(prompts: SystemPrompts, add: AddSystemPrompt, caller: Caller) -> SystemPrompt:
    return prompts.add(add)


@handlers.operation
async def remove_prompt(prompts: SystemPrompts, remove: RemoveSystemPrompt, caller: Caller) -> SystemPrompt:
    return prompts.remove(remove.name)
