"""What the server reads in a page, and the frame that confines it in a browser."""

from html import escape

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.showing import ACTION_ATTRIBUTE, PageAction, PageParser, PageWithHtml
from cockpit_server.protocol.text import one_line

_POLICY = (
    "default-src 'none'; form-action 'none'; base-uri 'none';"
    " style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:"
)


class Outline(PageParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.wants_scripts = False
        self._titles: dict[str, list[str]] = {}  # of the first `title`, and the first `h1`
        self._labels: dict[str, list[str]] = {}  # by action
        self._open: dict[str, list[str]] = {}  # by tag: where the text that follows belongs
        self.read(html)

    @property
    def title(self) -> str:
        return _label(self._titles.get("title", [])) or _label(self._titles.get("h1", []))

    def actions(self) -> list[PageAction]:
        if len(self._labels) > limits.PAGE_ACTIONS or any(len(name) > limits.NAME_CHARACTERS for name in self._labels):
            message = f"A page takes {limits.PAGE_ACTIONS} actions, each of {limits.NAME_CHARACTERS} characters."
            raise CockpitError(Code.INPUT_TOO_LARGE, message)
        return [PageAction(action=name, label=_label(words) or _label([name])) for name, words in self._labels.items()]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").strip() for name, value in attrs}
        if tag == "meta" and given.get("name", "").lower() == "cockpit-scripts":
            self.wants_scripts |= given.get("content", "").lower() == "isolated"
        elif (action := given.get(ACTION_ATTRIBUTE)) and action not in self._labels:
            self._labels[action] = [given.get("value" if tag == "input" else "alt", "")]
            if tag not in ("input", "img") and len(self._labels) <= limits.PAGE_ACTIONS:
                self._open[tag] = self._labels[action]
        elif tag in ("title", "h1") and tag not in self._titles:
            self._titles[tag] = self._open[tag] = []

    def handle_endtag(self, tag: str) -> None:
        self._open.pop(tag, None)

    def handle_data(self, data: str) -> None:
        for words in self._open.values():
            words.append(data)


def framed(page: PageWithHtml) -> str:
    """A policy cannot keep a page from leaving for another address, but it can keep a frame from it."""
    if page.scripts:
        policy, allowed, html = f"{_POLICY}; script-src 'unsafe-inline'", "allow-scripts", page.html
    else:  # only a person can follow a link here
        policy, allowed = _POLICY, "allow-popups allow-popups-to-escape-sandbox"
        html = f'<base target="_blank">{page.html}'
    return (
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{escape(page.title)}</title>"
        "<style>iframe { position: fixed; inset: 0; width: 100%; height: 100%; border: 0 }</style>"
        f'<iframe sandbox="{allowed}" srcdoc="{escape(html)}"></iframe>\n'
    )


def _label(words: list[str]) -> str:
    return one_line("".join(words), limits.NAME_CHARACTERS)
