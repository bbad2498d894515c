"""What adapters need before a start. Their files go into Cockpit's folders, never the user's."""

import asyncio
import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from cockpit_server.core.checkouts import from_root_to
from cockpit_server.host.agents.events import Exited
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import process
from cockpit_server.host.agents.wire.process import Json, JsonLinesProcess, classify_error
from cockpit_server.protocol.tasks import ErrorReason

_ARGUMENT_BYTES = 100_000  # Linux takes 128 KiB
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+")|,(?=\s*[}\]])', re.DOTALL)
_IMPORT = re.compile(r"(?:^|\s)@(\S+\.md)\b")
_INSTRUCTION_CHARACTERS = 200_000

_BEING_SET_UP: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


def save(path: Path, content: str | Json) -> Path:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def read_settings(path: Path) -> Json:
    """Empty if there is no such file."""
    return parse_settings(path.read_text(encoding="utf-8-sig", errors="replace"), str(path)) if path.exists() else {}


def parse_settings(text: str, source: str) -> Json:
    """A JSON object, which may have comments and trailing commas."""
    for extra in (_STRING_OR_COMMENT, _STRING_OR_LAST_COMMA):
        text = extra.sub(lambda found: found[1] or "", text)
    try:
        settings = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise AgentError(f"{source} is not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise AgentError(f"{source} is not a JSON object.")
    return settings


def is_probe(launch: Launch) -> bool:
    """Whether the agent is started only to be asked something, which is done in its scratch folder."""
    return launch.process_group.directory == launch.scratch


def home_of(launch: Launch) -> Path:
    return Path(launch.process_group.environment.get("HOME") or Path.home())


def system_prompt_flag(launch: Launch) -> list[str]:
    """The list is empty if the prompt is too long for a command line."""
    fits = 0 < len(launch.system_prompt.encode()) <= _ARGUMENT_BYTES
    return [f"--append-system-prompt={launch.system_prompt}"] if fits else []


def as_preface(system_prompt: str) -> str:
    """The text to put before the first prompt, for an agent that takes no system prompt."""
    return f"<system-reminder>\n{system_prompt}\n</system-reminder>\n\n" if system_prompt else ""


async def json_output_of(
    launch: Launch, arguments: Sequence[str], environment: Mapping[str, str] | None = None
) -> Json:
    return parse_settings(await output_of(launch, arguments, environment), f"The output of `{' '.join(arguments)}`")


async def output_of(launch: Launch, arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    """What a command of the agent's program prints."""
    command = " ".join([Path(launch.program[0]).name, *arguments])
    answer = launch.scratch / "answer"
    ended: asyncio.Future[Exited] = asyncio.get_running_loop().create_future()
    child = JsonLinesProcess(command, lambda _: None, ended.set_result)
    # The output goes to a file, because a process that the command leaves running would hold a pipe open.
    argv = ["/bin/sh", "-c", 'exec "$@" >"$0" </dev/null', str(answer), *launch.program, *arguments]
    try:
        await child.start(launch.process_group, argv, environment)
        if not (await asyncio.wait([ended], timeout=process.CALL_SECONDS))[0]:
            raise AgentError(f"`{command}` did not answer within {process.CALL_SECONDS:g} seconds.")
        if ended.result().exit_code:
            stderr = ended.result().output
            raise AgentError(f"`{command}` failed. {stderr}", classify_error(stderr) or ErrorReason.START_FAILED)
        return answer.read_text(encoding="utf-8", errors="replace")
    finally:
        answer.unlink(missing_ok=True)  # it may hold keys
        await child.close()


def repository_folders(launch: Launch) -> list[Path]:
    return from_root_to(launch.process_group.directory.resolve())


def in_repository(launch: Launch, patterns: Sequence[str]) -> list[Path]:
    """The matches from the repository's root down to the task's folder. Files in the user's home are left out."""
    folders = [folder for folder in repository_folders(launch) if folder != home_of(launch).resolve()]
    return [path for folder in folders for pattern in patterns for path in sorted(folder.glob(pattern))]


def readable_settings(paths: Iterable[Path]) -> list[Json]:
    """Those of the JSON and TOML files that can be read: a faulty one in a repository must not block a task."""
    found = []
    for path in paths:
        with suppress(AgentError, OSError, ValueError, RecursionError):
            if path.is_file():
                is_toml = path.suffix == ".toml"
                found.append(tomllib.loads(path.read_text(encoding="utf-8-sig")) if is_toml else read_settings(path))
    return found


def with_instructions(launch: Launch, patterns: Sequence[str]) -> Launch:
    """Add an untrusted folder's instructions to the system prompt, since the agent skips them with its settings.

    A link or an `@` import is followed only if it stays in the repository and no rule forbids reading it.
    """
    if launch.trusts_folder:
        return launch
    root, unreadable = repository_folders(launch)[0], launch.gate.unreadable()
    waiting = in_repository(launch, patterns)
    texts: dict[Path, str] = {}
    for path in waiting:  # imports join the list
        with suppress(OSError, RuntimeError, ValueError):  # the last two: a loop of links, a NUL in a name
            real, room = path.resolve(), _INSTRUCTION_CHARACTERS - sum(map(len, texts.values()))
            may_be_read = real.is_relative_to(root) and not any(map(real.is_relative_to, unreadable))
            if may_be_read and real not in texts and real.is_file() and room > 0:
                with real.open(encoding="utf-8-sig", errors="replace") as file:
                    texts[real] = file.read(room).replace("\0", "")
                waiting += (real.parent / name for name in _IMPORT.findall(texts[real]))
    parts = (launch.system_prompt, *(f"Contents of {path}:\n\n{text}" for path, text in texts.items()))
    return replace(launch, system_prompt="\n\n".join(filter(None, parts)))


def untrusted_file_error(label: str, path: Path, launch: Launch) -> AgentError:
    return AgentError(
        f"{label} cannot be kept from loading {path}, which you have not trusted. Choose another agent, or look at "
        f"it and trust it: cockpit trust {shlex.quote(str(launch.process_group.directory))}"
    )


def first_start_lock(folder: Path, databases: str) -> AbstractAsyncContextManager[None]:
    """An agent creates its databases when it first starts in a folder, and fails if another is doing the same.

    `databases` is a glob.
    """
    if folder in _BEING_SET_UP or not any(folder.glob(databases)):
        return _BEING_SET_UP.setdefault(folder, asyncio.Lock())
    return nullcontext()
