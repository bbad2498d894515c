"""Splits in tmux, which finds its server through `$TMUX`."""

from typing import NamedTuple

from cockpit_server.integrations.panes.split import Backend, Split

_MARK = "@cockpit"  # a pane option, which holds the command of each pane that Cockpit has opened
_FIELDS = f"#{{pane_id}} #{{pane_active}} #{{pane_dead}} #{{pane_width}} #{{pane_height}} #{{{_MARK}}}"


class _Pane(NamedTuple):
    id: str
    is_active: bool
    is_dead: bool
    width: int
    height: int
    mark: str


class Tmux(Backend):
    name = "tmux"

    async def open(self, split: Split) -> tuple[str, bool]:
        own_id = self.environment.get("TMUX_PANE")  # a popup has none
        listed = await self._run(split, "list-panes", *(("-t", own_id) if own_id else ()), "-F", _FIELDS)
        panes = [_read(line) for line in listed.splitlines()]
        command = " ".join(split.command)
        ours = [pane for pane in panes if pane.mark]
        if same := next((pane for pane in ours if pane.mark == command and not pane.is_dead), None):
            return same.id, True

        # After the first, Cockpit's panes share the room that they have, and the person's own keeps its size.
        own = max(panes, key=lambda pane: (pane.id == own_id, pane.is_active))
        parent = max(ours, key=lambda pane: pane.width * pane.height, default=own)
        is_beside = parent.width >= 2 * parent.height if split.direction == "auto" else split.direction == "horizontal"
        # The pane starts where this call does. With `-c`, tmux would expand a `#(…)` in the folder's name.
        options = ["-h" if is_beside else "-v", "-t", parent.id, "-PF", "#{pane_id}"]
        unfocused = ("-d", *split.command) if command else ()
        pane_id = (await self._run(split, "split-window", *options, *unfocused)).strip()
        await self._run(split, "set-option", "-pq", "-t", pane_id, _MARK, command or "shell")
        return pane_id, False


def _read(line: str) -> _Pane:
    pane_id, active, dead, width, height, mark = line.split(" ", 5)
    return _Pane(pane_id, active == "1", dead == "1", int(width), int(height), mark)
