"""The store's tables. docs/store.md describes them for users, who may query them."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

# The newest file in migrations/versions. A test holds these tables equal to what they build.
REVISION = "0002"
# A store of this revision lacks only `transcripts`, `texts` and `snapshots`, so reading it
# needs no upgrade.
FIRST_REVISION = "0001"
VERSION_TABLE = "shiftmap_version"

# Unicode sets this code point aside for a program's own use.
_ESCAPE = "\uffff"


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL refuses, or half a surrogate pair, which both do."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        if not value.isascii():
            value = value.encode(errors="backslashreplace").decode().replace(_ESCAPE, _ESCAPE + "1")
        return value.replace("\0", _ESCAPE + "0")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or _ESCAPE not in value:
            return value
        return value.replace(_ESCAPE + "0", "\0").replace(_ESCAPE + "1", _ESCAPE)


class Moment(TypeDecorator[datetime]):
    """A time, kept in UTC because SQLite keeps no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _run_id(*, primary_key: bool = False) -> Column[int]:
    return Column(
        "run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("command", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", AnyText, nullable=False),
    Column("source", AnyText),
    Column("project", AnyText, nullable=False),
    Column("version", AnyText),
    Column("status", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("finished_at", Moment),
    Column("fingerprint", Text),
    Column("resumable", Boolean, nullable=False),
    Column("planned_calls", Integer),
    Column("target", AnyText),
    Column("simulated", Boolean, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("prompt", AnyText),
    Column("system", AnyText),
    Column("spec", AnyText),
    Column("git_commit", Text),
    Column("scorer", AnyText),
    Column("tag_names", JSON, nullable=False),
    Column("slice_by", JSON, nullable=False),
    Column("notices", JSON, nullable=False),
    Index("runs_by_project", "project", "id"),
    Index("runs_by_version", "version", "id"),
    Index("runs_by_fingerprint", "fingerprint", "resumable"),
    Index("runs_by_command", "command"),
    sqlite_autoincrement=True,  # a deleted run's id must never come to mean another run
)

trials = Table(
    "trials",
    metadata,
    _run_id(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("item", AnyText, nullable=False),
    Column("variant", AnyText, nullable=False),
    Column("repeat", Integer, nullable=False),
    Column("input", AnyText),
    Column("expected", AnyText),
    Column("output", AnyText),
    Column("error", AnyText),
    Column("finish", Text),
    Column("served_model", AnyText),
    Column("latency", Double),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost", Double),
)

tags = Table(
    "tags",
    metadata,
    _run_id(primary_key=True),
    Column("name", AnyText, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("value", AnyText, nullable=False),
    sqlite_with_rowid=False,
)

transcripts = Table(
    "transcripts",
    metadata,
    _run_id(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("system", Text),  # this, `history` and `tools` are digests in `texts`
    Column("history", Text),
    Column("tools", Text),
    Column("has_calls", Boolean),  # before `parts`, which SQLite would read to get past it
    Column("parts", AnyText),
)

texts = Table(
    "texts",
    metadata,
    _run_id(primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("text", AnyText, nullable=False),
)

snapshots = Table(
    "snapshots", metadata, _run_id(primary_key=True), Column("snapshot", JSON, nullable=False)
)

scorers = Table(
    "scorers",
    metadata,
    Column("id", Integer, primary_key=True),
    _run_id(),
    Column("name", AnyText, nullable=False),
    Column("definition", AnyText, nullable=False),
    Column("digest", Text, nullable=False),  # of both: a definition can be too long to index
    UniqueConstraint("run_id", "digest", name="scorers_once_a_run"),
)

scores = Table(
    "scores",
    metadata,
    Column("scorer_id", ForeignKey("scorers.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("value", Double),
    Column("passed", Boolean),
    Column("answer", AnyText),
    Column("flag", Text),
    Column("reason", AnyText),  # a judge's
    sqlite_with_rowid=False,
)

pins = Table(
    "pins",
    metadata,
    Column("project", AnyText, primary_key=True),
    Column("name", AnyText, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("pinned_at", Moment, nullable=False),
    Index("pins_by_run", "run_id"),
)

evaluations = Table(
    "evaluations",
    metadata,
    _run_id(primary_key=True),
    Column("project", AnyText, nullable=False),
    Column("name", AnyText, nullable=False),
    Column("named", Boolean, nullable=False),  # by the user, and not after its assertions
    Column("prompts_digest", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("accepted", Boolean, nullable=False),
    # No foreign keys: a run that was pruned since is still the one that this was compared with.
    Column("baseline_id", Integer),
    Column("baseline_chosen", Text),
    Column("creep_ids", JSON, nullable=False),
    Column("test", Text, nullable=False),
    Column("margin", Double, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("embedder", AnyText),
    Index("evaluations_by_name", "project", "name", "outcome", "run_id"),
)

assertions = Table(
    "assertions",
    metadata,
    _run_id(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("definition", AnyText, nullable=False),  # with `name`, its row in `scorers`
    Column("threshold", Double),
    Column("min_pass_rate", Double),
    Column("pass_rate", Double),
    Column("mean", Double),
)

modes = Table(
    "modes",
    metadata,
    _run_id(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("label", AnyText, nullable=False),
    Column("example", AnyText, nullable=False),
    Column("share", Double, nullable=False),
    Column("mean_score", Double),
    Column("trials", JSON, nullable=False),
    Column("centroid", JSON(none_as_null=True)),
)

judgements = Table(
    "judgements",
    metadata,
    Column("digest", Text, primary_key=True),  # of the scorer and of what it was shown
    Column("value", Double, nullable=False),
    Column("reason", AnyText),
    sqlite_with_rowid=False,
)

# Alembic's own table, written here so that a new store does not wait for Alembic's import.
version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))
