"""Finds rows that cannot be read, and sets them aside so that the rest can be served.

What leaves the store is first written to a file, as the SQL that would put it back. Where other rows count on a row, a
stand-in takes its place.
"""

import re
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cockpit_server.core.store.files import write_whole

Row = dict[str, Any]
FOLDER = "set-aside"  # beside the store
_COMMENT = "-- "
_UNPRINTABLE = re.compile(r"[\x00-\x1f\udc80-\udcff]+")


@dataclass(frozen=True)
class Table:
    name: str
    parse: Callable[[Row], object] = lambda _: None  # raises ValueError or LookupError if the row is damaged
    key: tuple[str, ...] = ("id",)  # the columns that name a row. A record's fields of those names must agree.
    # History is too long to check at each start. Rows that this condition leaves out are checked when a read fails.
    checked_at_start: str = "TRUE"
    is_damaged: str = "FALSE"  # a condition on a row that can be parsed
    unlink: str = ""  # a statement that drops links to missing rows, from rows that are whole without them
    # A condition under which a row must go with others. `set_aside` has their `name` of table and first `key`.
    # Foreign keys are followed anyway.
    follows: str = "FALSE"
    stand_in: Callable[[sqlite3.Connection, Row], Mapping[str, object] | None] = lambda *_: None  # its new columns
    afterwards: str = ""  # a statement that mends what other rows say of those that were set aside
    advice: str = ""  # for the owner, about a stand-in


@dataclass(frozen=True)
class Damage:
    file: Path
    rows: list[str]  # a sentence for each damaged row

    def describe(self, most: int | None = None) -> str:
        more = [f"There are {len(self.rows) - most} more."] if most and len(self.rows) > most else []
        return " ".join([*self.rows[:most], *more, f"What was set aside is kept in {self.file}."])


def set_aside(path: Path, tables: Sequence[Table], suspects: Mapping[str, str]) -> Damage | None:
    """Check the rows that meet the condition that `suspects` gives for their table. Nobody else may write meanwhile."""
    with closing(sqlite3.connect(path)) as database, database:
        database.text_factory = lambda text: text.decode(errors="surrogateescape")
        check = _Check(database, {table.name: table for table in tables})
        for name, condition in suspects.items():
            check.remove_damaged(check.tables[name], condition)
        if not check.sentences:
            return None
        check.remove_dependents()
        damage = Damage(path.with_name(FOLDER) / f"rows-{secrets.token_hex(4)}.sql", check.sentences)
        write_whole(damage.file, "\n".join([*(_COMMENT + row for row in damage.rows), *check.statements, ""]))
        return damage


def recorded(path: Path) -> list[Damage]:
    """All that has been set aside from this store, until the owner takes its file away."""
    found = []
    for file in sorted(path.with_name(FOLDER).glob("*.sql")):
        lines = file.read_text(encoding="utf-8", errors="replace").split("\n")
        found.append(Damage(file, [line.removeprefix(_COMMENT) for line in lines if line.startswith(_COMMENT)]))
    return found


@dataclass
class _Check:
    database: sqlite3.Connection
    tables: dict[str, Table]
    sentences: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    _removed: set[tuple[str, int]] = field(default_factory=set)

    def remove_damaged(self, table: Table, condition: str) -> None:
        self._remove_and_name(
            table, [found for found in self._rows(table, condition) if not _is_whole(table, found[1])]
        )
        self._remove_and_name(table, list(self._rows(table, table.is_damaged)))
        self.database.execute(table.unlink)

    def remove_dependents(self) -> None:
        while dependents := [each for each in self._dependents() if (each[0].name, each[1]) not in self._removed]:
            for table, rowid, row in dependents:
                self._remove(table, rowid, row)
        for table in self.tables.values():
            if any(name == table.name for name, _ in self._removed):
                self.database.execute(table.afterwards)

    def _dependents(self) -> Iterator[tuple[Table, int, Row]]:
        for table in self.tables.values():
            yield from ((table, *found) for found in self._rows(table, table.follows))
        for name, rowid, *_ in self.database.execute("PRAGMA foreign_key_check").fetchall():
            table = self.tables[name]
            if (name, rowid) in self._removed:  # a stand-in with nothing to stand in
                self.database.execute(f"DELETE FROM {name} WHERE rowid = ?", [rowid])
            yield from ((table, *found) for found in self._rows(table, f"rowid = {rowid}"))

    def _remove_and_name(self, table: Table, found: list[tuple[int, Row]]) -> None:
        if found:
            self.database.execute("CREATE TEMP TABLE IF NOT EXISTS set_aside (name, key)")
            self.database.execute(f"REINDEX {table.name}")  # It still has the values from before the damage.
        for rowid, row in found:
            key = " ".join(ascii(row[column]).strip("'") for column in table.key)
            advice = table.advice.format(key=key) if self._remove(table, rowid, row) else ""
            self.sentences.append(f"The stored row {key} of `{table.name}` was damaged. {advice}".strip())

    def _remove(self, table: Table, rowid: int, row: Row) -> bool:
        """Returns whether a stand-in took its place."""
        self._removed.add((table.name, rowid))
        self.statements.append(f"REPLACE INTO {table.name} VALUES ({', '.join(map(_literal, row.values()))});")
        legible = {name: _legible(value) for name, value in row.items()}
        self.database.execute("INSERT INTO set_aside VALUES (?, ?)", [table.name, legible[table.key[0]]])
        if (changes := table.stand_in(self.database, legible)) is None:
            self.database.execute(f"DELETE FROM {table.name} WHERE rowid = ?", [rowid])
            return False
        columns = legible | dict(changes)
        values = [value.model_dump_json() if isinstance(value, BaseModel) else value for value in columns.values()]
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.database.execute(f"UPDATE OR REPLACE {table.name} SET {assignments} WHERE rowid = ?", [*values, rowid])
        return True

    def _rows(self, table: Table, condition: str) -> Iterator[tuple[int, Row]]:
        if condition != "FALSE":
            cursor = self.database.execute(f"SELECT rowid, * FROM {table.name} WHERE {condition}")
            names = [column[0] for column in cursor.description[1:]]
            yield from ((rowid, dict(zip(names, values, strict=True))) for rowid, *values in cursor)


def _is_whole(table: Table, row: Row) -> bool:
    try:
        for value in row.values():
            if isinstance(value, str):
                value.encode()
        record = table.parse(row)
    except (ValueError, LookupError):
        return False
    return all(getattr(record, column, row[column]) == row[column] for column in table.key)


def _legible(value: object) -> object:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _literal(value: object) -> str:
    """On one line, and exact to the byte. Text stays readable, so that a person can mend it."""
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if not isinstance(value, str):
        return "NULL" if value is None else repr(value)
    quoted = value.replace("'", "''")
    return "'{}'".format(_UNPRINTABLE.sub(lambda found: f"' || {_literal(_bytes(found[0]))} || '", quoted))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
