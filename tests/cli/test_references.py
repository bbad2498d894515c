"""The pages that are made from the code. `make snapshots` rewrites them."""

import re
from pathlib import Path

import typer
from typer.core import TyperGroup, TyperOption

from cockpit_cli.local.commands import app
from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.settings.definitions import DEFINITIONS

DOCS = Path(__file__).parents[2] / "docs/reference"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def commands(command, path):
    if not isinstance(command, TyperGroup):
        yield path, command
        return
    for name, inner in command.commands.items():
        if not inner.hidden:
            yield from commands(inner, [*path, name])


def describe(path, command):
    options = [one for one in command.params if isinstance(one, TyperOption) and not one.hidden and one.name != "json"]
    arguments = [one.metavar or one.name.upper() for one in command.params if not isinstance(one, TyperOption)]
    lines = [f"### `{' '.join([*path, *arguments])}`", "", cell(command.help or ""), ""]
    lines += ["- `{}` {}".format(*option.get_help_record(typer.Context(command))).rstrip() for option in options]
    return "\n".join(lines).rstrip() + "\n"


def command_reference():
    root = typer.main.get_command(app)
    families = {name: family for name, family in sorted(root.commands.items()) if not family.hidden}
    index = [
        f"| [`{name}`](#{name}) | {cell(family.help).split('. ')[0].rstrip('.')} |" for name, family in families.items()
    ]
    sections = ["\n".join(["| Command | Does |", "|---|---|", *index, ""])]
    for name, family in families.items():
        sections += [f"## {name}\n", *(describe(*found) for found in commands(family, ["cockpit", name]))]
    return "\n" + "\n".join(sections) + "\n"


def settings_reference():
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for one in DEFINITIONS:
        if not (one.key.startswith("agents.") and one.key.rpartition(".")[2] in AGENTS):
            default = "" if one.default is None else f"`{str(one.default).lower()}`"
            choices = f" One of {', '.join(f'`{choice}`' for choice in one.choices)}." if one.choices else ""
            rows.append(f"| `{one.key}` | {default} | {cell(one.description)}{choices} |")
    return "\n" + "\n".join(rows) + "\n\n"


PAGES = {DOCS / "commands.md": command_reference, DOCS / "settings.md": settings_reference}


def test_the_references_are_current():
    for page, generate in PAGES.items():
        assert GENERATED.search(page.read_text())[0] == generate(), f"run `make snapshots` for {page.name}"


if __name__ == "__main__":
    for page, generate in PAGES.items():
        before, after = GENERATED.split(page.read_text())
        page.write_text(before + generate() + after)
