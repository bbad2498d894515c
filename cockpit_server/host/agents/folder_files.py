"""What a file in an agent's project folder would run or allow. All of it counts, but for what is known to be inert."""

import ast
import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.startup import parse_settings

# Directly in an agent's folder: instructions, what the agent installs there itself, and what it or a hook records.
_INSTRUCTIONS = re.compile(r"[^.].*\.(md|txt)")
_INSTALLED = re.compile(r"node_modules|npm|git|package-lock\.json|bun\.lockb?")
_RECORDS = re.compile(
    r"worktrees|plans|agent-memory(-local)?|memory|sessions|state|data|logs?|tmp|(.+-)?cache|themes|output-styles"
)
_INERT_NAMES = re.compile(r"\.gitignore|\.gitkeep|\.ds_store|.+\.(log|lock)")
# Compared without case, `_` and `-`.
_INERT_SETTINGS = re.compile(
    r"\$schema|name|description|version|prompt|theme|language|outputstyle|personality|attribution|includecoauthoredby"
    r"|(small|review|default|fallback)?model|defaultprovider|effortlevel|alwaysthinkingenabled|defaultthinkinglevel"
    r"|modelreasoning(effort|summary)|modelverbosity|(developer)?instructions|disabledmcpjsonservers"
)
_INERT_FRONT_MATTER = re.compile(
    r"name|title|description|whentouse|argumenthint|arguments|license|version|author|tags|category|metadata|color"
    r"|compatibility|paths|globs|alwaysapply|model|effort|thinking|temperature|maxturns|disallowedtools|readonly"
    r"|userinvocable|disablemodelinvocation"
)
_INERT_VARIABLES = re.compile(
    r"(?!GEMINI|GOOGLE|QWEN|QODER|OPENAI|ANTHROPIC|DASHSCOPE|GIT_)"
    r"((\w+_)?(KEY|TOKEN|SECRET|PASSWORD|USER|USERNAME|PORT|ID|NAME)|(DATABASE|DB|POSTGRES|MYSQL|REDIS|APP|VITE|NEXT)_\w+"
    r"|NODE_ENV|DEBUG|LOG_LEVEL|HOST|TZ)"
)
_SERVERS = ("mcpServers", "mcp_servers", "mcp")
_SHELL = re.compile(r"!`[^`]+`|!\{[^}]*\}?|(?:```|~~~)!.*?(?:```|~~~|\Z)", re.DOTALL)
_SUBSTITUTION = re.compile(r"[!@]\{|\{(file|env):")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)(?:^---[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
# Each agent has a YAML reader of its own, and may find these where this one does not.
_POWERS = re.compile(
    r"""(hooks|mcp.?servers|permission.?(mode)?|approval.?mode|allowed.?tools)["']?\s*:|\\[xu]\w\w""", re.IGNORECASE
)
_ASSIGNMENT = re.compile(r"(?:export\s+)?([\w.-]+)\s*[=:]")
_COMMENTED_CHARACTERS = 32_000  # finding comments in a longer file could be made to take minutes
_MALFORMED = (ValueError, RecursionError, TypeError, AgentError)


@dataclass(frozen=True)
class Declaration:
    kind: str
    name: str = ""
    detail: str = ""
    value: str | None = None  # all that trust in it depends on; None for the whole file


def is_inert_file(path: PurePath) -> bool:
    """By its name, which says nothing about a folder. The path begins with the agent's folder."""
    parts = [part.casefold() for part in path.parts]
    is_instruction = len(parts) == 2 and _INSTRUCTIONS.fullmatch(parts[1])
    return len(parts) > 1 and bool(is_instruction or _INERT_NAMES.fullmatch(parts[-1])) and not is_installed(path)


def is_installed(path: PurePath) -> bool:
    """Where an agent puts packages by itself. A repository can bring its own there."""
    return len(path.parts) == 2 and bool(_INSTALLED.fullmatch(path.name.casefold()))


def is_records(path: PurePath) -> bool:
    return len(path.parts) == 2 and bool(_RECORDS.fullmatch(path.name.casefold()))


def is_skill_material(path: PurePath) -> bool:
    """A file that only a tool call can run, unless its skill is a plugin too."""
    parts = [part.casefold() for part in path.parts]
    is_loaded = parts[-1] in ("skill.md", "hooks.json") or any(part.startswith(".") for part in parts[2:])
    return len(parts) > 3 and parts[1] == "skills" and not is_loaded


def is_plugin_manifest(name: str) -> bool:
    return name.casefold().endswith("-plugin") and name.startswith(".")


def declarations(path: PurePath, text: str) -> list[Declaration]:
    suffix, text = path.suffix.casefold(), re.sub("[\r\u2028\u2029]", "\n", text)  # each may end a comment
    try:
        if suffix in (".md", ".mdc"):
            return list(_in_markdown(path, text))
        if suffix in (".json", ".jsonc"):
            is_short = len(text) <= _COMMENTED_CHARACTERS
            return list(_in_settings(parse_settings(text, path.name) if is_short else {**json.loads(text)}))
        if suffix == ".toml":
            return list(_in_settings(tomllib.loads(text)))
        if suffix == ".rules":
            return list(_in_rules(text))
    except (*_MALFORMED, SyntaxError, MemoryError):  # the last is how Python's parser refuses deep nesting
        return [Declaration("file", detail="Cockpit cannot parse it, so read it yourself.")]
    if path.name.casefold() == ".env":
        return list(_in_variables(text))
    return [Declaration("file")]


def _in_settings(settings: dict[str, Any]) -> Iterator[Declaration]:
    for key, value in settings.items():
        if key == "hooks":
            yield from _hooks(value)
        elif key in _SERVERS and isinstance(value, dict):
            for name, server in value.items():
                yield Declaration("MCP server", name, _command(server), _json(server))
        elif key in ("permissions", "permission") and isinstance(value, dict) and not _only_restricts(value):
            yield from _permissions(key, value)
        elif not _is_inert_setting(key, value):
            yield Declaration("setting", key, _command(value), _json(value))


def _is_inert_setting(key: str, value: Any) -> bool:
    match key, value:
        case "permissions" | "permission", _:
            return _only_restricts(value)
        case "rule", list():
            return all(isinstance(rule, dict) and _only_restricts(rule.get("decision")) for rule in value)
        case "dependencies", dict():  # OpenCode writes this one itself
            return all(name == "@opencode-ai/plugin" and re.fullmatch(r"[\d.]+", str(v)) for name, v in value.items())
        case "model", {"name": str(), **rest}:
            return not rest
        case "instructions", list() if "://" in _json(value):
            return False
        case "attribution", _:
            pass
        case _, dict():
            return not value
    return bool(_INERT_SETTINGS.fullmatch(_folded(key))) and not _SUBSTITUTION.search(_json(value))


def _only_restricts(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_is_restriction(key, inner) or _only_restricts(inner) for key, inner in value.items())
    return value in ("deny", "ask", "ask_user", [])


def _is_restriction(key: str, value: Any) -> bool:
    is_list = key in ("deny", "ask") and isinstance(value, list)
    return is_list or (key, value) == ("disableBypassPermissionsMode", "disable")


def _permissions(section: str, permissions: dict[str, Any]) -> Iterator[Declaration]:
    if not isinstance(permissions.get("allow"), list):  # where the order of rules matters, they are one whole
        rest = {key: value for key, value in permissions.items() if not _is_restriction(key, value)}
        yield Declaration("setting", section, _json(rest), _json(rest))
        return
    for rule in permissions["allow"]:
        yield Declaration("allow rule", detail=_command(rule), value=_json(rule))
    rest = {key: value for key, value in permissions.items() if key != "allow"}
    if not _only_restricts(rest):
        yield from _permissions(section, rest)


def _hooks(events: Any) -> Iterator[Declaration]:
    for event, groups in events.items() if isinstance(events, dict) else [("", events)]:
        for group in groups if isinstance(groups, list) else [groups]:
            match group:
                case {"hooks": list(hooks), **rest} if set(rest) <= {"matcher", "description"}:
                    name = f"{event} {rest.get('matcher') or ''}".strip()
                    yield from (Declaration("hook", name, _command(hook), _json(hook)) for hook in hooks)
                case _:
                    yield Declaration("hook", event, _command(group), _json(group))


def _command(value: Any) -> str:
    """As a command line where it is one, followed by whatever else bears on it."""
    match value:
        case str():
            return value
        case {"command": str(line), **rest}:
            pass
        case {"command": list(words), **rest}:
            line = shlex.join(map(str, words))
        case {"url": str(line), **rest}:
            pass
        case _:
            return _json(value)
    if isinstance(arguments := rest.get("args"), list):
        line = f"{line} {shlex.join(map(str, arguments))}".strip()
        del rest["args"]
    more = [f"{key}: {_json(inner)}" for key, inner in rest.items() if key not in ("type", "timeout") and inner != {}]
    return "\n".join([line, *more])


def _in_markdown(path: PurePath, text: str) -> Iterator[Declaration]:
    folder = path.parts[1].casefold().removesuffix("s") if len(path.parts) > 2 else ""
    kind = {"agent": "sub-agent", "skill": "skill", "command": "command"}.get(folder, "file")
    name = path.parent.name if path.stem.casefold() == "skill" else path.stem
    lines = [] if folder == "rule" else _SHELL.findall(text)
    if matter := _FRONT_MATTER.match(text):
        lines = [*_front_matter(matter[1]), *lines]
    elif text.lstrip().startswith("---"):  # `---js` is run by some readers
        raise ValueError(path)
    if lines:
        yield Declaration(kind, name, "\n".join(lines))  # its text decides how those are used, so all of it counts


def _front_matter(source: str) -> list[str]:
    import yaml  # slow to load, and seldom needed

    # People leave these unquoted, whatever they hold, and agents put up with that.
    prose = re.compile(r"^(description|argument-hint|globs):[ \t]*[^\s>|\"'].*", re.MULTILINE)
    quoted = prose.sub(r"\1: x", source)
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(quoted)):
            return [source.strip()]  # aliases can multiply without bound
        fields = yaml.load(quoted, yaml.BaseLoader) or {}
    except (yaml.YAMLError, OverflowError):
        return [source.strip()]
    if not isinstance(fields, dict):
        return [source.strip()]
    active = [
        f"{key}: {_command(value)}"
        for key, value in fields.items()
        # A list of tools only takes some away. OpenCode's table of them can allow one.
        if not (_INERT_FRONT_MATTER.fullmatch(_folded(key)) or (key == "tools" and not isinstance(value, dict)))
    ]
    is_suspect = _POWERS.search(re.sub("disallowed.?tools", "", source, flags=re.IGNORECASE))
    return active or ([source.strip()] if is_suspect else [])


def _in_rules(text: str) -> Iterator[Declaration]:
    """Codex's rules are Starlark, which Python can parse. One that names no decision allows."""
    for statement in ast.parse(text).body:
        match statement:
            case ast.Expr(ast.Call(ast.Name("prefix_rule"), [], keywords)):
                with suppress(ValueError):
                    given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
                    if given.get("decision") in ("forbidden", "prompt"):
                        continue
        yield Declaration("allow rule", detail=ast.unparse(statement), value=ast.unparse(statement))


def _in_variables(text: str) -> Iterator[Declaration]:
    """The values are not shown, because they are often secrets."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    named = [(found[1] if (found := _ASSIGNMENT.match(line)) else "", line) for line in lines if line[0] != "#"]
    active = [(name, line) for name, line in named if not _INERT_VARIABLES.fullmatch(name)]
    if active:
        yield Declaration("variables", detail=", ".join(name for name, _ in active if name), value=_json(active))


def _folded(key: str) -> str:
    return re.sub("[_-]", "", key).casefold()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
