"""A diff for a person at a terminal. Rich is not used, since it takes seconds over a long one and folds its lines."""

from collections.abc import Iterator

from cockpit_server.protocol.review import OMISSIONS, ChangedFile, Diff
from cockpit_server.protocol.text import visible

_BOLD, _DIM, _RED, _GREEN, _CYAN = "1", "2", "31", "32", "36"
_COLORS = {"+": _GREEN, "-": _RED, "@": _CYAN, "\\": _DIM}


def describe_diff(diff: Diff) -> str:
    """The patches, then the list of files, which is what stays on the screen."""
    if not diff.files:
        return _colored("No changes.", _DIM) + "\n"
    lines = [line for file in diff.files if file.hunks for line in _patch(file)]
    for file in diff.files:
        counts = _colored(OMISSIONS[file.omitted], _DIM) if file.omitted else _line_counts(file)
        lines.append(f"{_colored(f'{file.status:9}', _DIM)}{_name(file)}  {counts}")
    if others := ", ".join(diff.overlapping_task_ids):
        lines.append(
            _colored(f"{others} worked in the same checkout meanwhile, so this may not all be this task's.", _DIM)
        )
    count = len(diff.files)
    return "\n".join([*lines, f"{_colored(f'{count} file' + 's' * (count != 1), _BOLD)}  {_line_counts(diff)}", ""])


def _patch(file: ChangedFile) -> Iterator[str]:
    yield _colored(_name(file), _BOLD)
    for line in file.hunks.removesuffix("\n").split("\n"):
        shown = line[:1] + visible(line[1:].removesuffix("\r").expandtabs(4))
        yield _colored(shown, _COLORS[line[:1]]) if line[:1] in _COLORS else shown
    yield ""


def _name(file: ChangedFile) -> str:
    return visible(" → ".join(filter(None, [file.old_path, file.path]))).replace("\n", "⟨LF⟩")


def _line_counts(counted: ChangedFile | Diff) -> str:
    return f"{_colored(f'+{counted.added}', _GREEN)} {_colored(f'−{counted.removed}', _RED)}"


def _colored(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
