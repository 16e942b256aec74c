"""Every option that a user can set, each declared once.

The command line, Python, HTTP and MCP all take their options from the two models here. A field has
its type, bounds and help, and names the tasks that read it. Any other task refuses it.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.tasks import TASK_NAMES, Task

METRICS = ("auto", "exact", "normalized", "contains", "numeric", "regex")
AnswerKindName = Literal[
    "label",
    "choice",
    "yes_no",
    "number",
    "formula",
    "date",
    "literal",
    "identifier",
    "json",
    "code",
    "text",
]
DEFAULT_MARGIN_POINTS = 3.0
DEFAULT_TOLERANCE = 0.01
DEFAULT_CONCURRENCY = 16
# Far above any provider's allowance, and below a process's usual limit of open files.
MOST_CONCURRENCY = 1000
MOST_SCORES = 500
ALPHA = 0.05  # two-sided


@dataclass(frozen=True)
class Usage:
    """Where an option applies, and how the command line spells it."""

    tasks: Task
    metavar: str | None = None
    flag: str | None = None  # by default, the field's name with hyphens
    python_only: bool = False


def option(
    default: Any,
    help: str,
    tasks: Task,
    metavar: str | None = None,
    *,
    flag: str | None = None,
    python_only: bool = False,
    **bounds: Any,
) -> Any:
    """Declare an option. `bounds` are pydantic's, such as `ge=0`."""
    field = Field(default, description=help, **bounds)
    field.metadata.append(Usage(tasks, metavar, flag, python_only))
    return field


def usage_of(field: FieldInfo) -> Usage:
    return next(part for part in field.metadata if isinstance(part, Usage))


def flag_of(name: str, field: FieldInfo) -> str:
    return usage_of(field).flag or "--" + name.replace("_", "-")


def is_repeatable(field: FieldInfo) -> bool:
    """Whether the option, as text, is given once for each of its values."""
    return field.default == () or "=" in (usage_of(field).metavar or "")


def _as_several(given: Any) -> Any:
    is_one = isinstance(given, str | os.PathLike | Mapping) or callable(given)
    return (given,) if is_one else given


def check_score_count(count: int) -> None:
    """Refuse more named scores than the limit."""
    if count > MOST_SCORES:
        message = f"there are more than the limit of {MOST_SCORES:,} scores"
        raise Error(message, code="too_large", fix="name fewer, or have your function return fewer")


def _as_choices(given: Any) -> Any:
    """An unset variable in a CI script gives "", which chooses nothing."""
    if not isinstance(given := _as_several(given), list | tuple):
        return given
    check_score_count(len(given))
    return [part for part in given if part != ""]


def _as_tables(given: Any) -> Any:
    """A list holds several tables, unless it holds the rows of one."""
    is_several = isinstance(given, list | tuple) and not (given and isinstance(given[0], Mapping))
    tables = given if is_several else [given]
    return [table for table in tables if not (isinstance(table, str) and table == "")]


def _as_text(given: Any) -> Any:
    """An unset variable in a CI script gives "", and a version is often written as a number."""
    return None if given in (None, "") else str(given)


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_several)]
TextsOrFiles = Annotated[tuple[Any, ...], BeforeValidator(_as_several)]
MetricLike = str | Callable[..., Any] | Mapping[str, Any]
Metrics = Annotated[tuple[MetricLike, ...], BeforeValidator(_as_choices)]
ScoreNames = Annotated[tuple[str, ...], BeforeValidator(_as_choices)]
Label = Annotated[str | None, BeforeValidator(_as_text)]


class OptionSet(BaseModel):
    """Frozen options that know which of them were given. None stands for "not given"."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(
                **{name: given for name, given in options.items() if given is not None}
            )
        except ValidationError as failure:
            raise _option_error(failure, options, list(type(self).model_fields)) from None

    @classmethod
    def fields_for(cls, tasks: Task) -> dict[str, FieldInfo]:
        """The options that any of these tasks reads, and that can be written as text."""
        return {
            name: field
            for name, field in cls.model_fields.items()
            if usage_of(field).tasks & tasks and not usage_of(field).python_only
        }

    def given(self, *names: str) -> dict[str, Any]:
        """The options that were set, even to their defaults: all of them, or those named."""
        wanted = names or type(self).model_fields
        return {name: getattr(self, name) for name in wanted if name in self.model_fields_set}

    def updated(self, **changes: Any) -> Self:
        return type(self)(**self.given() | changes) if changes else self

    def refuse_unused(self, task: Task) -> None:
        """Raise for an option that this task would ignore, or the user would believe it worked."""
        for name, value in self.given().items():
            field = type(self).model_fields[name]
            tasks = usage_of(field).tasks
            if not tasks & task and value is not False and value not in ((), {}):
                raise _unused_option(flag_of(name, field).partition("/")[0], tasks, task)


_SCORED = Task.COMPARE | Task.RUN_DATASET


class Policy(OptionSet):
    """How to read results, score them and reach a verdict."""

    # Reading
    columns: Mapping[str, str] | None = option(
        None,
        "Say which column has a role, as in output_b=candidate.",
        Task.COMPARE_FILES | Task.RUN_DATASET,
        "ROLE=NAME",
        flag="--column",
    )
    a: Label = option(
        None,
        "The baseline, where a file or --against holds several versions.",
        Task.COMPARE | Task.RUN_DATASET | Task.SCENARIO,
        "VERSION",
    )
    b: Label = option(
        None, "The candidate, where a file holds several versions.", Task.COMPARE_FILES, "VERSION"
    )

    # Scoring
    metric: Metrics = option(
        (),
        f"How to score: {', '.join(METRICS)}, another scorer such as length,max=80,"
        " or your own function. By default, the results' own scores, or else auto.",
        _SCORED,
        "NAME|python:FILE.py:FUNCTION",
    )
    scorer: ScoreNames = option(
        (), "Which of the results' own scores to judge by.", Task.COMPARE | Task.DATASET, "NAME"
    )
    tolerance: float | None = option(
        None,
        f"How far a number may be from the expected one. By default, {DEFAULT_TOLERANCE}.",
        _SCORED | Task.SCENARIO,
        "X",
        ge=0,
    )
    answer_kind: AnswerKindName | None = option(
        None,
        f"What auto reads answers as: {', '.join(get_args(AnswerKindName))}."
        " By default, it tells from the expected values.",
        _SCORED,
        "KIND",
    )
    extract: str | None = option(
        None, "Take the answer from this pattern's last match.", _SCORED | Task.SCENARIO, "REGEX"
    )
    field: str | None = option(
        None, "Take the answer from this JSON field.", _SCORED | Task.SCENARIO, "PATH"
    )
    scale: tuple[float, float] | None = option(
        None, "The lowest and the highest of graded scores.", _SCORED, "LOW:HIGH"
    )
    lower_is_better: bool | None = option(
        None,
        "Whether a fall in the first score is a gain. By default, as the score's name says.",
        _SCORED,
        flag="--lower-is-better/--higher-is-better",
    )
    direction: Mapping[str, Literal["higher", "lower", "none"]] | None = option(
        None,
        "Which way one score is good: higher, lower, or none for a column that is not a score.",
        _SCORED,
        "SCORE=WAY",
    )

    # The verdict
    labels: Annotated[tuple[Any, ...], BeforeValidator(_as_tables)] = option(
        (), "People's labels, which correct the first score.", Task.COMPARE | Task.DATASET, "FILE"
    )
    by: Texts = option((), "More columns to slice by.", _SCORED | Task.SCENARIO, "COLUMN")
    cluster: Label = option(
        None,
        "Test items that share this column's value as one. By default, those that share a"
        " document, a conversation or their input.",
        Task.COMPARE | Task.DATASET,
        "COLUMN|none",
    )
    margin: float | None = option(
        None,
        f"The drop that you can accept, in points. By default, {DEFAULT_MARGIN_POINTS:g}.",
        Task.ANY,
        "POINTS",
        ge=0,
        lt=100,
    )
    gate: bool = option(
        False, "Set the exit status: 1 when worse, and 3 when the data cannot tell.", Task.ANY
    )
    require: Texts = option(
        (), "A condition that the gate needs, such as 'accuracy>=0.9'.", Task.ANY, "EXPR"
    )
    max_listed: int = option(
        50, "The most items in each JSON list.", _SCORED | Task.SCENARIO, "N", ge=0
    )
    behaviour: bool = option(
        True, "Also test what moved besides the score, such as length.", _SCORED | Task.SCENARIO
    )
    discover: bool = option(
        True, "Search the items for groups that got worse.", Task.COMPARE | Task.DATASET
    )
    embedder: str | Callable[[list[str]], Any] | None = option(
        None,
        "In that search, find topics by meaning: with local, or a model such as openai:MODEL.",
        Task.COMPARE | Task.DATASET,
        "TARGET",
    )
    seed: int = option(0, "Seeds any sampling or permutation test.", Task.ANY, "N", ge=0)

    @field_validator("direction", mode="before")
    @classmethod
    def _parse_directions(cls, given: Any) -> Any:
        if not isinstance(given, str | list | tuple):
            return given
        pairs = [str(text).rpartition("=") for text in _as_several(given)]
        if not all(name for name, _, _ in pairs):
            raise ValueError("write SCORE=WAY, such as verbosity=lower")
        return {name.strip(): way.strip().lower() for name, _, way in pairs}

    @field_validator("columns", mode="before")
    @classmethod
    def _parse_columns(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        pairs = [str(text).partition("=") for text in given]
        if not all(equals for _, equals, _ in pairs):
            raise ValueError("write ROLE=NAME, such as output_b=new")
        return {role.strip(): name for role, _, name in pairs}

    @field_validator("scale", mode="before")
    @classmethod
    def _parse_scale(cls, given: Any) -> Any:
        try:
            low, high = map(float, given.split(":") if isinstance(given, str) else given)
        except (TypeError, ValueError):
            raise ValueError("write LOW:HIGH, such as 1:5") from None
        if not low < high:
            raise ValueError("give the lowest score first, such as 1:5")
        return low, high

    @property
    def margin_share(self) -> float:
        """The margin as a share of the score's range."""
        return (DEFAULT_MARGIN_POINTS if self.margin is None else self.margin) / 100

    @property
    def first_scorer(self) -> str | None:
        """The score that a source is read by, if the user named any."""
        return self.scorer[0] if self.scorer else None

    @property
    def gating(self) -> bool:
        return self.gate or bool(self.require)

    @property
    def rescores(self) -> bool:
        """Whether it says how to score, so that stored scores will not do."""
        return bool(self.metric or self.given("extract", "field", "tolerance", "answer_kind"))


class RunOptions(OptionSet):
    """What to ask models, and how to call them."""

    # What to ask
    prompt: TextsOrFiles = option(
        (),
        "A template with {column} in it. Give two to compare them. By default, {input}.",
        Task.RUN_DATASET,
        "TEXT|FILE",
    )
    system: TextsOrFiles = option(
        (), "The system prompt, also a template.", Task.RUN_DATASET, "TEXT|FILE"
    )
    tools: TextsOrFiles = option(
        (), "Offer the tools in this JSON or YAML file. None is ever run.", Task.RUN, "FILE"
    )
    repeats: StrictInt | None = option(None, "Ask each prompt N times.", Task.RUN, "N", ge=1)
    perturb: Texts = option(
        (),
        "Also ask reworded prompts: typos, letter_case, distractor, option_order, all.",
        Task.MAP,
        "KIND",
    )
    cases: StrictInt | None = option(
        None, "Maps: how many cases to sample. Fewer take fewer calls.", Task.MAP, "N", ge=1
    )
    quick: bool = option(False, "Maps: ask once, and four more where answers disagree.", Task.MAP)
    constrain: bool = option(
        False, "Scenarios: have the provider hold answers to a schema.", Task.SCENARIO
    )
    judge: Any = option(
        None,
        "The model that grades by each --criterion. With none, it decides what auto cannot"
        " confirm. In a scenario, it labels free text.",
        Task.COMPARE | Task.DATASET | Task.SCENARIO | Task.EVALUATION,
        "TARGET",
    )
    criterion: TextsOrFiles = option(
        (),
        "What the judge grades each output by, as a score of its own. It may name any {column}.",
        Task.COMPARE | Task.DATASET,
        "TEXT|FILE",
    )
    pairwise: bool = option(
        False,
        "Have the judge say which version's output is better, by each criterion if any.",
        Task.COMPARE | Task.DATASET,
    )

    # Settings for the targets
    temperature: float | None = option(
        None, "For each target that does not set its own.", Task.RUN, "T"
    )
    max_tokens: int | None = option(
        None, "For each target that does not set its own.", Task.RUN, "N"
    )
    base_url: str | None = option(
        None, "For each target that does not set its own.", Task.RUN, "URL"
    )
    ray: str | None = option(
        None, "Run Python targets on this Ray cluster, or on 'local'.", Task.RUN, "ADDRESS"
    )

    # Storing and comparing
    against: Any = option(
        None, "Compare with a stored run (id, tag, pin) or a results file.", Task.RUN, "REF"
    )
    version: Label = option(None, "Tag the stored runs.", Task.RUN, "TAG")
    project: Label = option(
        None, "Keep tags and pins apart from other projects'.", Task.RUN, "NAME"
    )

    # Calling
    dry_run: bool = option(False, "Show the calls, their cost and a prompt; ask nothing.", Task.ANY)
    concurrency: StrictInt | None = option(
        None,
        "The most calls in flight; fewer while the provider throttles."
        f" By default, {DEFAULT_CONCURRENCY}.",
        Task.ANY,
        "N",
        ge=1,
        le=MOST_CONCURRENCY,
    )
    timeout: float = option(
        300.0, "For one attempt.", Task.ANY, "SECONDS", gt=0, allow_inf_nan=True
    )
    retries: StrictInt = option(6, "For one call.", Task.ANY, "N", ge=0)
    # Both limits are for one command: a resumed run starts counting again.
    max_calls: StrictInt | None = option(None, "Stop after this many calls.", Task.ANY, "N", ge=1)
    max_cost: float | None = option(
        None, "Stop before spending more than this.", Task.ANY, "DOLLARS", gt=0, allow_inf_nan=True
    )
    stop_early: bool = option(
        False, "Stop calling once the verdict is certain.", Task.COMPARE | Task.DATASET
    )
    fresh: bool = option(False, "Start over; do not resume.", Task.RUN)
    resume: bool = option(
        False, "Ask a run's failed calls again, whatever its age or commit.", Task.RUN
    )
    progress: bool = option(True, "Show progress on stderr.", Task.ANY)
    sample_seed: int | None = option(
        None,
        "Makes simulated models repeat themselves, for demos and tests. Two runs with one seed"
        " are copies of each other, not independent samples.",
        Task.RUN,
        python_only=True,
    )

    @model_validator(mode="after")
    def _refuse_opposites(self) -> Self:
        if self.fresh and self.resume:
            raise Error("fresh and resume are opposites", code="invalid_option", fix="give one")
        return self

    def require_judge(self, *names: str) -> None:
        """Raise if any of these options, which only a judge uses, is given without one."""
        for name, given in self.given(*names).items():
            if given and name != "judge" and not self.judge:
                flag = flag_of(name, type(self).model_fields[name])
                fix = "add --judge openai:MODEL, or any other target"
                raise Error(f"{flag} needs a judge", code="missing_judge", fix=fix)

    @property
    def target_settings(self) -> dict[str, Any]:
        """What each target takes, unless it has a setting of its own."""
        return self.given("temperature", "max_tokens", "base_url", "ray")


def split_options(
    keywords: Mapping[str, Any], policy: Policy | None = None, also_known: tuple[str, ...] = ()
) -> tuple[RunOptions, Policy]:
    """Sort the keywords of a call that asks models into the two sets of options."""
    known = [*also_known, *RunOptions.model_fields, *Policy.model_fields]
    if unknown := [name for name in keywords if name not in known]:
        raise _unknown_option(unknown[0], known)
    for_run = {name: given for name, given in keywords.items() if name in RunOptions.model_fields}
    for_policy = {name: given for name, given in keywords.items() if name not in for_run}
    return RunOptions(**for_run), (policy or Policy()).updated(**for_policy)


def _option_error(failure: ValidationError, options: Mapping[str, Any], known: list[str]) -> Error:
    first = failure.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return _unknown_option(name, known)
    fix = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return Error(f"{name} cannot be {options[name]!r}", code="invalid_option", fix=fix)


def _unused_option(flag: str, its_tasks: Task, task: Task) -> Error:
    if task is Task.DATASET and Task.PERTURBED_DATASET in its_tasks:
        fix = "leave it out, or add --perturb all"
        return Error(f"{flag} is not for a plain dataset", code="invalid_option", fix=fix)
    *others, last = (words for each, words in TASK_NAMES.items() if each in its_tasks)
    where = f"{', '.join(others)} or {last}" if others else last
    message = f"{flag} is for {where}, not for {TASK_NAMES[task]}"
    return Error(message, code="invalid_option", fix="leave it out")


def _unknown_option(name: str, known: list[str]) -> Error:
    return Error(
        f"there is no option {name!r}", code="invalid_option", fix=suggest_name(name, known)
    )
