"""Runs, trials, tags, scorers, scores, pins, and what evaluations add to them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: Any, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **more)


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text) for name in names]


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        *(_required(name, sa.Text) for name in ("command", "kind", "label", "project", "status")),
        *_texts("source", "version", "fingerprint", "target", "prompt", "system", "spec"),
        *_texts("git_commit", "scorer"),
        _required("created_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("planned_calls", sa.Integer),
        *(_required(name, sa.Boolean) for name in ("resumable", "simulated")),
        *(_required(name, sa.JSON) for name in ("settings", "tag_names", "slice_by", "notices")),
        sqlite_autoincrement=True,
    )
    op.create_index("runs_by_project", "runs", ["project", "id"])
    op.create_index("runs_by_version", "runs", ["version", "id"])
    op.create_index("runs_by_fingerprint", "runs", ["fingerprint", "resumable"])
    op.create_index("runs_by_command", "runs", ["command"])
    op.create_table(
        "trials",
        sa.Column("run_id", sa.Integer, _owner("runs"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _required("item", sa.Text),
        _required("variant", sa.Text),
        _required("repeat", sa.Integer),
        *_texts("input", "expected", "output", "error", "finish", "served_model"),
        sa.Column("latency", sa.Double),
        sa.Column("input_tokens", sa.BigInteger),
        sa.Column("output_tokens", sa.BigInteger),
        sa.Column("cost", sa.Double),
    )
    op.create_table(
        "tags",
        sa.Column("run_id", sa.Integer, _owner("runs"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _required("value", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "scorers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("run_id", sa.Integer, _owner("runs"), nullable=False),
        *(_required(name, sa.Text) for name in ("name", "definition", "digest")),
        sa.UniqueConstraint("run_id", "digest", name="scorers_once_a_run"),
    )
    op.create_table(
        "scores",
        sa.Column("scorer_id", sa.Integer, _owner("scorers"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("value", sa.Double),
        sa.Column("passed", sa.Boolean),
        *_texts("answer", "flag"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pins",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), nullable=False),
        _required("pinned_at", sa.DateTime),
    )
    op.create_index("pins_by_run", "pins", ["run_id"])
    _create_evaluations()


def _create_evaluations() -> None:
    def run_id() -> sa.Column[Any]:
        return sa.Column("run_id", sa.Integer, _owner("runs"), primary_key=True)

    texts = ("project", "name", "prompts_digest", "outcome", "test")
    op.create_table(
        "evaluations",
        run_id(),
        *(_required(name, sa.Text) for name in texts),
        *(_required(name, sa.Boolean) for name in ("named", "accepted")),
        sa.Column("baseline_id", sa.Integer),
        *_texts("baseline_chosen", "embedder"),
        _required("creep_ids", sa.JSON),
        _required("margin", sa.Double),
        _required("seed", sa.BigInteger),
    )
    op.create_index("evaluations_by_name", "evaluations", ["project", "name", "outcome", "run_id"])
    op.create_table(
        "assertions",
        run_id(),
        sa.Column("position", sa.Integer, primary_key=True),
        *(_required(name, sa.Text) for name in ("name", "definition")),
        *(
            sa.Column(name, sa.Double)
            for name in ("threshold", "min_pass_rate", "pass_rate", "mean")
        ),
    )
    op.create_table(
        "modes",
        run_id(),
        sa.Column("position", sa.Integer, primary_key=True),
        *(_required(name, sa.Text) for name in ("label", "example")),
        _required("share", sa.Double),
        sa.Column("mean_score", sa.Double),
        _required("trials", sa.JSON),
        sa.Column("centroid", sa.JSON),
    )
    op.create_table(
        "judgements",
        sa.Column("digest", sa.Text, primary_key=True),
        _required("value", sa.Double),
        sqlite_with_rowid=False,
    )
