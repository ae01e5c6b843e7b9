"""Makes the tables of new ledgers quickly. The tests open more than a thousand of them.

The migrations run for the first empty database of each kind, and the statements that they sent are
sent again to later ones. A ledger with tables, or one in another process, is migrated as ever.
"""

import pytest
import sqlalchemy as sa

from audit import migrations


@pytest.fixture(scope="session", autouse=True)
def repeated_migrations():
    upgrade, scripts = migrations.upgrade, {}

    def record(connection):
        sent = []

        def note(statement, parameters, **_):
            sent.append((statement, parameters))

        sa.event.listen(connection, "before_cursor_execute", note, named=True)
        upgrade(connection)
        sa.event.remove(connection, "before_cursor_execute", note)
        return sent

    def upgrade_or_repeat(connection):
        if migrations.version(connection) is not None:
            upgrade(connection)
        elif script := scripts.get(connection.dialect.name):
            for statement, parameters in script:
                connection.exec_driver_sql(statement, parameters)
        else:
            scripts[connection.dialect.name] = record(connection)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(migrations, "upgrade", upgrade_or_repeat)
        yield
