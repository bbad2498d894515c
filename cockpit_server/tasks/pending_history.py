"""What of a transcript goes to another agent. The same transcript and budget always give the same."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from cockpit_server.host.agents import history
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.transcript import Crossing, Entry, EntryKind, Transplant
from cockpit_server.tasks.catalogues import Catalogues
from cockpit_server.tasks.record import PendingHistory, TaskRecord
from cockpit_server.tasks.transcripts import Transcripts

_GIVEN = (EntryKind.MESSAGE, EntryKind.TOOL_CALL, EntryKind.DIVIDER)
_IMAGE_BYTES = 5_000  # the text that costs as many tokens as an image
_SHORT_OUTPUT = 1_000
_NOTES_BYTES = 1_000
_OPENING_SHARE = 0.25


@dataclass
class FittedHistory:
    entries: list[Entry]
    counts: Transplant

    @property
    def size(self) -> int:
        return sum(map(_size, self.entries))

    @property
    def images(self) -> tuple[Path, ...]:
        return tuple(Path(path) for entry in self.entries for path in entry.media)


async def read(transcripts: Transcripts, record: TaskRecord) -> FittedHistory | None:
    if not (pending := record.pending_history):
        return None
    page = await transcripts.page(record, pending.first, pending.end - pending.first)
    return fit(page.entries, pending.source, pending.transplant.method, pending.budget)


def fit(transcript: list[Entry], source: str, method: str, budget: int | None = None) -> FittedHistory:
    """The result is over `budget` only if the first request, the last one and the last entry are."""
    counts = Transplant(method=method)
    entries = [_with_images_that_exist(entry, counts) for entry in transcript if entry.kind in _GIVEN]
    if budget is not None and sum(map(_size, entries)) > budget - _NOTES_BYTES:
        entries = [_shortened(entry) for entry in entries]
        entries = _without_middle(entries, budget - _NOTES_BYTES, counts)
        whole = {entry.position: entry.tool for entry in transcript}
        counts.shortened_outputs = sum(bool(entry.tool) and entry.tool != whole[entry.position] for entry in entries)
    counts.messages, counts.tool_calls, counts.images = _count(entries)
    if entries:
        note = f"What follows was carried over from {source}. It is a record: its tool calls have already happened."
        entries.insert(0, history.entry("system", entries[0].created_at, note))
    return FittedHistory(entries, counts)


def divide(
    transcripts: Transcripts, record: TaskRecord, before: str, counts: Transplant, what: str, how: str = ""
) -> None:
    """Mark where the conversation came from the agent `before` to the task's own."""
    crossing = Crossing(from_agent_type=before, agent_type=record.agent_type, model=record.model, transplant=counts)
    transcripts.append(record, "system", EntryKind.DIVIDER, what + describe(counts) + how, agent_switch=crossing)


def describe(counts: Transplant) -> str:
    parts = {
        "": _listed(message=counts.messages, tool_call=counts.tool_calls, image=counts.images),
        "shortened ": _listed(output=counts.shortened_outputs),
        "left out ": _listed(
            message=counts.omitted_messages, tool_call=counts.omitted_tool_calls, image=counts.omitted_images
        ),
    }
    return "".join(f" · {verb}{listed}" for verb, listed in parts.items() if listed)


def _listed(**numbers: int) -> str:
    return ", ".join(f"{n:,} {noun.replace('_', ' ')}{'s' * (n != 1)}" for noun, n in numbers.items() if n)


def _size(entry: Entry) -> int:
    return len(history.as_line(entry).encode()) + 1 + _IMAGE_BYTES * len(entry.media)


def _count(entries: list[Entry]) -> tuple[int, int, int]:
    kinds = [entry.kind for entry in entries]
    return kinds.count(EntryKind.MESSAGE), kinds.count(EntryKind.TOOL_CALL), sum(len(entry.media) for entry in entries)


def _with_images_that_exist(entry: Entry, counts: Transplant) -> Entry:
    media = [path for path in entry.media if Path(path).is_file()]
    if media == entry.media:
        return entry
    counts.omitted_images += len(entry.media) - len(media)
    return entry.model_copy(update={"media": media, "text": f"{entry.text}\n[An attached image is gone.]"})


def _shortened(entry: Entry) -> Entry:
    if not (tool := entry.tool):
        return entry
    changes = [change.model_copy(update={"diff": _ends(change.diff)}) for change in tool.changes]
    texts = {name: _ends(getattr(tool, name)) for name in ("subject", "input", "output")}
    return entry.model_copy(update={"tool": tool.model_copy(update={**texts, "changes": changes})})


def _ends(text: str) -> str:
    half, cut = _SHORT_OUTPUT // 2, len(text) - _SHORT_OUTPUT
    return f"{text[:half]}\n[{cut:,} characters left out]\n{text[-half:]}" if cut > half else text


def _without_middle(entries: list[Entry], budget: int, counts: Transplant) -> list[Entry]:
    sizes = list(map(_size, entries))
    if sum(sizes) <= budget:
        return entries
    requests = [index for index, entry in enumerate(entries) if entry.role == "user"]
    kept = {*requests[:1], *requests[-1:], len(entries) - 1}
    room = budget - sum(sizes[index] for index in kept)
    for order, reserve in ((range(len(entries)), room * (1 - _OPENING_SHARE)), (reversed(range(len(entries))), 0)):
        for index in (index for index in order if index not in kept):
            if room - sizes[index] < max(0, reserve):
                break
            kept.add(index)
            room -= sizes[index]

    result: list[Entry] = []
    for is_kept, indexed in groupby(enumerate(entries), key=lambda pair: pair[0] in kept):
        run = [entry for _, entry in indexed]
        if not is_kept:
            messages, tool_calls, images = _count(run)
            counts.omitted_messages += messages
            counts.omitted_tool_calls += tool_calls
            counts.omitted_images += images
            gap = _listed(message=messages, tool_call=tool_calls, image=images) or "a note"
            run = [history.entry("system", run[0].created_at, f"Left out here, for lack of room: {gap}.")]
        result += run
    return result


_USUAL_CONTEXT_TOKENS = 128_000
_BYTES_PER_TOKEN = 3  # fewer than is usual, to be safe
_HISTORY_SHARE = 0.7  # the rest is for instructions and the new turn


async def read_conversation(transcripts: Transcripts, record: TaskRecord) -> list[Entry]:
    """Since it last began afresh."""
    return (await transcripts.page(record, record.handoff_end or 0, record.transcript_end)).entries


def plan(
    catalogues: Catalogues,
    entries: list[Entry],
    source: str,
    target: AgentSpec,
    model: str | None,
    known_until: int = 0,
) -> PendingHistory:
    """`known_until` is how far the session that takes it has followed the conversation."""
    method, budget = target.interface.transplant, None
    new = [entry for entry in entries if entry.position >= known_until]
    if method is None:
        known = fit(entries[: len(entries) - len(new)], source, "")
        method, budget = "embedded_resource", _budget(catalogues, target, model) - known.size
    carried = fit(new, source, method, budget)
    if budget is not None and carried.size > budget:
        raise CockpitError(
            Code.AGENT_SWITCH_FAILED, f"Even the first and the latest request are too long for {target.label}."
        )
    if carried.images and Capability.IMAGES not in target.interface.capabilities:
        raise CockpitError(Code.AGENT_SWITCH_FAILED, f"The conversation has images, and {target.label} takes none.")
    first, end = (new[0].position, new[-1].position + 1) if new else (known_until, known_until)
    return PendingHistory(first=first, end=end, source=source, budget=budget, transplant=carried.counts)


def _budget(catalogues: Catalogues, spec: AgentSpec, model: str | None) -> int:
    catalogue = catalogues.known.get(spec.name, [])
    chosen = (choice for choice in catalogue if (choice.id == model if model else choice.is_default))
    tokens = next((choice.context_tokens for choice in chosen), None) or _USUAL_CONTEXT_TOKENS
    return int(tokens * _BYTES_PER_TOKEN * _HISTORY_SHARE)
