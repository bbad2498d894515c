"""Lists Antigravity's models, and builds its command line."""

from cockpit_server.host.agents.registry import ANTIGRAVITY_EFFORTS
from cockpit_server.host.agents.runtime import AgentError, Launch, Selection
from cockpit_server.protocol.agents import ApprovalMode, ModelChoice

AUTO = "auto-gemini-3"

_STREAMING = ("--input-format", "stream-json", "--output-format", "stream-json", "--print-timeout", "24h")


def catalogue(listing: str) -> list[ModelChoice]:
    """Parse the output of `agy models`. Ids that differ only in a final effort are one model with those efforts."""
    rows = (line.strip().partition("\t") for line in listing.splitlines())
    labels = {name: label.strip() or name for name, _, label in rows if name.split() == [name] and name != AUTO}
    return [
        ModelChoice(id=AUTO, label="Auto", description="Antigravity chooses.", is_default=True),
        *(
            ModelChoice(
                id=name, label=label, efforts=[e for e in ANTIGRAVITY_EFFORTS if f"{_family(name)}-{e}" in labels]
            )
            for name, label in labels.items()
        ),
    ]


def command_line(launch: Launch, mode: ApprovalMode, selection: Selection, conversation: str | None) -> list[str]:
    flags = ["--dangerously-skip-permissions"] if mode is ApprovalMode.FULL_ACCESS else ["--mode=accept-edits"]
    flags += [f"--add-dir={folder}" for folder in (launch.process_group.directory, *launch.extra_folders)]
    if conversation:
        flags.append(f"--conversation={conversation}")
    if selection.model in (None, AUTO):
        if selection.effort:
            raise AgentError(f"{AUTO} chooses its own effort. Name another model too.")
    elif selection.model and selection.effort:
        flags += [f"--model={_family(selection.model)}", f"--effort={selection.effort}"]
    else:
        flags.append(f"--model={selection.model}")
    return [*launch.program, *_STREAMING, *flags]


def _family(model: str) -> str:
    family, _, ending = model.rpartition("-")
    return family if ending in ANTIGRAVITY_EFFORTS else model
