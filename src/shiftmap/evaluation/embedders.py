"""Embeddings of outputs, for grouping them by meaning."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftmap.core.errors import Error
from shiftmap.scorers import local
from shiftmap.scorers.code_identity import code_digest
from shiftmap.scorers.context import ScoringContext
from shiftmap.targets.resolve import resolve_target


@dataclass(frozen=True)
class Embedder:
    name: str  # centroids can be compared only under one
    function: Callable[[list[str]], Any]

    def embed(self, texts: Sequence[str], context: ScoringContext) -> dict[str, Sequence[float]]:
        if not texts:
            return {}
        found = self.function(list(texts))
        vectors = np.array(
            context.wait_for(found) if inspect.iscoroutine(found) else found, dtype=float
        )
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise ValueError("it gave no list of numbers for each text")
        return dict(zip(texts, vectors.tolist(), strict=True))


def resolve_embedder(given: str | Callable[[list[str]], Any]) -> Embedder:
    if callable(given):
        return Embedder(f"python:{code_digest(given)}", given)
    if model := local.local_model(given, local.EMBEDDING_MODEL):
        return Embedder(f"local:{model}", local.embedder(model))
    from shiftmap.targets.hosted.embeddings import embed
    from shiftmap.targets.hosted.openai_chat import OpenAIChat

    target = resolve_target(given)
    if not isinstance(target, OpenAIChat):
        fix = "use local, openai:MODEL, azure:DEPLOYMENT, ollama:MODEL or a function"
        raise Error("this cannot be an embedder", place=target.info.name, fix=fix)
    return Embedder(f"{target.info.name} {target.info.fingerprint}", partial(embed, given))
