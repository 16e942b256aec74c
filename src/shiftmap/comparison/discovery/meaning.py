"""Embedding inputs, so that topics go by meaning."""

from threading import Lock

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.topics import Points
from shiftmap.core.errors import Error
from shiftmap.runner.blocking import block_on
from shiftmap.scorers.embedding.embedders import EmbedderLike, resolve_embedder

# To list a topic's items, every input must be embedded.
MOST_EMBEDDED = 100_000
# Well within the 8,192 tokens that providers take, in any script.
_CHARACTERS_AT_AN_END = 1_000


class InputEmbedder:
    """Embeds each distinct input once, however many versions and scores are compared."""

    def __init__(self, embedder: EmbedderLike) -> None:
        self._embedder = resolve_embedder(embedder)
        self._lock = Lock()  # batches are marked in threads
        self._known: dict[str, Points] = {}

    def check_count(self, items: int) -> None:
        if items > MOST_EMBEDDED:
            message = f"an embedder takes at most {MOST_EMBEDDED:,} items, and there are {items:,}"
            raise Error(message, code="too_large", fix="leave out --embedder")

    def __call__(self, inputs: pl.Series) -> Points:
        end = _CHARACTERS_AT_AN_END
        texts = [f"{text[:end]} {text[-end:]}" if text[2 * end :] else text for text in inputs]
        if wanted := [text for text in dict.fromkeys(texts) if text not in self._known]:
            try:
                with self._lock:
                    vectors = self._embedder.embed(wanted, block_on)
            except ValueError as cause:
                raise Error(f"the embedder failed: {cause}", code="embedder_failed") from cause
            self._known.update(zip(wanted, vectors.astype(np.float32), strict=True))
        return np.array([self._known[text] for text in texts])
