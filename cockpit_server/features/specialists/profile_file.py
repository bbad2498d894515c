"""Reads one Markdown file as a profile.

Pi reads front matter line by line, so in existing profiles it is often not valid YAML as a whole. Keys that belong to
other tools are ignored, unless they look like a restriction: then the profile is reported as broken.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.specialists import BrokenProfile, Profile, ProfileModel, ProfileSource, Thinking

# Front matter


_KEY = re.compile(r"""["']?([A-Za-z_][\w.-]*)["']?[ \t]*:(.*)""")
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")  # an escape in a quoted value can produce these


class LineError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


@dataclass
class Entry:
    key: str
    line: int
    source: str  # the text from the colon to the next key
    earlier_line: int | None = None  # where the same key was set before

    def value(self) -> str | list[str]:
        """The value as YAML text or a list of texts. Unquoted text that is not valid YAML is taken literally."""
        import yaml  # slow to load, and seldom needed

        try:
            value = yaml.load(f"key: {self.source.expandtabs(2)}\n", yaml.BaseLoader)["key"]  # keeps `off` a word
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two: a `\U` out of range
            if self.source.lstrip().startswith(("[", '"', "'", "- ")):
                raise self.error("has a list or a quotation that is not well formed") from None
            return self.words()
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and not _INVALID_CHARACTER.search(text) for text in texts):
            raise self.error("must be a text or a list of texts")
        return texts if isinstance(value, list) else str(value).strip()

    def words(self) -> str:
        return " ".join(self.source.split())

    def error(self, problem: str) -> LineError:
        return LineError(self.line, f"`{self.key}` {problem}.")


def _normalize_key(key: str) -> str:
    """Drop case and separators, so that `max_turns` and `maxTurns` are the same key."""
    return re.sub("[_-]", "", key).lower()


def read_front_matter(path: Path) -> tuple[dict[str, Entry], str]:
    """The entries by normalized key, and the body of the file."""
    lines = _read_text(path).split("\n")
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[start].strip() != "---":
        raise LineError(start + 1, "The file must begin with front matter between two lines of `---`.")
    indent = len(lines[start]) - len(lines[start].lstrip())
    end = next((index for index in range(start + 1, len(lines)) if lines[index][indent:].rstrip() == "---"), None)
    if end is None:
        raise LineError(start + 1, "The front matter is never closed by a line of `---`.")
    matter = textwrap.dedent("\n".join(lines[start + 1 : end])).split("\n")
    return _entries(matter, start + 2), "\n".join(lines[end + 1 :]).strip()


def _entries(lines: list[str], first_number: int) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    entry = None
    for number, line in enumerate(lines, first_number):
        if line.startswith("#"):
            continue
        if found := _KEY.fullmatch(line.rstrip()):
            earlier = entries.get(key := _normalize_key(found[1]))
            entry = entries[key] = Entry(found[1], number, found[2], earlier.line if earlier else None)
        elif entry and line[:1] in " \t-]":
            entry.source += f"\n {line}"
        elif line.strip():
            raise LineError(number, "This line is not of the form `key: value`.")
    return entries


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.PROFILE_BYTES:
            raise LineError(1, f"The file is over the limit of {limits.PROFILE_BYTES // 1024} KiB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LineError(1, f"The file cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(line, "The file is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise LineError(text.count("\n", 0, text.index("\0")) + 1, "The file holds a NUL byte. Save it as UTF-8.")
    return text


# Keys and tool names that are meant to restrict a specialist, but would have no effect


_RESTRICTION_KEYS = {
    _normalize_key(key): key for key in ("tools", "disallowed_tools", "readonly", "permission_mode", "max_turns")
}
# Other programs' names for restrictions, as whole keys and then as patterns. The first match is suggested.
_LOOKALIKES = {
    **_RESTRICTION_KEYS,
    "allowedtools": "tools",
    **dict.fromkeys(["permission", "approval", "approvalmode", "sandbox"], "permission_mode"),
}
_KEY_PATTERNS = {
    "disallowed_tools": "disallow|deny|denied|forbid|(exclude|block|disable|ban).*(tool|command)|^bl[ao]cklist$",
    "readonly": "readonly|^(can|no|allow)?(writ(e|es|able|eable)|edit(s|able)?)$",
    "permission_mode": "permis|approv|sandbox|yolo|^(access|autonomy)(mode|level)?$",
    "tools": "tool|allow|whitelist|restrict|^(can|no)?(bash|shell)$",
}
_MODE_VALUES = re.compile("plan|ask|read|safe|supervised|edit|auto|access|permis|yolo")
_BLOCKING_HOOKS = re.compile("PreToolUse|PermissionRequest", re.IGNORECASE)
_OWN_TOOLS = ("read", "grep", "find", "ls", "edit", "write", "apply_patch", "bash", "task")
_CANONICAL_NAMES = {_normalize_key(name): name for name in _OWN_TOOLS} | {
    "glob": "find",
    "multiedit": "edit",
    "agent": "task",
}
_CLAUDE_TOOLS = {
    _normalize_key(name): name
    for name in (
        *("AskUserQuestion", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "LSP", "Monitor", "NotebookEdit"),
        *("PowerShell", "Skill", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch", "Workflow"),
    )
}
_WEB_TOOLS = {"webfetch": "web_fetch", "websearch": "web_search"}  # Pi's extensions spell them in both ways
_NAMED_IN_RULES = {  # how rules and conversations name tools. `Run` is refused, and `Delegate` is always denied.
    "fetch": ("webfetch",),
    "search": ("grep", "websearch"),
    "list": ("ls",),
    "plan": ("enterplanmode", "exitplanmode"),
}
_OTHER_AGENTS_NAMES = {  # the names used by agents for which Cockpit has no tool lists
    **dict.fromkeys(["shell", "sh", "exec", "execute", "terminal", "run", "command", "runshellcommand"], "bash"),
    "readfile": "read",
    "writefile": "write",
    "editfile": "edit",
    "patch": "edit",
}
_NOT_TYPOS = ("ask", "tasks", "skills")
_NAME = re.compile(r"[\w.:/-]+|mcp__[\w.-]*\*")
_SCOPED = re.compile(r"(\w+)\(.*\)")


def _check_keys(entries: Mapping[str, Entry], understood: Iterable[str]) -> None:
    """Refuse a repeated or indented restriction, and an unknown key that looks like a restriction."""
    known = set(map(_normalize_key, understood))
    for key, entry in entries.items():
        if key in _RESTRICTION_KEYS and entry.earlier_line:
            raise entry.error(f"is set on line {entry.earlier_line} already, and only one of the two would count")
        if key not in known and (advice := _advice(key, entry)):
            raise LineError(entry.line, f"`{entry.key}` would have no effect in Cockpit. {advice}")
        if (key == "description" or key not in known) and not entry.words().startswith((">", "|", '"', "'")):
            for number, line in enumerate(entry.source.split("\n")[1:], entry.line + 1):
                name, colon, _ = line.strip().partition(":")
                if colon and _normalize_key(name) in _RESTRICTION_KEYS:
                    raise LineError(number, f"`{name}` is indented, which would make it part of `{entry.key}`.")


def _advice(key: str, entry: Entry) -> str | None:
    value = entry.words().strip("\"'").lower()
    if similar := get_close_matches(key, _LOOKALIKES, n=1, cutoff=0.8):
        return f"Did you mean `{_LOOKALIKES[similar[0]]}`?"
    if meant := next((meant for meant, pattern in _KEY_PATTERNS.items() if re.search(pattern, key)), None):
        return f"Did you mean `{meant}`?"
    if key.endswith("mode") and _MODE_VALUES.search(value):  # OpenCode's `mode: subagent` restricts nothing
        return "Did you mean `permission_mode` or `readonly`?"
    if key == "hooks" and _BLOCKING_HOOKS.search(value):
        return "Use `disallowed_tools`, or a rule from `cockpit rules add`."
    if (key, value) == ("isolation", "worktree"):
        return "Remove it, and delegate with --worktree."
    if (key, value) in (("extensions", "false"), ("isolated", "true")):
        return "List what it may use under `tools`."
    return None


def _tool_names(entry: Entry, given: list[str], *, takes_patterns: bool = False) -> list[str]:
    """The tools, under Pi's names where it has them.

    An unknown name is accepted, because an extension may define it, unless it looks like a typo.
    """
    names = [_canonical_name(name) for name in given]
    for name in names:
        if (scoped := _SCOPED.fullmatch(name)) is None:
            _check_name(entry, name, names)
        elif not (takes_patterns and scoped[1] in ("Bash", "Read", "Edit", "WebFetch", "Skill")):
            raise entry.error(
                f"has `{name}`, but takes only whole tools. For part of one, add a rule with `cockpit rules add`"
            )
    return list(dict.fromkeys(names))


def tool_spellings(name: str) -> list[str]:
    """Every name that an agent may have for this tool, so that all of them can be denied."""
    key = _normalize_key(name)
    if key in _NAMED_IN_RULES:
        return [name, key, *(spelling for tool in _NAMED_IN_RULES[key] for spelling in tool_spellings(tool))]
    return [name, *([key, _CLAUDE_TOOLS[key], _WEB_TOOLS.get(key, key)] if key in _CLAUDE_TOOLS else [])]


def _canonical_name(name: str) -> str:
    if (scoped := _SCOPED.fullmatch(name)) and scoped[1] in ("Task", "Agent"):  # a specialist never has this tool
        return "task"
    return _CANONICAL_NAMES.get(_normalize_key(name), name)


def _check_name(entry: Entry, name: str, listed: list[str]) -> None:
    if " " in name or ";" in name:
        raise entry.error("must be names with commas between them")  # read as one name, it would deny nothing
    if not _NAME.fullmatch(name) or name.lower() in ("all", "true", "false"):
        raise entry.error(f"has `{name}`, which is not the name of a tool")
    key, known = _normalize_key(name), _CANONICAL_NAMES | _CLAUDE_TOOLS
    if key in known or key in _NOT_TYPOS:
        return
    meanings = (meant for other, meant in (known | _OTHER_AGENTS_NAMES).items() if key == other or _is_typo(key, other))
    if (meant := next(meanings, None)) and meant not in listed:  # harmless if that tool is listed too
        raise LineError(entry.line, f"`{entry.key}` has `{name}`, which is no tool. Did you mean `{meant}`?")


def _is_typo(given: str, name: str) -> bool:
    """One letter is wrong, missing or extra, or two have changed places. A ratio would also catch `ffgrep`."""
    is_long = len(name) > 3  # too many real names are one letter from `ls`
    while given and name and given[0] == name[0]:
        given, name = given[1:], name[1:]
    is_swap = given[:2][::-1] + given[2:] == name
    return is_swap or (is_long and (given[1:] in (name, name[1:]) or given == name[1:]))


# The profile's fields


Choice = TypeVar("Choice")
_FLAGS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
_LEVELS = {level.value: level for level in Thinking}
_MODES = {mode.value: mode for mode in ApprovalMode} | {
    # Claude Code's names
    **dict.fromkeys(["default", "manual", "plan", "dontAsk"], ApprovalMode.SUPERVISED),
    "acceptEdits": ApprovalMode.ACCEPT_EDITS,
    "bypassPermissions": ApprovalMode.FULL_ACCESS,
}


def read_profile(path: Path, source: ProfileSource) -> Profile | BrokenProfile:
    try:
        entries, body = read_front_matter(path)
        _check_keys(entries, _READERS)
        fields = {
            field: read(entry)
            for field, read in _READERS.items()
            if (entry := entries.get(field.replace("_", ""))) and entry.words() not in ("", "null", "~")
        }
        if not fields.get("description"):
            raise LineError(1, "The front matter needs a `description`.")
        if denied := fields.get("disallowed_tools"):
            is_for_claude = fields.get("runtime") == "claude"  # only it can deny part of a tool, as in `Bash(rm:*)`
            entry = entries["disallowedtools"]
            fields["disallowed_tools"] = _tool_names(entry, denied, takes_patterns=is_for_claude)
        if "permission_mode" in fields and _word(entries["permissionmode"]).lower() == "plan":
            fields["readonly"] = True
    except LineError as error:
        return BrokenProfile(name=path.stem, path=str(path), line=error.line, problem=error.problem)
    return Profile(name=path.stem, source=source, path=str(path), instructions=body, **fields)


def _description(entry: Entry) -> str:
    """In a description that is neither quoted nor a block, `#`, colons and brackets are ordinary characters."""
    if entry.words().startswith((">", "|", '"', "'")):
        with suppress(LineError):
            return " ".join(str(entry.value()).split())
    for number, line in enumerate(entry.source.split("\n")[1:], entry.line + 1):
        if (key := line.partition(":")[0].strip()) in _READERS and ":" in line:
            raise LineError(number, f"`{key}` is indented, which would make it part of the description.")
    return entry.words()


def _word(entry: Entry) -> str:
    value = entry.value()
    if not isinstance(value, str) or len(value.split()) != 1 or len(value) > limits.NAME_CHARACTERS:
        raise entry.error("must be one word")
    return value


def _one_of(choices: Mapping[str, Choice]) -> Callable[[Entry], Choice]:
    def read(entry: Entry) -> Choice:
        given = str(entry.value()).lower()
        for name, choice in choices.items():
            if name.lower() == given:
                return choice
        similar = "".join(f" Did you mean `{name}`?" for name in get_close_matches(given[:100], choices, n=1))
        raise LineError(entry.line, f"`{entry.key}` must be one of {', '.join(choices)}.{similar}")

    return read


def _items(entry: Entry) -> list[str]:
    value = entry.value()
    return [item.strip() for item in (value.split(",") if isinstance(value, str) else value) if item.strip()]


def _allowed_tools(entry: Entry) -> list[str] | None:
    names = _items(entry)
    return None if {"*", "all"} & set(map(str.lower, names)) else _tool_names(entry, names)


def _skills(entry: Entry) -> list[str]:
    return [name for name in _items(entry) if name.lower() not in ("true", "false", "none")]


def _model(entry: Entry) -> str | None:
    return None if (name := _word(entry)).lower() == "inherit" else name


def _models(entry: Entry) -> list[ProfileModel]:
    models = []
    for name, *level in map(str.split, _items(entry)):
        if (thinking := " ".join(level).lower()) not in ("", *_LEVELS) or len(name) > limits.NAME_CHARACTERS:
            raise entry.error("must list models, each alone or followed by a thinking level")
        models.append(ProfileModel(model=name, thinking=_LEVELS.get(thinking)))
    return models


def _limit(entry: Entry) -> int:
    if not (digits := _word(entry)).isdecimal():
        raise entry.error("must be a whole number")
    return int(digits)


_READERS: dict[str, Callable[[Entry], Any]] = {
    "description": _description,
    "runtime": lambda entry: _word(entry).lower(),
    "model": _model,
    "models": _models,
    "thinking": _one_of(_LEVELS),
    "fast": _one_of(_FLAGS),
    "skills": _skills,
    "tools": _allowed_tools,
    "disallowed_tools": _items,
    "readonly": _one_of(_FLAGS),
    "hidden": _one_of(_FLAGS),
    "proactive": _one_of(_FLAGS),
    "max_turns": _limit,
    "permission_mode": _one_of(_MODES),
}
