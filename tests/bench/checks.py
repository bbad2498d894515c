"""How many runs of the check it takes to find two tasks that break each other."""

import time
from itertools import combinations

from cockpit_server.features.checks.narrowing import find_guilty
from cockpit_server.protocol.operations.checks import CheckTogether
from cockpit_server.protocol.operations.projects import SetProjectSetup
from tests.bench.measuring import Figure, puppet_desk
from tests.support.repositories import make_repository, sh

TASKS, MOST_RUNS = 16, 12


async def runs_to_find(pair):
    tried = []

    async def fails(members):
        tried.append(members)
        return members >= set(pair)

    assert await find_guilty([str(number) for number in range(TASKS)], fails) == [pair]
    return len(tried)


async def narrowing_a_failed_check(machine):
    """Every pair is tried against the search alone, and the worst of them in real worktrees."""
    counts = {pair: await runs_to_find(pair) for pair in combinations(map(str, range(TASKS)), 2)}
    first, second = worst = max(counts, key=counts.get)
    folder, tasks = make_repository(machine), []
    async with puppet_desk(machine) as (desk, puppets):
        for number in range(TASKS):
            tasks.append(await desk.create(worktree=""))
            sh(tasks[-1], f"echo {number} > work-{number}")
            (await puppets.prompted(tasks[-1].id)).finish("Done.")
        check = f'echo run >> "$HOME/runs"; ! [ -e work-{first} -a -e work-{second} ]'
        await desk.call(SetProjectSetup(project="shop", folder=str(folder), check=check))
        started = time.perf_counter()
        [failure] = (await desk.call(CheckTogether())).check_failures
        seconds = time.perf_counter() - started
    assert failure.task_ids == [tasks[int(number)].id for number in worst]
    runs = len((machine.home / "runs").read_text().split())
    name = f"runs of the check for one guilty pair among {TASKS} tasks"
    return [
        Figure(f"{name}, at worst", counts[worst], MOST_RUNS, f"of {len(counts)} pairs", ""),
        Figure("the same in real worktrees", runs, MOST_RUNS, f"{seconds:.1f} s in all", ""),
    ]
