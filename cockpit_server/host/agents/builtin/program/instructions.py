"""What the model is told before the conversation."""

from pathlib import Path

from cockpit_server.host.agents.builtin.messages import Open
from cockpit_server.host.agents.builtin.program.tools.base import ToolError
from cockpit_server.host.agents.builtin.program.tools.reading import read_text
from cockpit_server.host.agents.events import Noted
from cockpit_server.host.agents.runtime import AgentError, Emit

_DOCUMENT_CHARACTERS = 40_000
_CODING = """\
You are a coding agent. Do what the user asks with the tools that you have, and stay within what was asked. Read code \
before you change it, follow its conventions, and check your work by running it where you can. A person may have to \
approve a tool call; if they decline, do not reach the same end another way. When a choice is theirs to make, ask. \
Finish with a short, honest account of what you did and what is left."""

COMPACTION = """\
Stop here and create a detailed summary of the conversation, from which you can carry on once the rest is forgotten. \
Cover what the user wants and has ruled out, what was learned, which files were changed, and what is left to do. \
Call no tool, and reply with the summary alone."""


def compose(opened: Open, directory: Path, emit: Emit) -> str:
    own = [] if opened.equipment.tools == [] else [_CODING, f"Working directory: {directory}"]
    others = [f"The project also includes: {folder}" for folder in opened.extra_folders]
    skills = [_skill(Path(path)) for path in opened.equipment.skills]
    return "\n\n".join(filter(None, [*own, *others, _house_rules(directory, emit), *skills, opened.system_prompt]))


def _house_rules(directory: Path, emit: Emit) -> str:
    """Never through a link that leaves the folder: its target would go to the provider unasked."""
    for path in sorted(directory.glob("[Aa][Gg][Ee][Nn][Tt][Ss].[Mm][Dd]")):
        try:
            if not path.resolve().is_relative_to(directory):
                raise ToolError(f"{path} is a link that leaves the folder.")
            return f"Instructions for this folder, from {path}:\n\n{_document(path)}"
        except (ToolError, OSError, RuntimeError) as error:
            emit(Noted(f"{path.name} was not read. {error}"))
    return ""


def _skill(path: Path) -> str:
    try:
        return f"A skill to follow, from {path}. Paths in it start at its folder.\n\n{_document(path)}"
    except (ToolError, OSError) as error:
        raise AgentError(f"A skill could not be read. {error}") from None


def _document(path: Path) -> str:
    text = read_text(path).strip()
    return text if len(text) <= _DOCUMENT_CHARACTERS else f"{text[:_DOCUMENT_CHARACTERS]}\n[The file goes on.]"
