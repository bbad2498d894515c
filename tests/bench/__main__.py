"""Run the benchmarks whose names contain an argument, or all of them."""

import asyncio
import gc
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from tests.bench import (
    agents,
    app,
    chats,
    checks,
    cli,
    fleets,
    gate,
    machines,
    moving,
    release,
    review,
    scale,
    search,
    status,
    terminals,
    toad,
)
from tests.bench.measuring import UnavailableError
from tests.support.machine import build_machine

BENCHMARKS = [
    *(toad.first_paint, toad.streaming),
    *(terminals.printing_100_megabytes, terminals.fifty_writers),
    *(scale.many_agents, scale.flooded_task),
    *(release.streaming_since_release, release.terminal_since_release, release.memory_since_release),
    release.restarting_under_agents,
    cli.listing_summaries,
    *(review.opening_a_long_diff, review.checkpoints_of_many_files, review.checkpoints_of_untracked_files),
    checks.narrowing_a_failed_check,
    search.searching_many_messages,
    *(cli.plain_call, cli.waking_a_waiter, cli.get_among_many, cli.attaching_a_large_file),
    *(app.opening_a_long_task, app.opening_a_long_room, app.typing_among_streaming_agents, app.idling),
    agents.unused_agents,
    gate.gated_calls,
    moving.moving_a_conversation,
    fleets.scheduling_a_fleet,
    machines.calling_a_host,
    status.status_line,
    *(chats.unused_discord, chats.idle_crews, chats.chat_burst),
]


def report(benchmark, machine):
    """Returns how many targets it missed."""
    try:
        figures = asyncio.run(benchmark(machine))
    except UnavailableError as reason:
        print(f"NOT RUN {benchmark.__name__}: {reason}", flush=True)
        return 0
    print(*figures, sep="\n", flush=True)
    return sum(not figure.holds for figure in figures)


def main(wanted):
    gc.set_threshold(50_000)  # as in the program, for the servers and apps that run in this process
    missed = 0
    for benchmark in BENCHMARKS:
        if wanted and not any(word in benchmark.__name__ for word in wanted):
            continue
        with tempfile.TemporaryDirectory() as root:
            machine = build_machine(Path(root), "http://127.0.0.1:9")  # one that prompts a real agent brings a model
            with mock.patch.dict(os.environ, machine.environment, clear=True):
                missed += report(benchmark, machine)
    return bool(missed)


sys.exit(main(sys.argv[1:]))
