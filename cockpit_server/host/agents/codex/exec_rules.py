"""What Codex's own `rules/*.rules` say about a command. Codex evaluates them, with `execpolicy check`."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import json_output_of, save

Words = tuple[str, ...]

_SHELL = re.compile(r"""["']((?:/[\w/]*/)?(?:ba|z)?sh)["']""")
_NOT_PLAIN = re.compile(r"[^\w\s./;-]|^\s*(?:if|for|while|until|case)\b", re.MULTILINE)


@dataclass(frozen=True)
class RuleMatches:
    forbids: bool = False  # by a rule that Codex has not loaded, so that Cockpit must
    prompts: bool = False  # likewise
    codex_prompts: bool = False
    leaves_sandbox: bool = False  # as a script does of which rules allow every part


class ExecRules:
    """It keeps copies, because Codex reads the files only when it opens a thread."""

    def __init__(self, launch: Launch, layers: list[Json]) -> None:
        self._launch = launch
        self._loaded: dict[Path, str] = {}
        self._not_loaded: dict[Path, str] = {}  # those of a folder that is not trusted
        self._one_at_a_time = asyncio.Lock()
        for number, layer in enumerate(layers):
            source = layer["name"]
            folder = source.get("dotCodexFolder") or ("file" in source and Path(source["file"]).parent)
            for path in Path(folder).glob("rules/*.rules") if folder else ():
                text = diffs.current_text(path) or ""
                copy = save(launch.scratch / "codex-rules" / str(number) / path.name, text)
                (self._not_loaded if layer.get("disabledReason") else self._loaded)[copy] = text

    async def match(self, script: str) -> RuleMatches:
        loaded = await self._decisions(self._loaded, script, fallback="allow")
        not_loaded = await self._decisions(self._not_loaded, script, fallback="prompt")
        allowed = {words for words, decision in loaded if decision == "allow"}
        is_allowed = bool(allowed) and (
            allowed >= {*tools.simple_commands(script)} or any(script in w for w in allowed)
        )
        own, held = ({decision for _, decision in found} for found in (loaded, not_loaded))
        return RuleMatches("forbidden" in held, "prompt" in held, "prompt" in own, is_allowed)

    async def _decisions(self, files: dict[Path, str], script: str, fallback: str) -> list[tuple[Words, str | None]]:
        decisions = []
        for path, text in files.items():
            for words in dict.fromkeys(_candidates(script, text)):
                arguments = ["execpolicy", "check", "--resolve-host-executables", f"--rules={path}", "--", *words]
                try:
                    async with self._one_at_a_time:
                        decisions.append((words, (await json_output_of(self._launch, arguments)).get("decision")))
                except (AgentError, ValueError):
                    decisions.append((words, fallback))
        return decisions


def _candidates(script: str, rules: str) -> Iterator[Words]:
    """Each check starts a process, so only programs that the rules name get one."""
    for words in tools.simple_commands(script):
        if re.search(rf"""["'/]{re.escape(Path(words[0]).name)}["']""", rules):
            yield words
    if _NOT_PLAIN.search(script):  # Codex matches a script that it cannot split together with its shell
        yield from ((shell, flag, script) for shell in _SHELL.findall(rules) for flag in ("-lc", "-c") if flag in rules)
