"""Which of a table's columns is which, going by their names."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shiftmap.core.errors import Error

SIDES = ("_a", "_b")
MEASURES = ("latency", "input_tokens", "output_tokens", "cost")
SIDED = ("input", "expected", "output", "score", "error", "finish", *MEASURES)

# Each role's own name comes first, and wins over the rest. Names after the bar have other common
# meanings, so they count only where no name before it is there.
_NAMES = {
    "id": "id item_id question_id example_id sample_id case_id test_id test_case_id qid"
    " instance_id problem_id | item task_id doc_id prompt_id query_id custom_id uid",
    "input": "input question query prompt messages problem inputs user_input input_text"
    " prompt_text question_text | instruction text",
    "expected": "expected target gold reference ref_answer expected_output expected_answer"
    " ground_truth groundtruth gold_answer gold_label correct_answer reference_answer ideal"
    " expected_response true_answer true_label answer_key golden_answer targets references"
    " y_true gt gt_answer standard_answer gt_label expected_result expected_label"
    " | answer answers label truth solution",
    "output": "output response completion prediction model_output model_response model_answer"
    " actual_output generation predicted predicted_answer predicted_label pred output_text"
    " generated_text generated_answer llm_output llm_response outputs y_pred"
    " | answer actual reply",
    "score": "score correct is_correct passed pass success pass_fail accuracy acc exact_match em f1"
    " correctness | grade rating reward result verdict outcome",
    "error": "error error_message exception",
    "finish": "finish finish_reason stop_reason",
    "latency": "latency latency_s latency_sec latency_seconds latency_ms"
    " | duration duration_s duration_ms response_time response_time_ms elapsed elapsed_ms",
    "input_tokens": "input_tokens prompt_tokens tokens_in",
    "output_tokens": "output_tokens completion_tokens tokens_out | tokens answer_token",
    "cost": "cost cost_usd total_cost",
    "category": "category | subject topic task subset dataset domain",
    "repeat": "repeat run epoch trial rep repetition run_index attempt | seed run_id",
    "version": "version model model_name model_version model_id prompt_version variant"
    " | run_name experiment provider arm",
    "system": "system system_prompt system_message",
}
_SURE = {role: names.partition("|")[0].split() for role, names in _NAMES.items()}
_LIKELY = {role: names.partition("|")[2].split() for role, names in _NAMES.items()}
_KNOWN = {name for names in _NAMES.values() for name in names.split()}
ROLES = (*_NAMES, *(role + side for role in SIDED for side in SIDES))
# Outputs and scores have rules of their own, and answer_a is never an expected value.
_OPEN_TO_LIKELY = {*_NAMES, *(role + side for role in MEASURES for side in SIDES)} - {
    "output",
    "score",
}

_SIDE_WORDS = {
    **dict.fromkeys(("a", "old", "baseline", "before", "v1", "1"), "_a"),
    **dict.fromkeys(("b", "new", "candidate", "after", "v2", "2"), "_b"),
}
# A wrong guess at one of these changes the verdict. For the others the likeliest name will do.
_DECISIVE = ("id", "expected", "output", "output_a", "output_b")


@functools.lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Spell a name in one way: `Output A`, `outputA` and ` OUTPUT-A ` are all `output_a`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


@functools.lru_cache(maxsize=4096)
def split_side(name: str) -> tuple[str, str]:
    """Part `old_output` into `output` and `_a`. A name of neither side has the side ''."""
    words = normalize_name(name).split("_")
    for place in (-1, 0):
        if side := _SIDE_WORDS.get(words[place]):
            del words[place]
            return "_".join(words), side
    return "_".join(words), ""


def is_known(name: str) -> bool:
    """Whether a column of this name could play any role."""
    return split_side(name)[0] in _KNOWN


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Find the name that a user means, in whatever letter case or spacing they typed it."""
    names = list(names)
    if wanted in names:
        return wanted
    return next(
        (name for name in names if normalize_name(name) == normalize_name(wanted) != ""), None
    )


def list_names(names: Iterable[str], most: int = 30) -> str:
    """Join names for a message, cutting short a long name and a long list."""
    names = [name if len(name) <= 60 else name[:59] + "…" for name in names]
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


def column_option(role: str, name: str = "NAME") -> str:
    """Write the `--column` option as it must be typed in a shell."""
    return f"--column {role}={name}" if name.isidentifier() else f"--column '{role}={name}'"


@dataclass(frozen=True)
class Roles:
    """Which of a table's columns holds the id, the input, the output and so on."""

    names: Sequence[str]
    candidates: Mapping[str, Sequence[str]]  # for each role, likeliest first
    chosen: Mapping[str, str]  # by the user

    def get(self, role: str, side: str = "") -> str | None:
        """The column of this role: the side's own, or else the one that both sides share."""
        columns = self.candidates.get(role + side)
        if not columns and role in ("input", "expected", "error"):
            columns = self.candidates.get(role)
        return columns[0] if columns else None

    def of(self, *roles: str) -> list[str]:
        """The columns of those of these roles that have one."""
        return [columns[0] for role in roles if (columns := self.candidates.get(role))]

    def rivals(self, role: str) -> Sequence[str]:
        """The columns that have as good a claim to this role as each other, if there are any."""
        columns = self.candidates.get(role, ())
        if len(columns) < 2 or normalize_name(columns[0]) == role != normalize_name(columns[1]):
            return ()
        return columns

    def ambiguity(self, role: str, place: str) -> Error:
        """Make the error that asks the user to choose among this role's rivals."""
        rivals = self.rivals(role)
        return Error(
            f"more than one column could be the {role}",
            code="ambiguous_column",
            place=place,
            found=list_names(rivals),
            fix=" or ".join(column_option(role, name) for name in rivals[:3]),
        )

    def check(self, place: str, roles: Iterable[str] = _DECISIVE) -> None:
        """Raise if any of these roles could be one of several columns."""
        for role in roles:
            if self.rivals(role):
                raise self.ambiguity(role, place)

    @property
    def unused(self) -> list[str]:
        used = {columns[0] for columns in self.candidates.values() if columns}
        return [name for name in self.names if name not in used]


def is_score(name: str) -> bool:
    """Whether a name suggests scores, as `f1_a` and `toxicity_score` do."""
    base = split_side(name)[0]
    return base in _SURE["score"] + _LIKELY["score"] or "score" in base.split("_")


def suggests_output(name: str) -> bool:
    """Whether a name has a word for an output in it, as `claude_response` has."""
    return not {*_SURE["output"], *_LIKELY["output"]}.isdisjoint(normalize_name(name).split("_"))


def is_main_score(name: str, *, paired: bool) -> bool:
    """Whether a column of this name can be taken for the score unasked.

    A lone `grade` may describe the question, and `toxicity_score` is not about being right.
    """
    return normalize_name(name) in _SURE["score"] + (_LIKELY["score"] if paired else [])


def assign_roles(
    names: Sequence[str], columns: Mapping[str, str] | None, place: str, *, dataset: bool = False
) -> Roles:
    """Give the columns their roles. `columns` is the user's word; an empty name there is none."""
    chosen = _read_chosen_roles(names, columns or {}, place)
    free = [name for name in names if name not in chosen.values()]
    candidates = _match_names(free, _SURE) | {
        role: [name] if name else [] for role, name in chosen.items()
    }
    likely = _match_names(free, _LIKELY)

    if not dataset:
        candidates |= _guess_outputs(free, candidates, likely)
    taken = {name for names in candidates.values() for name in names[:1]}
    for role, alike in likely.items():
        if role == "version" and role not in chosen:
            candidates[role] = [*candidates.get(role, []), *alike]
        elif role in _OPEN_TO_LIKELY and role not in candidates:
            candidates[role] = [name for name in alike if name not in taken]
    for side, other in (SIDES, SIDES[::-1]):
        if candidates.get("output" + other) and "output" + side not in candidates:
            candidates["output" + side] = _find_bare_sides(free, side, False) or candidates.pop(
                "output", []
            )
    return Roles(names, candidates, chosen)


def _guess_outputs(
    names: Sequence[str], candidates: Mapping[str, list[str]], likely: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    def has(role: str) -> bool:
        return any(role + side in candidates for side in ("", *SIDES))

    if has("output"):
        return {}
    sided = {
        side: _find_bare_sides(names, side, has("score")) or likely.get("output" + side)
        for side in SIDES
    }
    if any(sided.values()):
        return {"output" + side: columns for side, columns in sided.items() if columns}
    outputs = likely.get("output", [])
    # "answer" is the model's beside an expected value, and the right one beside an output.
    if not (has("expected") or has("score")):
        outputs = [name for name in outputs if normalize_name(name) != "answer"]
    return {"output": outputs} if outputs else {}


@functools.lru_cache(maxsize=64)
def find_field(role: str, keys: tuple[str, ...]) -> str | None:
    """Find the key that plays this role in a log's free-form record of a question."""
    return assign_roles(keys, None, "", dataset=True).get(role)


def _read_chosen_roles(
    names: Sequence[str], columns: Mapping[str, str], place: str
) -> dict[str, str]:
    chosen = {}
    for typed, wanted in columns.items():
        role = find_name(typed, ROLES)
        if role is None:
            raise Error(
                f"--column has no role {typed!r}",
                code="invalid_option",
                fix=f"write ROLE=NAME, where ROLE is one of: {', '.join(ROLES)}",
            )
        name = find_name(wanted, names) if wanted else ""
        if name is None:
            raise Error(
                f"there is no column {wanted!r} to be the {role}",
                code="missing_column",
                place=place,
                found=list_names(names),
                fix=column_option(role),
            )
        chosen[role] = name
    return chosen


def _match_names(names: Sequence[str], known: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    by_base = defaultdict(list)
    for name in names:
        base, side = split_side(name)
        by_base[base].append((name, side))
    by_role = defaultdict(list)
    for role, bases in known.items():
        for name, side in (match for base in bases for match in by_base.get(base, ())):
            # question1 and question2 are two parts of one input more often than two prompts.
            if not side or (role in SIDED and not (role in SIDED[:2] and name[-1] in "12")):
                by_role[role + side].append(name)
    return dict(by_role)


def _find_bare_sides(names: Sequence[str], side: str, scored: bool) -> list[str]:
    """Find columns called just `old` or `B`, unless they are the choices of a question."""
    if scored or find_name("c", names):
        return []
    return [name for name in names if split_side(name) == ("", side) and not name.isdigit()]
