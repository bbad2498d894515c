"""Notices, pages, panels and Studio artifacts."""

import json
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from cockpit_server.protocol.operations.asks import CreateAsk, GetAsk
from cockpit_server.protocol.operations.showing import ListNotices, ListPages, ShowNotice, ShowPage, ShowPanel
from cockpit_server.protocol.operations.studio import SelectArtifact
from cockpit_tui.rendering.pages import page_blocks
from cockpit_tui.rendering.painter import painter_for
from cockpit_tui.state.viewer import OPENER
from tests.support.waiting import until
from tests.tui.driver import MEDIUM

REPORT = """<!doctype html><title>Release report</title><style>h1 { color: red }</style>
<h1>Release 2.4</h1>
<p>All <b>412 tests</b> pass on <code>main</code>. See <a href="https://example.com/ci">the run</a>.</p>
<table><tr><th>Suite<th>Tests<th>Time<tr><td>auth<td>128<td>4.1 s<tr><td>checkout<td>284<td>11.9 s</table>
<h2>Before shipping</h2>
<ol><li>Migrate the database<ul><li>about two minutes<li>needs <i>no</i> downtime</ul><li>Tell support</ol>
<pre>make migrate
make deploy TARGET=prod</pre>
<button data-cockpit-action="ship">Ship it</button><button data-cockpit-action="hold">Hold</button>"""


@pytest.mark.parametrize(
    ("html", "lines"),
    [
        ("<p>a\n b<br>c<p>[bold]d &amp; e", ["a b", "c", "", "[bold]d & e"]),
        ("\x1b[2Ja\x1b]0;title\x07b&#x9b;\x9b<script>no</script><p hidden>no</p>", ["ab›"]),
        ("<blockquote>one<br>two</blockquote><img alt=Chart src=x>", ["│ one", "│ two", "", "▣ Chart"]),
        ("<input type=hidden value=no><input type=checkbox checked>On <input value=Ada>", ["[x] On [ Ada ]"]),
        ("<table><td>a<td>b<tr><td><table><tr><td>c<td>d</table><td>e</table>", None),
        ("<![odd]></b></table>" + "<div>" * 1000 + "deep&#" + "9" * 5000 + ";<a <a <a", ["deep\ufffd"]),
    ],
    ids=["spaces", "nothing-runs", "margins", "form", "nested-table", "malformed"],
)
def test_html_becomes_plain_lines(html, lines):
    drawn = [line.text.rstrip() for block in page_blocks(html) for line in block.paint(painter_for("dark"), 40)]
    assert drawn == lines if lines else " ".join(drawn).split() == list("abcde")


def test_a_long_table_is_painted_in_pieces():
    assert len(page_blocks("<table>" + "<tr><td>a" * 250)) == 3
    assert len(page_blocks("<table><tr><td>" + "word " * 20_000)) > 10


async def test_what_is_shown_waits_for_a_key_and_decides_nothing(person, cockpit, start_task, machine, looks_like):
    (opener := machine.bin / OPENER).write_text(f'#!/bin/sh\ncp "$1" "{machine.root}/opened"\n')
    opener.chmod(0o755)
    (task, _), (other, _) = await start_task("release"), await start_task("docs")
    main = person.main
    await person.open(other)
    await person.type("half a thought")
    await cockpit.call(ShowPage(task_id=task.id, html=REPORT))
    await person.sees("New page: Release report")
    await cockpit.call(ShowNotice(task_id=other.id, title="Published", text="The guide is live, with [b]3 new pages."))
    await cockpit.call(ShowPanel(task_id=task.id, panel="html"))
    await person.sees("Page to show", "+2 more", "Message docs")
    await person.press("ctrl+y")
    await person.sees("had only just changed")

    await person.decide("ctrl+y")
    await person.sees("Before shipping", "enter actions")
    await person.no_longer_sees("+1 more")
    assert (await cockpit.call(ListPages(unseen=True))).pages == []
    await looks_like(person, "page")
    await person.press("o")
    await until((machine.root / "opened").exists)
    await person.press("enter")
    await person.sees("Send to release")
    await person.press("down", "enter")
    await person.sees("Sent: Hold", '"cockpit.html.action"')
    await person.press("escape")
    await person.no_longer_sees("Before shipping")
    await person.decide("escape")
    await person.no_longer_sees("Published")
    assert (await cockpit.call(ListNotices())).notices == []

    # With no draft, a panel opens at once, and keys still go to the composer.
    ask_id = (await cockpit.call(CreateAsk(task_id=other.id, summary="Publish?", choices=["Yes", "No"]))).ask_id
    await cockpit.call(ShowPanel(panel="ask", subject=ask_id))
    await person.sees("docs · ask", "Yes", pane=main.centre)
    await person.decide("x")
    assert person.draft == "half a thoughtx"
    assert (await cockpit.call(GetAsk(ask_id=ask_id))).status == "pending"
    (machine.workspace / "notes.md").write_bytes(b"\xef\xbb\xbf# Notes\r\n\r\n- one\r\n")
    await cockpit.call(ShowPanel(task_id=other.id, panel="file", subject="notes.md"))
    await person.sees("docs · file", "• one")
    (machine.workspace / ".git/objects").mkdir(parents=True)  # or it is refused
    await cockpit.call(ShowPanel(task_id=other.id, panel="diff"))
    await person.sees("docs · diff")
    assert main.active is main.composer
    await cockpit.call(ShowPanel(task_id=other.id, panel="ask"))
    await person.sees("ctrl+y answer")
    await person.press("ctrl+y")
    await until(lambda: main.active is main.asks)


async def test_an_artifact_is_shown_previewed_and_opened(server, open_app, cockpit, start_task, machine, looks_like):
    (opener := machine.bin / OPENER).write_text(f'#!/bin/sh\ncp "$1" "{machine.root}/opened"\n')
    opener.chmod(0o755)
    task, _ = await start_task("fox", studio="picturebook", directory=None)
    cover = Image.new("RGB", (36, 20), "navy")
    ImageDraw.Draw(cover).rectangle((0, 14, 36, 20), "green")
    cover.save(Path(task.directory, "cover.png"))
    checks = [{"name": "Words", "status": "pass"}, {"name": "[b]Likeness", "status": "warning", "detail": "Page 2"}]
    first = {"name": "fox", "version": 1, "files": ["cover.png", "2.png"], "checks": checks}
    manifest = {"title": "The lost cub", "artifacts": [first, {**first, "version": 2, "checks": checks[:1]}]}
    Path(task.directory, "artifacts.json").write_text(json.dumps(manifest))
    person = await open_app(MEDIUM)
    await person.open(task)

    await cockpit.call(SelectArtifact(version=1))
    await person.sees("Artifact to show: fox v1")
    await person.decide("ctrl+y")
    await person.sees("▸ fox v1", "[b]Likeness", "▀" * 36)
    await looks_like(person, "artifacts")
    await person.press("enter")
    await until((machine.root / "opened").exists)
    await person.press("right")
    await person.sees("The file is missing.")

    await person.press("escape")
    await person.run("studio artifacts")
    await person.sees("▸ fox v2")
