"""A prompt that has not been sent, with its images and folded pastes, and the draft of each task and room."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Self

from cockpit_server.protocol.model import Model
from cockpit_tui.state.saved import SavedState

_IMAGE_LABEL = re.compile(r"\[Image (\d{1,3})(?:: ([^\n]*?))?\]")
_KIND = "drafts"


class Paste(Model, frozen=True):
    text: str


class Image(Model, frozen=True):
    path: str
    source: str = ""  # the file as the person named it, which the agent is told too


Piece = str | Paste | Image


class Draft(Model, frozen=True):
    pieces: tuple[Piece, ...] = ()

    @classmethod
    def of(cls, *pieces: Piece) -> Self:
        """Neighbouring strings are joined, so that drafts which read the same are equal."""
        joined: list[Piece] = []
        for is_text, run in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
            alike = list(run)
            joined += ["".join(map(str, alike))] if is_text else alike
        return cls(pieces=tuple(joined))

    @classmethod
    def of_prompt(cls, text: str, images: Sequence[str] = ()) -> Self:
        """The inverse of `text` and `images`. An image that the text does not name comes last.

        A "!" at its start gets a space before it, or what was said to an agent would now run in a shell.
        """
        pieces = _with_images(f" {text}" if text.startswith("!") else text, images)
        return cls.of(*pieces, *(piece for path in unnamed_images(text, images) for piece in (" ", Image(path=path))))

    @classmethod
    def joining(cls, drafts: Iterable["Draft"]) -> Self:
        return cls.of(*[piece for draft in drafts if draft for piece in ("\n", *draft.pieces)][1:])

    def __bool__(self) -> bool:
        return bool(self.pieces)

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(piece.path for piece in self.pieces if isinstance(piece, Image)))

    @property
    def text(self) -> str:
        """As the agent gets it: each paste whole, and a numbered label in the place of each image."""
        images = self.images

        def spelled(piece: Piece) -> str:
            if isinstance(piece, Image):
                return f"[Image {images.index(piece.path) + 1}{piece.source and ': '}{piece.source}]"
            return piece if isinstance(piece, str) else piece.text

        return "".join(map(spelled, self.pieces))

    def rewritten(self, text: str) -> Self:
        """The draft after its `text` was edited elsewhere. Pastes that are untouched fold again."""
        pieces = _with_images(text, self.images)
        for paste in (piece for piece in self.pieces if isinstance(piece, Paste)):
            pieces = [part for piece in pieces for part in _refolded(piece, paste)]
        return self.of(*pieces)


def split(text: str, labels: re.Pattern[str], piece_for: Callable[[re.Match[str]], Piece | None]) -> list[Piece]:
    """The text, with a piece in the place of each label that stands for one."""
    pieces: list[Piece] = []
    end = 0
    for label in labels.finditer(text):
        if piece := piece_for(label):
            pieces += [text[end : label.start()], piece]
            end = label.end()
    return [*pieces, text[end:]]


def unnamed_images(text: str, images: Sequence[str]) -> list[str]:
    named = {int(label[1]) for label in _IMAGE_LABEL.finditer(text)}
    return [path for number, path in enumerate(images, 1) if number not in named]


def with_short_labels(text: str) -> str:
    """A prompt as a person reads it. Only the agent needs an image's whole path."""
    return _IMAGE_LABEL.sub(lambda it: f"[Image {it[1]}: {it[2].rpartition('/')[2]}]" if it[2] else it[0], text)


def _with_images(text: str, images: Sequence[str]) -> list[Piece]:
    def image_for(label: re.Match[str]) -> Image | None:
        number = int(label[1])
        return Image(path=images[number - 1], source=label[2] or "") if 0 < number <= len(images) else None

    return split(text, _IMAGE_LABEL, image_for)


def _refolded(piece: Piece, paste: Paste) -> Sequence[Piece]:
    if not isinstance(piece, str):
        return [piece]
    return [part for between in piece.split(paste.text) for part in (paste, between)][1:]


class PromptHistory:
    """Earlier prompts, newest first. The server has those of earlier runs. Commands are kept only for this run."""

    def __init__(self) -> None:
        self.prompts: list[Draft] = []

    def remember(self, prompt: Draft) -> None:
        if (text := prompt.text).strip():
            self.prompts = [prompt, *(other for other in self.prompts if other.text != text)]

    def add_older(self, texts: list[str]) -> None:
        known = {prompt.text for prompt in self.prompts}
        self.prompts += [prompt for prompt in map(Draft.of_prompt, texts) if prompt.text not in known]

    def neighbour(self, prompt: Draft, step: int) -> Draft:
        """The next older (1) or newer (-1) prompt. After the newest prompt comes the empty draft."""
        order = [Draft(), *self.prompts]
        position = order.index(prompt) if prompt in order else 0
        return order[max(0, min(position + step, len(order) - 1))]


class Drafts:
    """By subject: the id of a task or a room, or else `Session.folder_subject`.

    A field lends a function rather than its draft, so that a key costs no copy of the text.
    """

    def __init__(self, saved: SavedState) -> None:
        self._saved = saved
        self._resting: dict[str, Draft] = {}
        self._lent = defaultdict[str, list[Callable[[], Draft]]](list)
        self._copies: set[str] = set()  # the images that only this app knows of

    def take(self, subject: str) -> Draft:
        """The draft that waits, after any that other apps have left. Lend it, or put it back."""
        left = self._saved.take(subject, _KIND, Draft)
        self._copies.update(path for draft in left for path in draft.images if self._saved.holds(Path(path)))
        return Draft.joining(dict.fromkeys([*left, self._resting.pop(subject, Draft())]))

    def put_back(self, subject: str, draft: Draft) -> None:
        """It goes ahead of the one that waits."""
        self._resting[subject] = Draft.joining([draft, self.take(subject)])
        self.mark_changed(subject)

    def lend(self, subject: str, current: Callable[[], Draft]) -> Callable[[], None]:
        """Save what `current` returns as part of the subject's draft. Returns the function that ends this."""

        def end() -> None:
            self._lent[subject].remove(current)
            self.mark_changed(subject)

        self._lent[subject].insert(0, current)
        self.mark_changed(subject)
        return end

    @contextmanager
    def lending(self, subject: str, current: Callable[[], Draft]) -> Iterator[None]:
        """For a draft that is on its way, or in a dialog. If the app ends meanwhile, it is the subject's again."""
        end = self.lend(subject, current)
        try:
            yield
        except Exception:
            end()
            raise
        end()

    def mark_changed(self, subject: str) -> None:
        self._saved.put(subject, _KIND, lambda: self._whole(subject) or None)

    def copy_image(self, subject: str, content: bytes, suffix: str) -> str:
        """A draft has its own copy, since a screenshot's file may be gone in a moment."""
        path = str(self._saved.add_file(subject, content, suffix))
        self._copies.add(path)
        return path

    def delete_unused_images(self) -> None:
        used = {path for subject in {*self._resting, *self._lent} for path in self._whole(subject).images}
        for path in self._copies - used:
            with suppress(OSError):
                Path(path).unlink()

    def _whole(self, subject: str) -> Draft:
        return Draft.joining([*(current() for current in self._lent[subject]), self._resting.get(subject, Draft())])
