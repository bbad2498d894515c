"""Panes in HerdR. Only a fake of its program has been tested."""

import json
import shlex
from contextlib import suppress
from typing import Any

from cockpit_server.integrations.panes.split import Backend, Split
from cockpit_server.protocol.errors import CockpitError


class Herdr(Backend):
    name = "herdr"

    async def open(self, split: Split) -> tuple[str, bool]:
        try:
            pane_id = await (self._in_group(split) if split.group else self._beside(split, self._own_id))
        except (ValueError, LookupError, TypeError):
            raise self._failure("its answer was not the JSON that Cockpit knows") from None
        if split.command:  # HerdR types it into the pane's shell, and `exec` lets the pane end with it
            await self._run(split, "pane", "run", pane_id, shlex.join(("exec", *split.command)))
        return pane_id, False

    @property
    def _own_id(self) -> str:
        return self.environment["HERDR_PANE_ID"]

    async def _in_group(self, split: Split) -> str:
        workspaces = (await self._ask(split, "workspace", "list"))["workspaces"]
        labelled = {workspace["workspace_id"] for workspace in workspaces if workspace["label"] == split.group}
        for pane in (await self._ask(split, "pane", "list"))["panes"] if labelled else ():
            if pane["workspace_id"] in labelled:
                with suppress(CockpitError):  # it has closed meanwhile
                    return await self._beside(split, pane["pane_id"])
        created = await self._ask(split, "workspace", "create", "--label", str(split.group), *_start(split))
        return str(created["root_pane"]["pane_id"])

    async def _beside(self, split: Split, pane_id: str) -> str:
        direction = "down" if split.direction == "vertical" else "right"
        opened = await self._ask(split, "pane", "split", pane_id, "--direction", direction, *_start(split))
        return str(opened["pane"]["pane_id"])

    async def _ask(self, split: Split, *arguments: str) -> Any:
        return json.loads(await self._run(split, *arguments))["result"]


def _start(split: Split) -> tuple[str, ...]:
    return "--cwd", str(split.directory), "--no-focus" if split.command else "--focus"
