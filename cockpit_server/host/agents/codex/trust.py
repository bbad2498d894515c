"""How far Codex trusts the task's folder. It is told for each run, since it would otherwise save its own choice."""

import os
import shlex
import shutil
from pathlib import Path

from cockpit_server.core.checkouts import from_root_to
from cockpit_server.host.agents.codex import messages
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import save

_INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
# Codex runs `git status` by itself, outside its sandbox, and git would run any filter that `.git/config` names. A task
# or an archive can bring that file. Codex begins each of its own calls with the same option.
_GIT = """#!/bin/sh
if [ "$2" = safe.bareRepository=explicit ]; then
    count=${{GIT_CONFIG_COUNT:-0}}
    while IFS= read -r key; do
        [ -n "$key" ] || continue
        export "GIT_CONFIG_KEY_$count=$key" "GIT_CONFIG_VALUE_$count=" GIT_CONFIG_COUNT=$((count + 1))
        count=$((count + 1))
    done <<END
$({git} config --name-only --get-regexp '^filter[.]')
END
fi
exec {git} "$@"
"""


def trust_levels(launch: Launch) -> Json:
    """Codex judges each folder up to the project's root by itself."""
    levels = {}
    for path in (launch.process_group.directory, launch.process_group.directory.resolve()):
        for folder in from_root_to(path) if launch.trusts_folder else (path, *path.parents):
            levels[str(folder)] = {"trust_level": "trusted" if launch.trusts_folder else "untrusted"}
    return levels


def has_trusted_hook(launch: Launch, hook: messages.Hook) -> bool:
    """In a worktree Codex takes hooks from the main checkout, of which the owner may have seen another version."""
    if hook["source"] != "project" or not launch.trusts_folder:
        return False
    source = Path(hook["sourcePath"])
    twins = (folder / ".codex" / source.name for folder in from_root_to(launch.process_group.directory.resolve()))
    return bool(text := diffs.current_text(source)) and text in map(diffs.current_text, twins)


def reviews_of_linked_hooks(config: Json, hooks: list[messages.Hook]) -> Json:
    """Codex files the user's review of a hook under its file's path, and a named account has that file as a link."""

    def identity(key: str) -> tuple[str, ...]:
        path, *place = key.rsplit(":", 3)  # the event, the group and the hook's number follow
        return os.path.realpath(path), *place

    filed = (config.get("hooks") or {}).get("state") or {}
    reviews = {identity(key): review for key, review in filed.items()}
    unfiled = (hook["key"] for hook in hooks if hook["source"] == "user" and hook["key"] not in filed)
    return {
        key: {name: value for name, value in review.items() if value is not None}
        for key in unfiled
        if (review := reviews.get(identity(key)))
    }


def instructions(launch: Launch, config: Json) -> str:
    """The repository's instructions, which Codex leaves out in a folder that it does not trust."""
    if launch.trusts_folder:
        return ""
    folders, unreadable = from_root_to(launch.process_group.directory.resolve()), launch.gate.unreadable()
    names, found = (*_INSTRUCTION_FILES, *(config.get("project_doc_fallback_filenames") or ())), []
    for folder in folders:
        path = next((path.resolve() for name in names if (path := folder / name).is_file()), None)
        if path and path.is_relative_to(folders[0]) and not any(map(path.is_relative_to, unreadable)):
            found.append(f"The repository's instructions for {folder}:\n\n{diffs.current_text(path) or ''}")
    return "\n\n".join(found).encode()[: config.get("project_doc_max_bytes")].decode(errors="ignore")


def without_git_filters(launch: Launch) -> dict[str, str]:
    """The variables for Codex's own process. Its commands get the task's PATH, and so the real git."""
    path = launch.process_group.environment.get("PATH", os.defpath)
    if not (git := shutil.which("git", path=path)):
        return {}
    script = save(launch.scratch / "bin/git", _GIT.format(git=shlex.quote(git)))
    script.chmod(0o700)
    return {"PATH": f"{script.parent}{os.pathsep}{path}"}
