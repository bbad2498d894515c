"""A room's messages, their receipts, and who takes part."""

from datetime import datetime

from cockpit_server.protocol.talk import Delivery, Notify, Reason, TalkMessage, TalkReceipt
from cockpit_tui.rendering.blocks import Flow, Line, text_blocks
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.painter import Block, Part

NOTIFY_MEANINGS = {
    Notify.ALL: "wakes for every message",
    Notify.MENTIONS: "wakes when it is mentioned",
    Notify.NONE: "muted, though a mention still wakes it",
}

_DELIVERY_LOOKS = {
    Delivery.SENDING: ("●", "sending", "working"),
    Delivery.RECEIVED: ("✓", "received", "good"),
    Delivery.UNCONFIRMED: ("◌", "unconfirmed", "waiting"),
    Delivery.NOT_NOTIFIED: ("–", "not notified", "muted"),
    Delivery.UNDELIVERABLE: ("✗", "undeliverable", "bad"),
}
_REASON_WORDS = {Reason.NOT_MENTIONED: "not mentioned", Reason.USAGE_LIMITED: "at its usage limit"}


def message_blocks(message: TalkMessage, now: datetime, *, is_focused: bool) -> list[Block]:
    time = ((_time_of(message.created_at, now, in_full=is_focused), "muted"),)
    if message.kind == "notice":
        return [Line(((message.author, "muted"),), time), *text_blocks(message.text, "thought")]
    if message.author_task_id:
        blocks = [Line(((message.author, "speaker"),), time), *markdown_blocks(message.text)]
    else:
        said = text_blocks(message.text.strip("\n"), background="prompt")
        blocks = [Line(((message.author, "key"),), time), *said]
    return [*blocks, Flow(tuple(map(_receipt_parts, message.receipts)))]


def _time_of(moment: datetime, now: datetime, *, in_full: bool) -> str:
    local = moment.astimezone()
    if in_full:
        return f"{local:%a} {local.day} {local:%b %Y %H:%M:%S}"
    return f"{local:%H:%M}" if local.date() == now.astimezone().date() else f"{local.day} {local:%b %H:%M}"


def _receipt_parts(receipt: TalkReceipt) -> tuple[Part, Part]:
    glyph, word, style = _DELIVERY_LOOKS[receipt.status]
    if receipt.reason:
        reason = _REASON_WORDS.get(receipt.reason, receipt.reason.value)
        word = reason if receipt.status is Delivery.NOT_NOTIFIED else f"{word}: {reason}"
    return (glyph, style), (f" {receipt.name} {word}", "muted")
