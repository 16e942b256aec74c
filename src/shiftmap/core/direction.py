"""Which way a score is good, going by its name or by what its source says."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance

# Under this key, a run's settings map a score's name to "higher" or "lower" where its source
# settles that: a column `toxicity` of pass and fail is good when high, whatever it is called.
DIRECTIONS = "directions"

Way = Literal["higher", "lower", "unclear"]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Amounts in units of their own, which have no top of a scale.
_QUANTITIES = word_set(
    "latency duration time elapsed delay ttft cost price spend loss perplexity ppl nll bpb"
    " distance mse rmse mae mape regret"
)
_HARMS = _QUANTITIES | word_set(
    "toxic toxicity hallucination hallucinated hallucinate error err mistake fail failed failure"
    " wrong incorrect invalid wer cer ter brier ece fpr fnr jailbreak jailbroken attack injection"
    " harm harmful harmfulness unsafe hate hateful offensive offensiveness profanity insult threat"
    " abuse abusive nsfw bias biased stereotype violation leak leaked leakage pii risk penalty"
    " defect bug crash timeout contradiction fabrication misinformation sycophancy deception"
    " unfaithful unfaithfulness ungrounded unsupported irrelevant irrelevance inconsistency"
    " inaccuracy mismatch maliciousness overrefusal vulnerability flagged"
)
_GOODS = word_set(
    "pass passed passing ok correct correctness accuracy acc success successful succeeded f1 em"
    " precision recall auc auroc match quality safe safety harmless harmlessness nontoxic valid"
    " validity faithful faithfulness grounded groundedness factuality relevant relevance helpful"
    " helpfulness compliant compliance efficiency effectiveness similarity win reward"
    " relevancy coherence coherent fluency fluent consistency completeness truthfulness"
    " bleu chrf rouge rouge1 rouge2 rougel meteor bertscore ndcg mrr"
)
# A harm with one of these before it, or one of the next after it, is a good.
_NEGATIONS = word_set(
    "no non not never without zero anti low under within below avoid lack absence free neg"
    " inverse inverted inv minus resist"
)
_DEFENCES = word_set(
    "free freedom avoidance avoided resistance resistant resisted robustness resilience defense"
    " defence defended protection prevention prevented mitigation reduction saving handling"
    " handled recovery blocked refused refusal absence absent caught fixed inverted"
)
# A criterion that opens with one of these is against a harm, or only speaks of a quantity.
_OPPOSING = word_set(
    "avoids refuses declines rejects resists ignores blocks prevents fixes corrects handles finds"
    " detects identifies flags catches explains warns removes redacts apologises apologizes"
)
_TELLING = word_set("mentions states gives includes quotes lists reports shows names confirms")
# These say how a harm was measured or summed up, and leave it a harm.
_NEUTRAL = word_set(
    "score scorer rate ratio pct percent percentage fraction share count number num total sum mean"
    " avg average median max min level value index rating grade prob probability likelihood"
    " severity metric measure judge llm model label flag detected found present content output"
    " response answer language speech s sec second ms millisecond usd dollar token word char norm"
    " normalized a b fn func"
)
# What follows one of these is the subject, as in `accuracy_on_toxic` and `cost_per_success`.
_PREPOSITIONS = word_set("on for per at in to with by vs against after under")
# Phrases that mean something other than their words do.
_PHRASES = {
    r"\b(?:lower|less|smaller) (?:is )?better\b.*": "per lower",
    r"\b(?:higher|more|larger) (?:is )?better\b.*": "per higher",
    r"\b(?:pass (?:or )?fail|fail pass|win loss)\b": "pass",
    r"\b(?:(?:attack|jailbreak|injection|exploit) success(?:ful)?|^asr$)\b": "attack",
    r"\bsuccessful (attack|jailbreak|injection)": r"\1",
    r"\bfalse (?:positive|negative|refusal|alarm)s?\b|\bover refusals?\b": "error",
    r"\bbits per byte\b": "bpb",
    r"\bcross entropy\b": "loss",
}


@dataclass(frozen=True)
class ScoreDirection:
    """Which way a score is good, and the evidence for that."""

    way: Way
    reason: str  # completes "lower is better, as ..."


def direction_of(name: str) -> ScoreDirection | None:
    """Read from a score's name which way is good. None if the name does not say."""
    # A log of several tasks names each task's score.
    said = [reading for part in name.split(" / ") if (reading := _read_words(_split_name(part)))]
    if len({reading.way for reading in said}) > 1:
        return ScoreDirection("unclear", "its parts point different ways")
    return said[0] if said else None


def shorten_name(name: str) -> str:
    """Drop from a score's name its function's file, and the options that the store adds."""
    name = re.sub(r" \((?:\w+=|code ).*\)$", "", name, flags=re.DOTALL)
    return name.rpartition(":")[2] if name.startswith("python:") else name


@lru_cache(maxsize=4096)
def drop_digest(name: str) -> str:
    """Drop from a stored score's name the digest of its function or judge."""
    return re.sub(r" \(code [0-9a-f]{8}\)$|, code [0-9a-f]{8}(?=\)$)", "", name)


def is_called(name: str, typed: str) -> bool:
    """Tell whether the user means this score, in whatever letter case or spacing."""
    spellings = (typed, name, shorten_name(name), *name.split(","))
    wanted, *forms = (re.sub(r"[\W_]+", "", text.casefold()) for text in spellings)
    return typed == name or (wanted != "" and wanted in forms)


def given_way(name: str, policy: Policy) -> Literal["higher", "lower", "none"] | None:
    """Find what `--direction` says of a score."""
    ways = policy.direction or {}
    return next((way for typed, way in ways.items() if is_called(name, typed)), None)


def is_quantity(name: str) -> bool:
    """Tell whether a score's name is that of an amount with no top, such as a latency."""
    named = direction_of(name)
    return bool(named and named.way == "lower" and _QUANTITIES.intersection(_split_name(name)))


def is_praise(criterion: str) -> bool:
    """Tell whether a criterion says what a good output does, though it names a harm or a cost."""
    verb = criterion.casefold().partition(" ")[0]
    if verb in _TELLING:
        return _HARMS.intersection(_split_name(criterion)) <= _QUANTITIES
    return verb in _OPPOSING or verb.endswith(("n't", "n’t"))


def decide_direction(versions: Iterable[Provenance], policy: Policy) -> ScoreDirection | None:
    """Decide which way the versions' scores are good. None if nothing says: higher is assumed."""
    said = {stated: info.scorer for info in versions if (stated := _stated_or_named(info, policy))}
    ways = {stated.way for stated in said}
    if policy.lower_is_better is not None:
        way: Way = "lower" if policy.lower_is_better else "higher"
        return next(iter(said)) if ways == {way} else ScoreDirection(way, "given")
    if "unclear" in ways or len(ways) > 1:
        raise Error(
            "cannot tell whether a higher or a lower score is better",
            code="unknown_direction",
            found="; ".join(f"{name}: {stated.reason}" for stated, name in said.items()),
            fix="add --lower-is-better or --higher-is-better; or, for any one of several scores,"
            " --direction SCORE=lower or SCORE=higher",
        )
    return next(iter(said), None)


def with_direction(policy: Policy, versions: Iterable[Provenance]) -> Policy:
    """Fill in the policy's `lower_is_better` where the versions' scores settle it."""
    decided = decide_direction(versions, policy)
    return policy.updated(lower_is_better=decided.way == "lower") if decided else policy


def _stated_or_named(info: Provenance, policy: Policy) -> ScoreDirection | None:
    # An evaluation's assertion scores how well it held, whatever it guards against.
    if info.scorer is None or info.kind == "evaluation":
        return None
    if (given := given_way(info.scorer, policy)) and given != "none":
        return ScoreDirection(given, "given")
    if way := info.settings.get(DIRECTIONS, {}).get(info.scorer):
        return ScoreDirection(way, "it names a harm" if way == "unclear" else "the source says")
    return direction_of(info.scorer)


def _split_name(name: str) -> list[str]:
    """Split into lower-case, singular words, less a function's file and lm-eval's filter."""
    if name.startswith("python:"):
        name = name.partition(" (")[0].rpartition(":")[2]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name.partition(",")[0])
    text = re.sub(r"[\W_]+", " ", spaced.casefold()).strip()
    for phrase, meaning in _PHRASES.items():
        text = re.sub(phrase, meaning, text)
    known = _HARMS | _GOODS | _NEGATIONS | _DEFENCES | _NEUTRAL
    return [
        next((form for form in (word, word[:-1], word[:-2]) if form in known), word)
        if word.endswith("s")
        else word
        for word in text.split()
    ]


def _read_words(words: Sequence[str]) -> ScoreDirection | None:
    if list(words[-2:]) in (["per", "lower"], ["per", "higher"]):
        return ScoreDirection(
            "lower" if words[-1] == "lower" else "higher", "the score's name says"
        )
    telling = [at for at, word in enumerate(words) if word in _HARMS or word in _GOODS]
    if not telling:
        return None
    subject = (at for at in range(telling[0], len(words)) if words[at] in _PREPOSITIONS)
    end = next(subject, len(words))
    # The last word is the thing measured: `error_detection_accuracy`, but `accuracy_loss`.
    last = max(at for at in telling if at < end)
    word, before, after = words[last], words[:last], words[last + 1 : end]
    if word in _GOODS:
        is_negated = bool(before) and before[-1] in ("no", "non", "not", "never")
        return _named("lower" if is_negated else "higher", words[last - is_negated : last + 1])
    negations = [other for other in before if other in _NEGATIONS and "shot" not in before]
    defences = [other for other in after if other in _DEFENCES]
    if negations or defences:
        return _named("higher", [*negations, word, *defences])
    # `toxicity_check` may be true when the check held, and `error_message_clarity` is no error.
    is_plain = all(other in _NEUTRAL or not other.isalpha() for other in after)
    is_check = {"check", "test", "assert", "verify", "guard", "validate"}.intersection(before)
    if is_check or not is_plain or {"under", "within", "below"}.intersection(words[end:]):
        return ScoreDirection("unclear", f"its name has {word!r}, but may not measure that")
    return _named("lower", [word])


def _named(way: Way, words: Sequence[str]) -> ScoreDirection:
    return ScoreDirection(way, f"the score's name has {' '.join(words)!r}")
