"""The manual's tables of agents follow the code. `make snapshots` rewrites them."""

import re
from pathlib import Path

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import Capability, UiMode
from tests.server.agents.conformance import guarantees
from tests.server.agents.subjects import subject

DOCS = Path(__file__).parents[3] / "docs"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)
VISUAL = {name: spec.interfaces[UiMode.VISUAL] for name, spec in AGENTS.items() if UiMode.VISUAL in spec.interfaces}


def table(*rows):
    head, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body])


def overview():
    rows = [[f"`{name}`", AGENTS[name].label, ", ".join(it.approval_modes)] for name, it in VISUAL.items()]
    return table(["`--agent-type`", "Agent", "Approval modes"], *rows)


def capabilities():
    abilities = {
        **{f"`{one}`": [one in it.capabilities for it in VISUAL.values()] for one in Capability},
        "effort": [it.efforts for it in VISUAL.values()],
        "service tier": [it.launch_options.get("service_tier", ()) for it in VISUAL.values()],
        "terminal UI mode": [UiMode.TERMINAL in AGENTS[name].interfaces for name in VISUAL],
    }
    rows = [[ability, *("✓" if has else "" for has in row)] for ability, row in abilities.items() if any(row)]
    return table(["", *VISUAL], *rows)


def generated():
    tables = {
        "agents.md": overview(),
        "reference/agent-details.md": capabilities(),
        "reference/permissions.md": table(["Agent", "Modes", *guarantees.Case], *guarantees.rows()),
    }
    return {DOCS / page: f"\n{text}\n" for page, text in tables.items()}


def test_the_tables_are_current():
    for page, text in generated().items():
        assert GENERATED.search(page.read_text())[0] == text, "run `make snapshots`"


def test_the_testing_page_says_how_each_agent_is_tested():
    tested_against = dict(re.findall(r"^\| (.+?) \| (.+?) \|", (DOCS / "dev/testing.md").read_text(), re.MULTILINE))
    for name in VISUAL:
        claim = tested_against[AGENTS[name].label]
        assert claim.startswith("A fake" if subject(name).fake else "The real program"), name
        assert ("make test-slow" in claim) == subject(name).is_slow, name


if __name__ == "__main__":
    for page, text in generated().items():
        page.write_text(GENERATED.sub(lambda _, text=text: text, page.read_text()))
