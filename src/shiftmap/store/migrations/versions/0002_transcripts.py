"""Transcripts of trials, snapshots of the user's code, and judges' reasons. No row is changed."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "transcripts",
        _run_id(),
        Column("position", Integer, primary_key=True),
        Column("system", Text),
        Column("history", Text),
        Column("tools", Text),
        Column("has_calls", Boolean),
        Column("parts", Text),
    )
    op.create_table(
        "texts",
        _run_id(),
        Column("digest", Text, primary_key=True),
        Column("text", Text, nullable=False),
    )
    op.create_table("snapshots", _run_id(), Column("snapshot", JSON, nullable=False))
    for table in ("scores", "judgements"):
        op.add_column(table, Column("reason", Text))


def _run_id() -> Column[int]:
    return Column("run_id", Integer, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
