"""Terminal tasks side by side with tmux: the same programs, each shown in the same window."""

import asyncio
import os
import shlex
import shutil
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from tests.bench.measuring import Figure, UnavailableError, ratio
from tests.bench.running import calmed, percent_of_a_core, running
from tests.bench.window import Window
from tests.support.tmux import Tmux

FLOODS, FLOOD_BYTES = 3, 100_000_000
WRITERS, WRITING_SECONDS = 50, 20
LINE = "\x1b[32m   Compiling\x1b[0m crate-{0} v0.{1}.0 \x1b[2m(src/module_{0}.rs)\x1b[0m in {1} ms\n"
WRITER = f"""
import itertools, time
start = time.monotonic()
for number in itertools.count():
    time.sleep(max(0, start + number / 60 - time.monotonic()))
    print({LINE!r}.format(number, number % 97), end="", flush=True)
"""


@contextmanager
def attached_tmux(machine, commands):
    """A window for each command, with the last one shown. Yields the terminal, and tmux's processes."""
    if not shutil.which("tmux"):
        raise UnavailableError("tmux is not installed")
    with closing(Tmux(machine.workspace)) as tmux:
        pane = tmux.open("")
        tmux.run("set-option", "-g", "history-limit", "10000")  # as many lines as we keep
        for command in commands:
            tmux.run("new-window", command)
        with closing(Window("sh", "-c", f"exec env {tmux.attach_command}", directory=machine.workspace)) as window:
            yield window, [window.process, psutil.Process(int(tmux.fact(pane, "#{pid}")))]


async def flood(window, gate, number):
    await window.shows(f"WAITING {number}")
    started = time.perf_counter()
    await asyncio.to_thread(Path(gate).write_text, "go\n")
    return await window.shows(f"WAITING {number + 1}") - started


def printing_command(machine):
    """It prints 100 MB for each line that is written to the gate."""
    page = "".join(LINE.format(number, number % 97) for number in range(10_000)).encode()
    (output := machine.root / "output").write_bytes((page * (FLOOD_BYTES // len(page) + 1))[:FLOOD_BYTES])
    os.mkfifo(gate := machine.root / "gate")
    return f"for n in $(seq 0 9); do printf '\\nWAITING %s\\n' $n; cat {gate} {output}; done", gate


async def printing_100_megabytes(machine):
    command, gate = printing_command(machine)
    with attached_tmux(machine, [command]) as (window, _):
        theirs = [await flood(window, gate, number) for number in range(FLOODS)]
    with running(machine) as cockpit, cockpit.app() as window:
        await cockpit.show(window, await cockpit.terminal("printing", command), "WAITING")
        await calmed(cockpit.own_processes(window))
        ours = [await flood(window, gate, number) for number in range(FLOODS)]
        at_rest = await window.seconds_from_key_to_paint("Y" + "y" * 14)
        flooding = asyncio.create_task(flood(window, gate, FLOODS))
        meanwhile = await window.seconds_from_key_to_paint("Z" + "z" * 14)
        assert not flooding.done(), "the keys were not all typed during the flood"
        await flooding
    return [
        ratio("printing 100 MB, to tmux", ours, theirs, 1),
        ratio("key to paint meanwhile, to that at rest", meanwhile, at_rest, 3),
    ]


async def fifty_writers(machine):
    async def cost(window, processes):
        await window.shows("Compiling")
        await asyncio.sleep(3)  # for all to have started
        return await percent_of_a_core(processes, WRITING_SECONDS)

    command = shlex.join(["exec", sys.executable, "-I", "-S", "-c", WRITER])
    with attached_tmux(machine, [command] * WRITERS) as (window, processes):
        theirs = await cost(window, processes)
    with running(machine) as cockpit, cockpit.app() as window:
        tasks = [await cockpit.terminal(f"writer-{number}", command) for number in range(WRITERS)]
        await cockpit.show(window, tasks[-1], "Compiling")
        ours = await cost(window, cockpit.own_processes(window))
    detail = f"{ours:.1f}% of a core against {theirs:.1f}%"
    return [Figure("CPU for 50 terminals that write 60 times a second, to tmux's", ours / theirs, 2, detail)]
