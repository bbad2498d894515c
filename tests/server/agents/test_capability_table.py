"""The tables in docs/agents.md and docs/safety.md follow the code. `make snapshots` rewrites them."""

import re
from pathlib import Path

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import Capability, UiMode
from tests.server.agents.conformance import guarantees
from tests.server.agents.subjects import subject

DOCS = Path(__file__).parents[3] / "docs"
GENERATED = re.compile(r"(?<=<!-- Written by `make snapshots`. -->\n).*(?=<!-- End -->)", re.DOTALL)


def table(*rows):
    head, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body])


def proof(name):
    if subject(name).fake:
        return "**a fake only**"
    return "the real program, in `make test-slow`" if subject(name).is_slow else "the real program"


def tables():
    agents = {name: spec.interfaces[UiMode.VISUAL] for name, spec in AGENTS.items() if UiMode.VISUAL in spec.interfaces}
    overview = table(
        ["`--agent-type`", "Agent", "Approval modes", "Proven on"],
        *(
            [f"`{name}`", AGENTS[name].label, ", ".join(interface.approval_modes), proof(name)]
            for name, interface in agents.items()
        ),
    )
    abilities = {
        **{f"`{one}`": [one in it.capabilities for it in agents.values()] for one in Capability},
        "effort": [it.efforts for it in agents.values()],
        "service tier": [it.service_tiers for it in agents.values()],
        "terminal UI mode": [UiMode.TERMINAL in AGENTS[name].interfaces for name in agents],
    }
    rows = [[ability, *("✓" if has else "" for has in row)] for ability, row in abilities.items() if any(row)]
    return f"\n{overview}\n{table(['', *agents], *rows)}\n"


def generated():
    guaranteed = table(["Agent", "Modes", *guarantees.Case], *guarantees.rows())
    return {DOCS / "agents.md": tables(), DOCS / "safety.md": f"\n{guaranteed}\n"}


def test_the_tables_are_current():
    for page, text in generated().items():
        assert GENERATED.search(page.read_text())[0] == text, "run `make snapshots`"


if __name__ == "__main__":
    for page, text in generated().items():
        page.write_text(GENERATED.sub(lambda _, text=text: text, page.read_text()))
