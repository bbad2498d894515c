"""What is searched in an entry, an Ask or a room's message."""

from datetime import datetime
from typing import NamedTuple

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.operations.tracking import HitKind
from cockpit_server.protocol.talk import TalkMessage
from cockpit_server.protocol.transcript import Entry

# Of the row `d` of `search_documents`. `read` takes these two.
KIND = "CASE WHEN d.ask_id IS NOT NULL THEN 'ask' WHEN d.room_id IS NOT NULL THEN 'room' ELSE 'conversation' END"
BODY = """coalesce(
    (SELECT body FROM entries WHERE task_id = d.task_id AND position = d.position),
    (SELECT body FROM asks WHERE id = d.ask_id),
    (SELECT body FROM room_messages WHERE room_id = d.room_id AND seq = d.seq))"""


class Document(NamedTuple):
    author: str
    text: str
    created_at: datetime


def read(kind: HitKind, body: str) -> Document:
    if kind == "room":
        message = TalkMessage.model_validate_json(body)
        return Document(message.author, message.text, message.created_at)
    if kind == "ask":  # its answer is in the conversation
        ask = Ask.model_validate_json(body)
        parts = [ask.summary, *(question.summary for question in ask.questions or ())]
        for question in ask.asked:
            parts += [*question.choices, *question.choice_descriptions.values()]
        return Document("ask", "\n".join(parts), ask.created_at)
    entry = Entry.model_validate_json(body)
    parts = [entry.text]
    if tool := entry.tool:
        parts += [tool.name, tool.subject, tool.input, tool.output]
        parts += [text for change in tool.changes for text in (change.path, change.diff)]
    return Document(entry.role, "\n".join(parts), entry.created_at)
