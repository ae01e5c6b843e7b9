"""One transaction on the shared state, in which many calls cost a few statements between them.

Each statement gives up the GIL several times, or makes a trip to the server. So a table's rows are
read together when the first is needed, changed in memory, and written together at the end.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import chain
from typing import Any

import sqlalchemy as sa

from audit.stores.statements import read_whole, run
from audit.system.pages import PAGE, pages

Row = tuple[Any, ...]
"""A row's values, in the order of its table's columns."""


class StateTable:
    """The statements for one table. `changing` names the columns that a save may replace."""

    def __init__(self, table: sa.Table, *changing: str) -> None:
        self.name, self._columns = table.name, ", ".join(table.columns.keys())
        self._marks = f"({','.join('?' * len(table.columns))})"
        self.key_length = len(table.primary_key)
        """How many of the first columns identify a row."""
        replaced = ", ".join(f"{name} = excluded.{name}" for name in changing)
        self._if_stored = replaced and f"ON CONFLICT (key) DO UPDATE SET {replaced}"
        self._reading_one = f"SELECT {self._columns} FROM {self.name} WHERE key = ?"  # noqa: S608
        self._writing = lru_cache(self._insert)

    def read(self, connection: sa.Connection, keys: Collection[str]) -> dict[str, Row | None]:
        """The row of each key, or None if it has none."""
        found: dict[str, Row | None] = dict.fromkeys(keys)
        if len(found) == 1:  # a lone call, for which the plain query is cheaper
            rows = run(connection, self._reading_one, *found)
            return {rows[0][0]: rows[0]} if rows else found
        for page in pages(found):
            source = f"{self.name} WHERE key IN ({','.join('?' * len(page))})"
            found |= {row[0]: row for row in read_whole(connection, self._columns, source, *page)}
        return found

    def write(self, connection: sa.Connection, rows: Collection[Row]) -> None:
        """Insert or update the rows."""
        for page in [rows] if len(rows) <= PAGE else pages(rows):
            sql = self._writing(connection.dialect.name, len(page))
            run(connection, sql, *chain.from_iterable(page))

    def _insert(self, dialect: str, rows: int) -> str:
        # Any error rolls the transaction back. OR FAIL spares the journal that undoes a statement.
        insert = "INSERT OR FAIL" if dialect == "sqlite" else "INSERT"
        marks = ",".join([self._marks] * rows)
        return f"{insert} INTO {self.name} ({self._columns}) VALUES {marks} {self._if_stored}"


class StateTransaction:
    """The shared state at one moment, with the changes that have been made to it so far.

    `connection` is for other tables: a `StateTable` is used through the methods here.
    """

    def __init__(
        self,
        connection: sa.Connection,
        clock: Callable[[sa.Connection], int],
        locked: Collection[str] = (),
    ) -> None:
        """`locked` has the keys whose locks are held, which are those that will be asked for."""
        self.connection, self._clock, self.locked = connection, clock, locked
        self._rows: dict[StateTable, dict[str, Row | None]] = {}
        self._unwritten: dict[StateTable, dict[Row, Row]] = {}
        self._now: int | None = None

    @property
    def now(self) -> int:
        """The time by the store's clock, in microseconds. It is read once, under the locks."""
        if self._now is None:
            self._now = self._clock(self.connection)
        return self._now

    def row(self, table: StateTable, key: str) -> Row | None:
        """The row with this key, if there is one."""
        if (rows := self._rows.get(table)) is None:
            rows = self._rows[table] = table.read(self.connection, self.locked)
        if key not in rows:
            rows |= table.read(self.connection, [key])
        return rows[key]

    def save(self, table: StateTable, row: Row) -> None:
        """Add a row, or replace one that has been read."""
        self._unwritten.setdefault(table, {})[row[: table.key_length]] = row
        if table in self._rows:
            self._rows[table][row[0]] = row

    def delete(self, table: StateTable, key: str) -> None:
        """Delete the row with this key."""
        self.run(table, f"DELETE FROM {table.name} WHERE key = ?", key)  # noqa: S608
        if table in self._rows:
            self._rows[table][key] = None

    def run(self, table: StateTable, sql: str, *values: object) -> list[Row]:
        """Run a statement on a table, once the rows that were saved to it are written."""
        if rows := self._unwritten.pop(table, None):
            table.write(self.connection, rows.values())
        return run(self.connection, sql, *values)

    def write(self) -> None:
        """Write all that was saved. It must come before the commit."""
        for table, rows in self._unwritten.items():
            table.write(self.connection, rows.values())
        self._unwritten.clear()
