"""A chooser that also searches conversations, Asks and rooms for the typed words."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.tracking import Hit, Search
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.chooser import FRAME_LINES, MAX_LINES, Choice, ChoiceList, Chooser
from cockpit_tui.rendering.labels import MINUTE, duration, error_text
from cockpit_tui.rendering.painter import Part, styled
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.workers import start

DEBOUNCE_SECONDS = 0.1  # the pause in typing after which the server is asked
MAX_HITS = 100

Other = TypeVar("Other")


class HitList(ChoiceList[Other | Hit]):
    """Hits come after the choices, so their arrival never moves what is under the cursor."""

    def __init__(self, choose: Callable[[Other | Hit], None], clock: Callable[[], datetime]) -> None:
        super().__init__(choose)
        self._clock = clock

    def show_hits(self, hits: Sequence[Hit], placeholder: str) -> None:
        others = [choice for choice in self._cursor.items if not isinstance(choice.value, Hit)]
        self._cursor.items, self._placeholder = (
            [*others, *(Choice[Other | Hit](hit, hit.title) for hit in hits)],
            placeholder,
        )
        self.move_to(self._cursor.index)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, min(MAX_LINES, viewport.height - FRAME_LINES))

    def _draw_choice(self, index: int, width: int) -> Strip:
        if not isinstance(hit := self._cursor.items[index].value, Hit):
            return super()._draw_choice(index, width)
        has_cursor = index == self._cursor.index
        title = styled((one_line(hit.title, width), "strong" if has_cursor else "speaker"))
        title.truncate(width // 5, overflow="ellipsis", pad=True)
        lead = styled(("▸ " if has_cursor else "  ", "accent")) + title + "  "
        age = duration(self._clock() - hit.created_at, MINUTE)[0]
        aside = styled((age if hit.kind == "conversation" else f"{hit.kind} {age}", "muted"))
        line = self.painter.line(lead + _excerpt(hit, before=width // 6), width, aside)
        return self.painter.fill(line, width, "selected") if has_cursor else line


class SearchDialog(Chooser[Other | Hit]):
    def __init__(self, session: Session, heading: str, choices: Sequence[Choice[Other | Hit]], hint: str) -> None:
        super().__init__(heading, choices, search_hint=hint)
        self._session = session
        self._list = self._hits = HitList[Other](self.choose, session.clock)
        self._query = ""

    def on_mount(self) -> None:
        self.call_next(self._hits.show_hits, [], "")

    def on_text_area_changed(self) -> None:
        super().on_text_area_changed()
        if self._search and (text := self._search.text.strip()) != self._query:
            self._query = text
            self._hits.show_hits([], "Searching…" if text else "")
            start(self, self._find, text, group="search")

    async def _find(self, text: str) -> None:
        await asyncio.sleep(DEBOUNCE_SECONDS)
        try:
            found = await self._session.client.call(Search(text=text[: limits.SEARCH_CHARACTERS], limit=MAX_HITS))
            self._hits.show_hits(found.hits, "Nothing matches.")
        except CockpitError as error:
            self._hits.show_hits([], error_text(error))


def _excerpt(hit: Hit, before: int) -> Text:
    """The hit's text, with at most `before` characters ahead of the first match."""
    cut = max(0, hit.marks[0][0] - before) if hit.marks else 0
    parts: list[Part] = ["…" * (cut > 0)]
    for first, last in hit.marks:
        parts += [hit.excerpt[cut:first], (hit.excerpt[first:last], "urgent")]
        cut = last
    return styled(*parts, hit.excerpt[cut:])
