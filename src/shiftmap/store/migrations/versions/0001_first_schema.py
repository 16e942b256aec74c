"""The schema of release 0.1.0, where upgrades start. A new store is made from `store.tables`."""

revision = "0001"
down_revision = None
