"""Runs plain SQL on a transaction's driver, for statements that a guarded call waits for.

Through SQLAlchemy, each of them would cost ten times what SQLite takes to run it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

_AS_JSON = {
    "sqlite": "SELECT json_group_array(json_array({})) FROM {}",
    "postgresql": "SELECT coalesce(json_agg(json_build_array({})), '[]')::text FROM {}",
}
_decode_rows = msgspec.json.Decoder(list[tuple[Any, ...]]).decode


def run(connection: sa.Connection, sql: str, *values: object) -> list[tuple[Any, ...]]:
    """Run a statement that has a `?` for each value, and return its rows, if it has any."""
    driver: Any = connection.connection.driver_connection
    cursor = driver.execute(_in_dialect(connection, sql), values)
    return cursor.fetchall() if cursor.description else []


def read_bulk(connection: sa.Connection, sql: str, *values: object) -> list[tuple[Any, ...]]:
    """Like `run`, for a query of many bytes, which PostgreSQL would otherwise send in hex."""
    driver: Any = connection.connection.driver_connection
    how = {} if connection.dialect.name == "sqlite" else {"binary": True}
    return list(driver.execute(_in_dialect(connection, sql), values, **how).fetchall())


def read_whole(
    connection: sa.Connection, columns: str, source: str, *values: object
) -> list[tuple[Any, ...]]:
    """Select columns of text and integers from `source`, and fetch all rows as one value.

    SQLite's driver gives up the GIL for each value, and a busy thread may then keep it.
    """
    [(rows,)] = run(connection, _AS_JSON[connection.dialect.name].format(columns, source), *values)
    return _decode_rows(rows)


def run_many(connection: sa.Connection, sql: str, rows: Iterable[Sequence[object]]) -> None:
    """Run a statement once for each row of values."""
    connection.connection.cursor().executemany(_in_dialect(connection, sql), list(rows))


def _in_dialect(connection: sa.Connection, sql: str) -> str:
    return sql if connection.dialect.name == "sqlite" else sql.replace("?", "%s")
