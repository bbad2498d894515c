"""Run a soak and print its faults. Exits with 1 if there is one."""

import argparse
import asyncio
import os
import random
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from unittest import mock

from cockpit_server.protocol.home import Home
from tests.soak.checks import CHECKS, faults
from tests.soak.killer import choose_victims
from tests.soak.run import soak
from tests.soak.turns import turns
from tests.soak.user import REAL_AGENTS
from tests.support.cli import Cli
from tests.support.machine import build_machine
from tests.support.scripted_model import ScriptedModel
from tests.support.served import Served


async def run(machine, seed, kills, real_agents):
    served = Served(Cli(machine.workspace), Home.from_environment())
    try:
        return await soak(machine, served, seed, choose_victims(random.Random(seed), kills), real_agents)
    except BaseException:
        await served.close()
        raise


def figures(evidence):
    kills, outages, all_turns = evidence.lines("killed"), evidence.lines("server out"), turns(evidence)
    whole = [turn for turn in all_turns if not turn.cuts]
    receipts = [message.receipt for message in evidence.messages]
    return {
        "kills": len(kills),
        "seconds for them": round(kills[-1]["at"] - kills[0]["since"]),
        "kills or restarts of the server that left the host": len(outages),
        "kills of the host": len(evidence.lines("host out")),
        "kills of an agent": len(evidence.lines("agent out")),
        "acknowledged changes": len(evidence.lines("acknowledged")),
        "turns": len(all_turns),
        "turns that went on across a kill of the server": sum(
            any(turn.began < line["since"] < turn.ended for line in outages) for turn in whole
        ),
        "turns cut short": len(all_turns) - len(whole),
        "chunks, tool results and terminal lines": sum(len(turn.kept) for turn in all_turns),
        "readings of unfinished text": len(evidence.lines("read")),
        "approvals": len(evidence.requests),
        "receipts": len(receipts),
        "unconfirmed receipts": receipts.count("unconfirmed"),
    }


def report(evidence):
    agents = {task.id: task.agent_type for task in evidence.tasks}
    tallies = {
        "killed": (line["victim"] for line in evidence.lines("killed")),
        "acknowledged": (line["kind"] for line in evidence.lines("acknowledged")),
        "refused": (line["code"] for line in evidence.lines("refused")),
        "receipts": (message.receipt for message in evidence.messages),
        "completed turns": (
            agents.get(each.task_id, "Crew") for each in evidence.reports if each.outcome == "completed"
        ),
        "Fleet Runs": {line["run"]: line["status"] for line in evidence.lines("ended")}.values(),
        "hook runs": (line["status"] for line in evidence.lines("hook run")),
    }
    for title, words in tallies.items():
        print(f"{title}: " + ", ".join(f"{count} × {word}" for word, count in Counter(words).most_common()))
    found = faults(evidence)
    for name in (check.__name__ for check in CHECKS):
        print(f"{len(found[name])} FAULTS" if name in found else "ok", name.replace("_", " "), sep="\t")
        for fault in found.get(name, [])[:10]:
            print(f"\t  {fault}")
    for title, count in {**figures(evidence), "faults": sum(map(len, found.values()))}.items():
        print(f"{count:>9,} {title}")
    return bool(found)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--kills", type=int, help="1,000, or 100 with --real")
    parser.add_argument("--real", action="store_true", help="add Claude Code, Codex and Pi, on the scripted model")
    parser.add_argument("--keep", type=Path, help="a new folder in which the machine stays, with its ledger and store")
    options = parser.parse_args()
    print(f"seed: {options.seed}", flush=True)
    kills, real_agents = options.kills or (100 if options.real else 1000), REAL_AGENTS if options.real else ()
    with tempfile.TemporaryDirectory() as temporary, ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        machine = build_machine(options.keep or Path(temporary), f"http://127.0.0.1:{model.server_port}")
        with mock.patch.dict(os.environ, machine.environment, clear=True):
            return report(asyncio.run(run(machine, options.seed, kills, real_agents)))


sys.exit(main())
