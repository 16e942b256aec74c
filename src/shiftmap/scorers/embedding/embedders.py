"""An embedder from what a user names: a local model, a provider's or a function."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftmap.core.errors import Error
from shiftmap.scorers import local
from shiftmap.scorers.code_identity import code_digest
from shiftmap.stats.tally import Floats
from shiftmap.targets.resolve import resolve_target

EmbedderLike = str | Callable[[list[str]], Any]


@dataclass(frozen=True)
class Embedder:
    """A function from texts to vectors."""

    name: str  # centroids can be compared only under one
    function: Callable[[list[str]], Any]

    def embed(
        self, texts: Sequence[str], wait_for: Callable[[Coroutine[Any, Any, Any]], Any]
    ) -> Floats:
        """Give a row for each text. `wait_for` runs the function if it is asynchronous."""
        reply = self.function(list(texts))
        vectors = np.array(wait_for(reply) if inspect.iscoroutine(reply) else reply, float)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ValueError("it gave no list of numbers for each text")
        return vectors


def resolve_embedder(embedder: EmbedderLike) -> Embedder:
    if callable(embedder):
        return Embedder(f"python:{code_digest(embedder)}", embedder)
    if model := local.local_model(embedder, local.EMBEDDING_MODEL):
        return Embedder(f"local:{model}", local.embedder(model))
    from shiftmap.targets.hosted.embeddings import embed
    from shiftmap.targets.hosted.openai_chat import OpenAIChat

    target = resolve_target(embedder)
    if not isinstance(target, OpenAIChat):
        fix = "use local, openai:MODEL, azure:DEPLOYMENT, ollama:MODEL or a function"
        raise Error("this cannot be an embedder", place=target.info.name, fix=fix)
    return Embedder(f"{target.info.name} {target.info.fingerprint}", partial(embed, embedder))
