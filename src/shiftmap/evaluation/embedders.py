"""Embeddings of outputs, for grouping them by meaning."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftmap.core.errors import Error
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.scorers import local
from shiftmap.scorers.code_identity import code_digest
from shiftmap.scorers.context import ScoringContext
from shiftmap.store.evaluation_record import EvaluationRecord
from shiftmap.targets.resolve import resolve_target

EmbedderLike = str | Callable[[list[str]], Any]


@dataclass(frozen=True)
class Embedder:
    """A function from texts to vectors."""

    name: str  # centroids can be compared only under one
    function: Callable[[list[str]], Any]

    def embed_outputs(
        self, run: Run, earlier: EarlierRuns | None, context: ScoringContext
    ) -> Vectors:
        """Embed two runs' outputs. The baseline's stand at their stored centroids, for free."""
        runs, known = [run, earlier.baseline] if earlier else [run], {}
        if earlier and earlier.record and earlier.record.embedder == self.name:
            known = centroids_of(earlier.baseline, earlier.record)
        outputs = dict.fromkeys(
            text for side in runs for text in side.trials["output"].drop_nulls()
        )
        vectors = known | self._embed([text for text in outputs if text not in known], context)
        if len(set(map(len, vectors.values()))) > 1:  # the model has changed under its name
            return self._embed(list(vectors), context)
        return vectors

    def _embed(self, texts: list[str], context: ScoringContext) -> dict[str, Sequence[float]]:
        if not texts:
            return {}
        reply = self.function(list(texts))
        vectors = np.array(context.wait_for(reply) if inspect.iscoroutine(reply) else reply, float)
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise ValueError("it gave no list of numbers for each text")
        return dict(zip(texts, vectors.tolist(), strict=True))


def centroids_of(run: Run, record: EvaluationRecord) -> dict[str, Sequence[float]]:
    """The stored centroid of each output's mode."""
    outputs, modes = run.trials["output"], record.modes
    return {outputs[row]: mode.centroid for mode in modes if mode.centroid for row in mode.trials}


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
