"""Run by Alembic, inside the transaction that `store.database` has already begun."""

from alembic import context

from shiftmap.store.tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
