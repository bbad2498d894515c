"""What tasks have put on show (notices, pages and Studio artifacts), for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import table_or
from cockpit_server.protocol.operations.showing import Notices, Pages
from cockpit_server.protocol.operations.studio import Studios
from cockpit_server.protocol.studio import Artifact, Studio, Verdict
from cockpit_server.protocol.text import one_line, plain


def _notices(listed: Notices) -> RenderableType:
    rows = [(it.id, it.task_id or "", it.title or "", one_line(it.text, 80)) for it in listed.notices]
    return table_or("No notices.", ("Notice", "Task", "Title", "Text"), rows)


def _pages(listed: Pages) -> RenderableType:
    rows = [(page.id, page.task_id, page.title, "" if page.seen else "unseen") for page in listed.pages]
    return table_or("No pages.", ("Page", "Task", "Title", ""), rows)


_COLORS = {Verdict.PASS: "green", Verdict.WARNING: "yellow", Verdict.FAIL: "red"}
_CHECK_WIDTH = 300


def _studios(listed: Studios) -> RenderableType:
    rows = [
        (it.id, it.title, it.problem or (_label(it.artifacts[-1]) if it.artifacts else "")) for it in listed.studios
    ]
    return table_or("No Studios.", ("Studio", "Title", "Latest"), rows)


def _studio(studio: Studio) -> RenderableType:
    heading = Text.assemble((studio.id, "bold"), "  ", plain(studio.title), "\n", (studio.directory, "dim"))
    return Group(heading, *(Group("", _artifact(artifact)) for artifact in studio.artifacts))


def _artifact(artifact: Artifact) -> RenderableType:
    checks = [
        Text.assemble(
            (f"  {check.status:8}", _COLORS[check.status]),
            one_line(": ".join(filter(None, [check.name, check.detail])), _CHECK_WIDTH),
        )
        for check in artifact.checks
    ]
    files = [Text.assemble("  ", plain(file.path), ("  missing" * file.is_missing, "red")) for file in artifact.files]
    return Group(_label(artifact), *checks, *files)


def _label(artifact: Artifact) -> Text:
    verdict = (f"  {artifact.status}", _COLORS[artifact.status]) if artifact.status else ""
    return Text.assemble(f"{artifact.name} v{artifact.version}", verdict)


ALL = (_notices, _pages, _studios, _studio, _artifact)
