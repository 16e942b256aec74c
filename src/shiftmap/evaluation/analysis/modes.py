"""The distinct kinds of answer. Both runs are grouped together, so their modes match by design."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from shiftmap.answers.reading import read_answers
from shiftmap.answers.traits import is_refusal
from shiftmap.core.options import ALPHA
from shiftmap.core.text import is_blank
from shiftmap.evaluation.analysis.sample import ScoreSample, mean_of_known, mean_score_of
from shiftmap.evaluation.findings import AnswerMode
from shiftmap.report.wording import excerpt, shorten_names
from shiftmap.stats.tally import Floats, Integers
from shiftmap.stats.two_sample import energy_test

MOST_MODES = 20
OTHER = "(other answers)"

Vectors = Mapping[str, Sequence[float]]  # by output

# An answer of up to this many words is a mode by itself, however near another it lies.
_SHORT_WORDS = 4
# The cosine to a mode's first member that admits an output.
_NEAR_IN_WORDING, _NEAR_IN_MEANING = 0.6, 0.7
_LABEL_WIDTH = 60
_NO_ANSWER = _EMPTY, _REFUSAL = "(empty)", "(refusal)"
_WORD_BUCKETS = 1024
_MOST_LEADERS = 200
_READ_CHARACTERS = 2_000
# "You are eligible" and "You are not eligible" lie close in wording and as embeddings.
_NEGATED = r"(?i)\b(?:not|no|never|cannot|unable)\b|n['’]t\b"


@dataclass(frozen=True, eq=False)
class ModeGrouping:
    """Which mode each output belongs to. Modes are numbered from 0, the commonest first."""

    members: Sequence[Integers]  # for each run, each trial's mode; -1 for a failed call
    labels: Sequence[str]
    examples: Sequence[str]
    centroids: Sequence[list[float] | None]  # of embeddings


def group_outputs(outputs: Sequence[pl.Series], vectors: Vectors | None) -> ModeGrouping:
    """Group the outputs of several runs into modes, by their embeddings or else their words."""
    counted = pl.concat(outputs).drop_nulls().alias("text").value_counts()
    counted = counted.sort("count", "text", descending=[True, False])
    texts, weights = counted["text"], counted["count"].to_numpy()
    kinds = _read_short_answers(texts)
    points = _vectorize_words(texts) if vectors is None else _stack_embeddings(texts, vectors)
    near = _NEAR_IN_WORDING if vectors is None else _NEAR_IN_MEANING
    leaders = _find_leaders(kinds, texts.str.contains(_NEGATED).to_numpy(), points, near)

    sizes = np.bincount(leaders[leaders >= 0], weights[leaders >= 0], minlength=texts.len())
    ranked = np.argsort(-sizes, kind="stable")[:MOST_MODES].tolist()
    # Free text that occurs once and resembles nothing else is no kind of answer.
    groups = [leaders == leader for leader in ranked if sizes[leader] > (kinds[leader] is None)]
    rest = ~np.any([*groups, np.zeros(texts.len(), dtype=bool)], axis=0)
    numbers = np.zeros(texts.len(), dtype=np.intp)
    names, examples, centroids = [], [], []
    for number, members in enumerate([*groups, rest] if rest.any() else groups):
        numbers[members] = number
        rows = np.flatnonzero(members)
        centre = np.average(points[rows], axis=0, weights=weights[rows])
        typical = int(rows[np.argmax((points[rows] @ centre).round(6))])
        kind, text = kinds[typical], texts[typical]
        as_written = kind is None or (len(text) <= _LABEL_WIDTH and kind not in _NO_ANSWER)
        names.append(OTHER if members is rest else text if as_written else kind or "")
        examples.append(texts[typical])
        centroids.append(None if vectors is None or members is rest else centre.round(5).tolist())
    of_text = dict(zip(texts, numbers.tolist(), strict=True))
    by_run = [np.array([of_text.get(text, -1) for text in run], dtype=np.intp) for run in outputs]
    return ModeGrouping(by_run, _label_modes(names), examples, centroids)


def _label_modes(names: Sequence[str]) -> list[str]:
    """Shorten each mode's text to a label that no other has."""
    shortened, labels = shorten_names(names, _LABEL_WIDTH), []
    for number, name in enumerate(names, 1):
        label = excerpt(shortened[name], _LABEL_WIDTH)
        labels.append(f"{label} ({number})" if label in labels else label)
    return labels


def summarize_modes(grouping: ModeGrouping, samples: Sequence[ScoreSample]) -> list[AnswerMode]:
    """Give each mode's figures. `samples` are the current run's, then any baseline's."""
    rules, modes = samples[0].rules, []
    answered = [members[members >= 0] for members in grouping.members]
    for number, label in enumerate(grouping.labels):
        in_mode = [(members == number).astype(float) for members in answered]
        side = 0 if in_mode[0].any() else 1  # a mode that has gone is described as it was
        scores = samples[side].scores[:, grouping.members[side] == number]
        mode = AnswerMode(
            label=label,
            example=grouping.examples[number],
            count=int(in_mode[0].sum()),
            share=mean_of_known(in_mode[0]) or 0.0,
            mean_score=mean_of_known(mean_score_of(scores)),
            scores={rule.name: rule.mean_of(row) for rule, row in zip(rules, scores, strict=True)},
        )
        if len(in_mode) > 1 and in_mode[0].size and in_mode[1].size:
            p = energy_test([(in_mode[1], in_mode[0])]).p
            baseline = {
                "baseline_count": int(in_mode[1].sum()),
                "baseline_share": mean_of_known(in_mode[1]),
            }
            update = {
                **baseline,
                "change": _classify_change(in_mode[1], in_mode[0], p),
                "p_value": p,
            }
            mode = mode.model_copy(update=update)
        modes.append(mode)
    return modes


def _classify_change(
    before: Floats, after: Floats, p: float
) -> Literal["new", "gone", "grown", "shrunk", "steady"]:
    if not before.any() or not after.any():
        return "new" if after.any() else "gone"
    return "steady" if p >= ALPHA else "grown" if after.mean() > before.mean() else "shrunk"


def _read_short_answers(texts: pl.Series) -> list[str | None]:
    """Read the answer of each text that has a short one; None for free text."""
    answer = pl.col("answer")
    frame = pl.DataFrame(
        {"answer": read_answers(texts), "blank": is_blank(texts), "refused": is_refusal(texts)}
    )
    kind = (
        pl.when("blank").then(pl.lit(_EMPTY))
        .when("refused").then(pl.lit(_REFUSAL))
        .when(answer.str.count_matches(r"\S+") <= _SHORT_WORDS, answer.str.len_bytes() <= 40)
        .then(answer)
    )  # fmt: skip
    return frame.select(kind).to_series().to_list()


def _find_leaders(
    kinds: Sequence[str | None], negated: Floats, points: Floats, near: float
) -> Integers:
    """Find for each text the commonest text of its mode; -1 for none."""
    first: dict[str, int] = {}
    leaders = np.array(
        [-1 if kind is None else first.setdefault(kind, row) for row, kind in enumerate(kinds)],
        dtype=np.intp,
    )
    for _ in range(_MOST_LEADERS):
        free = np.flatnonzero(leaders < 0)
        if free.size == 0:
            break
        alike = (points @ points[free[0]] >= near) & (negated == negated[free[0]])
        leaders[free[alike[free]]] = leaders[free[0]] = free[0]
    return leaders


def _vectorize_words(texts: pl.Series) -> Floats:
    """Mark which words each text uses. In scripts without spaces, each character is one."""
    start = texts.str.slice(0, _READ_CHARACTERS).str.to_lowercase()
    words = start.str.extract_all(
        r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{N}&&\P{Han}]+"
    )
    used = np.zeros((texts.len(), _WORD_BUCKETS), dtype=np.float32)
    for row, text_words in zip(used, words.to_list(), strict=True):
        row[[zlib.crc32(word.encode()) % _WORD_BUCKETS for word in text_words]] = 1
    return _normalize(used)  # type: ignore[arg-type]


def _stack_embeddings(texts: pl.Series, vectors: Vectors) -> Floats:
    # A text that has no vector is near to none.
    nowhere = [0.0] * max(map(len, vectors.values()), default=1)
    return _normalize(
        np.array([vectors.get(text, nowhere) for text in texts]).reshape(-1, len(nowhere))
    )


def _normalize(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Floats = vectors / np.maximum(lengths, 1e-12)
    return unit
