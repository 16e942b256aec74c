"""Models that run on this machine, with the `local` extra. Each is downloaded on its first use."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from shiftmap.core.errors import Error, import_extra

CRITERION_MODEL = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_MOST_TOKENS, _OVERLAP = 512, 64
_T = TypeVar("_T")


def names_local_model(target: object) -> bool:
    return str(target).partition(":")[0] == "local"


def local_model(given: object, default: str) -> str | None:
    """The model that "local" or "local:NAME_OR_FOLDER" names; None for anything else."""
    kind, _, name = given.partition(":") if isinstance(given, str) else ("", "", "")
    return name or default if kind == "local" else None


def statement(criterion: str) -> str:
    """Make a criterion a sentence about the reply, unless it is a whole sentence already."""
    words = criterion.strip().rstrip(".")
    whole = re.match(r"(?i)(the|this|it|there) ", words)
    return f"{words}." if whole else f"This reply {words[0].lower()}{words[1:]}."


class Entailment:
    """Scores a criterion by the probability that the output entails it."""

    def __init__(self, name: str) -> None:
        purpose = "scoring a criterion without a judge"
        self._torch = import_extra("torch", extra="local", needed_for=purpose)
        library = import_extra("transformers", extra="local", needed_for=purpose)
        library.logging.disable_progress_bar()
        self._tokenizer = _load(library.AutoTokenizer.from_pretrained, name)
        classifier = library.AutoModelForSequenceClassification
        self._model = _load(classifier.from_pretrained, name).float().eval()
        labels = {label.lower(): index for index, label in self._model.config.id2label.items()}
        if "entailment" not in labels:
            raise Error("this is not an entailment model", place=name, fix="use judge='local'")
        self._entailment = labels["entailment"]
        self.identity = f"local:{name}@{getattr(self._model.config, '_commit_hash', None)}"

    def score(self, criterion: str, output: str) -> float:
        """Score an output from 0 to 1. A long one is read in parts, and scores as its best."""
        parts = self._tokenizer(
            output,
            statement(criterion),
            truncation="only_first",
            max_length=_MOST_TOKENS,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
        )
        best = 0.0
        with self._torch.inference_mode():
            for part in range(len(parts["input_ids"])):
                names = (name for name in self._tokenizer.model_input_names if name in parts)
                given = {name: self._torch.tensor([parts[name][part]]) for name in names}
                chances = self._model(**given).logits.softmax(-1)
                best = max(best, float(chances[0, self._entailment]))
        return round(best, 4)


entailment = cache(Entailment)


@cache
def embedder(name: str) -> Callable[[Sequence[str]], Any]:
    library = import_extra("sentence_transformers", extra="local", needed_for="a local embedder")
    model = _load(library.SentenceTransformer, name)
    return lambda texts: model.encode(list(texts), show_progress_bar=False)


def _load(load: Callable[..., _T], name: str) -> _T:
    """Load a model from the cache if it is there, so that only its first use is online."""
    try:
        return load(name, local_files_only=True)
    except (OSError, ValueError):
        pass
    try:
        return load(name)
    except (OSError, ValueError) as cause:
        raise Error(
            f"cannot load the model: {str(cause).splitlines()[0]}",
            code="missing_model",
            place=name,
            fix="check the name and the network, or give a folder that holds it: local:FOLDER",
        ) from None
