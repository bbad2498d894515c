"""Find the keys and tool names that are meant to restrict a specialist, and would not."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from cockpit_server.features.specialists.front_matter import Entry, LineError, _normalize_key

_RESTRICTION_KEYS = {
    _normalize_key(key): key for key in ("tools", "disallowed_tools", "readonly", "permission_mode", "max_turns")
}
# What other programs call them: whole, which may be misspelt too, and in part. The first that fits is the advice.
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
_NAMED_IN_RULES = {  # and in a conversation. `Run` is refused, and `Delegate` is always denied.
    "fetch": ("webfetch",),
    "search": ("grep", "websearch"),
    "list": ("ls",),
    "plan": ("enterplanmode", "exitplanmode"),
}
_OTHER_AGENTS_NAMES = {  # what agents that have no tool lists here call them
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
    """Any other key is passed over only if it is harmless."""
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
    """By Pi's names where it has one. An unknown name may be an extension's, unless it looks like a slip."""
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
    """To deny a tool, whichever agent has it."""
    key = _normalize_key(name)
    if key in _NAMED_IN_RULES:
        return [name, key, *(spelling for tool in _NAMED_IN_RULES[key] for spelling in tool_spellings(tool))]
    return [name, *([key, _CLAUDE_TOOLS[key], _WEB_TOOLS.get(key, key)] if key in _CLAUDE_TOOLS else [])]


def _canonical_name(name: str) -> str:
    if (scoped := _SCOPED.fullmatch(name)) and scoped[1] in ("Task", "Agent"):  # no specialist has any part of it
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
    if (meant := next(meanings, None)) and meant not in listed:  # beside that tool it can do no harm
        raise LineError(entry.line, f"`{entry.key}` has `{name}`, which is no tool. Did you mean `{meant}`?")


def _is_typo(given: str, name: str) -> bool:
    """One letter is wrong, missing or extra, or two have changed places. A ratio would also catch `ffgrep`."""
    is_long = len(name) > 3  # too many real names are one letter from `ls`
    while given and name and given[0] == name[0]:
        given, name = given[1:], name[1:]
    is_swap = given[:2][::-1] + given[2:] == name
    return is_swap or (is_long and (given[1:] in (name, name[1:]) or given == name[1:]))
