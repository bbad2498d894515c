"""One Markdown file as a profile. Harmless keys that belong to other tools are passed over."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from cockpit_server.features.specialists import restrictions
from cockpit_server.features.specialists.front_matter import Entry, LineError, read_front_matter
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.specialists import BrokenProfile, Profile, ProfileModel, ProfileSource, Thinking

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
        restrictions._check_keys(entries, _READERS)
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
            fields["disallowed_tools"] = restrictions._tool_names(entry, denied, takes_patterns=is_for_claude)
        if "permission_mode" in fields and _word(entries["permissionmode"]).lower() == "plan":
            fields["readonly"] = True
    except LineError as error:
        return BrokenProfile(name=path.stem, path=str(path), line=error.line, problem=error.problem)
    return Profile(name=path.stem, source=source, path=str(path), instructions=body, **fields)


def _description(entry: Entry) -> str:
    """Unless it is quoted or a block, a `#`, a colon or a bracket in it is just that."""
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
    return None if {"*", "all"} & set(map(str.lower, names)) else restrictions._tool_names(entry, names)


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
