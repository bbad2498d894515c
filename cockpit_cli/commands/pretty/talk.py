"""Asks and rooms, for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import fields, long_time, table_or
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.operations.asks import Asks
from cockpit_server.protocol.operations.talk import Messages, Rooms, Said
from cockpit_server.protocol.talk import Room, TalkMessage
from cockpit_server.protocol.text import plain


def _asks(listed: Asks) -> RenderableType:
    return Group(*(Group(_ask(ask), "") for ask in listed.asks)) if listed.asks else Text("No Asks.", "dim")


def _rooms(listed: Rooms) -> RenderableType:
    rows = [(room.id, room.state, str(room.unread), room.topic) for room in listed.rooms]
    return table_or("No rooms.", ("Room", "State", "Unread", "Topic"), rows)


def _ask(ask: Ask) -> RenderableType:
    lines = [Text.assemble((ask.id, "bold"), f"  {ask.status}  {plain(ask.title or '')}"), Text(plain(ask.summary))]
    for question in ask.asked:
        lines += [Text(plain(f"{question.id}: {question.summary}"))] if ask.questions else []
        for number, choice in enumerate(question.choices, 1):
            meaning = plain(question.choice_descriptions.get(choice, ""))
            lines.append(Text.assemble(plain(f"  {number}. {choice}  "), (meaning, "dim")))
    return Group(*lines, *(Text(plain(item.path), "dim") for item in ask.media), *map(fields, ask.answers))


def _room(room: Room) -> RenderableType:
    present = ", ".join(f"{seat.name} ({seat.notify})" for seat in room.participants if seat.state == "active")
    title = Text.assemble((room.id, "bold"), f"  {room.state}  {plain(room.topic)}  ", (plain(present), "dim"))
    return Group(title, *map(_message, room.messages))


def _messages(read: Messages) -> RenderableType:
    return Group(*map(_message, read.messages)) if read.messages else Text("No messages.", "dim")


def _said(said: Said) -> RenderableType:
    return Group(_message(said.message), Text(plain(said.hint or ""), "yellow"))


def _message(message: TalkMessage) -> Text:
    receipts = ", ".join(f"{receipt.name}: {receipt.reason or receipt.status}" for receipt in message.receipts)
    facts = f"  #{message.seq}  {long_time(message.created_at)}  {plain(receipts)}\n"
    return Text.assemble("\n", (plain(message.author), "bold"), (facts, "dim"), plain(message.text).rstrip())


ALL = (_asks, _ask, _rooms, _room, _messages, _said)
