"""Embeddings of outputs, for grouping them by meaning."""

from collections.abc import Sequence

from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.analysis.modes import Vectors
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.embedding.embedders import Embedder
from shiftmap.store.evaluation_record import EvaluationRecord


def embed_outputs(
    embedder: Embedder, run: Run, earlier: EarlierRuns | None, context: ScoringContext
) -> Vectors:
    """Embed two runs' outputs. The baseline's stand at their stored centroids, for free."""

    def embed(texts: list[str]) -> dict[str, Sequence[float]]:
        vectors = embedder.embed(texts, context.wait_for).tolist() if texts else []
        return dict(zip(texts, vectors, strict=True))

    runs, known = [run, earlier.baseline] if earlier else [run], {}
    if earlier and earlier.record and earlier.record.embedder == embedder.name:
        known = centroids_of(earlier.baseline, earlier.record)
    outputs = dict.fromkeys(text for side in runs for text in side.trials["output"].drop_nulls())
    vectors = known | embed([text for text in outputs if text not in known])
    if len(set(map(len, vectors.values()))) > 1:  # the model has changed under its name
        return embed(list(vectors))
    return vectors


def centroids_of(run: Run, record: EvaluationRecord) -> dict[str, Sequence[float]]:
    """The stored centroid of each output's mode."""
    outputs, modes = run.trials["output"], record.modes
    return {outputs[row]: mode.centroid for mode in modes if mode.centroid for row in mode.trials}
