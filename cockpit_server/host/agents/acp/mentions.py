"""`@path` in a text, for which some agents attach the file without any tool call."""

import os
import re

from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import looking, startup
from cockpit_server.protocol.rules import READ

_MENTION = re.compile(r"(?<!\w)@[@\s]*(?=(\S+))")
_LINES = re.compile(r":L?\d+-L?\d+$")


def without_held(text: str, launch: Launch, rules_only: bool) -> str:
    """A file that may not be read unasked loses its `@`. The agent can then ask to read it."""
    folders, home = startup.repository_folders(launch), str(startup.home_of(launch))

    def is_held(word: str) -> bool:
        names = {word, _LINES.sub("", word), re.split(r"[,`]", word)[0].rstrip(".")}
        names |= {home + name[1:] for name in names if name.startswith("~/")}
        paths = {folder / name for folder in (folders[0], folders[-1]) for name in names if name}
        calls = (looking.request(READ, path) for path in paths if os.path.exists(path))  # noqa: PTH110
        return any(launch.gate.check(call, rules_only=rules_only).needs_request for call in calls)

    return _MENTION.sub(lambda found: found[0].replace("@", "") if is_held(found[1]) else found[0], text)
