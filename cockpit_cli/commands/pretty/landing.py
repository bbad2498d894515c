"""Commits, merges and their preview, for a person at a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import table_or
from cockpit_server.protocol.landing import Committed, LandingFile, LandingPreview
from cockpit_server.protocol.review import Merged
from cockpit_server.protocol.text import visible

_STATUSES = {
    "added": ("new", "green"),
    "modified": ("changed", ""),
    "deleted": ("deleted", "red"),
    "renamed": ("renamed", ""),
}


def merge_result(merged: Merged) -> RenderableType:
    verb = {"squashed": "Squashed {} into", "rebased": "Rebased {} onto"}.get(merged.outcome, "Merged {} into")
    done = f"{verb.format(merged.branch)} {merged.into}, which is now at {merged.commit[:10]}."
    said = f"{merged.into} has all of {merged.branch} already." if merged.outcome == "nothing_to_merge" else done
    return Group(Text(visible(said)), *_details(merged))


def _committed(made: Committed) -> RenderableType:
    done = f"Committed to {made.branch or 'a detached HEAD'} as {str(made.commit)[:10]}."
    return Group(Text(visible(done if made.outcome == "committed" else "There is nothing to commit.")), *_details(made))


def _details(result: Merged | Committed) -> Iterator[Text]:
    yield from (Text(visible(f"  {path}"), "dim") for path in result.files)
    yield from (Text(visible(f"Left out: {path}"), "yellow") for path in result.left_out)
    yield from (Text(visible(warning), "yellow") for warning in result.warnings)


def preview_of(preview: LandingPreview) -> RenderableType:
    rows = [(Text(*_STATUSES[file.status]), Text(visible(file.path)), _state(file)) for file in preview.files]
    facts = [
        (f"Branch: {preview.branch or 'a detached HEAD'}" + f" → {preview.into}" * bool(preview.into), ""),
        (f"Message: {preview.message}", ""),
        (f"Hooks: {', '.join(preview.hooks) or 'none'}", ""),
        *([(f"Repositories: {', '.join(preview.repositories)}", "")] if preview.repositories else []),
        *([(f"Check: {'; '.join(preview.checks) or 'none'}", "")] if preview.into else []),
        (f"Signed: {'yes' if preview.is_signed else 'no'}", ""),
        *((f"A hook has changed, and will run as you: {path}", "yellow") for path in preview.changed_hooks),
        *((f"The task has changed the check: {path}", "yellow") for path in preview.changed_checks),
        *([(preview.obstacle.message, "red")] if preview.obstacle else []),
    ]
    files = table_or("No changes.", ("Change", "File", "State"), rows)
    return Group(files, *(Text(visible(fact), style) for fact, style in facts))


def _state(file: LandingFile) -> Text:
    if file.is_left_out:
        return Text("left out", "yellow")
    if file.has_earlier_edits:
        return Text("uncommitted, with earlier edits", "yellow")
    return Text("uncommitted") if file.is_uncommitted else Text("committed", "dim")


ALL = (merge_result, _committed, preview_of)
