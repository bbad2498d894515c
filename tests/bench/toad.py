"""Side by side with Toad, another Textual app for ACP agents: the same feed, in the same window."""

import json
import socket
import sys
from contextlib import closing
from pathlib import Path

from tests.bench.measuring import Figure, UnavailableError, ratio
from tests.bench.running import calmed, cpu_seconds, megabytes, running
from tests.bench.window import Window
from tests.support import feed_agent

TOAD = Path(sys.prefix, "peers/bin/toad")
STARTS = 9
WORD = "Z" + "z" * 20


def toad(machine):
    if not TOAD.exists():
        raise UnavailableError("Toad is not installed; see `make bench-peers`")
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        raise UnavailableError("Toad looks for updates, so it runs only where there is no network")
    (settings := machine.home / ".config/toad").mkdir(parents=True, exist_ok=True)
    (settings / "toad.json").write_text(json.dumps({"statistics": {"allow_collect": False}}))
    return closing(Window(str(TOAD), "acp", feed_agent.COMMAND, directory=machine.workspace))


async def first_paint(machine):
    """Toad's first frame of any kind, and our first that lists the tasks."""
    ours, theirs = [], []
    with running(machine) as cockpit:
        await cockpit.feeder("feeding")
        for _ in range(STARTS):
            with toad(machine) as window:
                theirs.append(await window.shows("New Session") - window.opened_at)
            with cockpit.app() as window:
                ours.append(await window.shows("feeding") - window.opened_at)
    return [ratio("first paint with a server running, to Toad's", ours, theirs, 1)]


async def stream_and_type(window, processes, word=WORD):
    await calmed(processes)
    before = cpu_seconds(processes)
    await window.submit("messages 500")
    await window.shows("FEED-DONE")
    await calmed(processes)
    cpu, memory = cpu_seconds(processes) - before, megabytes(processes)
    await window.submit("chunks 100000")
    await window.shows("bold word")
    return cpu, memory, await window.seconds_from_key_to_paint(word)


async def streaming(machine):
    with toad(machine) as window:
        await window.shows("How can I help")
        their_cpu, their_memory, their_keys = await stream_and_type(window, [window.process])
    with running(machine) as cockpit, cockpit.app() as window:
        await cockpit.show(window, await cockpit.feeder("feeding"), "ECHO")
        cpu, memory, keys = await stream_and_type(window, cockpit.own_processes(window))
    return [
        Figure(
            "CPU for 500 streamed messages, to Toad's", cpu / their_cpu, 0.05, f"{cpu:.1f} s against {their_cpu:.1f} s"
        ),
        Figure(
            "memory after them, to Toad's", memory / their_memory, 1, f"{memory:.0f} MB against {their_memory:.0f} MB"
        ),
        ratio("key to paint while streaming after them, to Toad's", keys, their_keys, 0.1),
    ]
