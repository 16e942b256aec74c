"""Embedding inputs, so that topics go by meaning."""

import hashlib
from base64 import b64decode, b64encode
from threading import Lock

import numpy as np
import polars as pl

from shiftmap.comparison.discovery.topics import Points
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.runner.blocking import block_on
from shiftmap.scorers import local
from shiftmap.scorers.embedding.embedders import EmbedderLike, resolve_embedder
from shiftmap.store.store import StoreLike, open_store

# To list a topic's items, every input must be embedded.
MOST_EMBEDDED = 100_000
# Well within the 8,192 tokens that providers take, in any script.
_CHARACTERS_AT_AN_END = 1_000
_KEPT_AT_ONCE = 256  # the most vectors that a failure can lose


def with_kept_vectors(policy: Policy, store: StoreLike) -> Policy:
    """Have a provider's vectors kept in the store, so that no input is paid for twice."""
    if not isinstance(policy.embedder, str) or local.names_local_model(policy.embedder):
        return policy
    embedder, opened = resolve_embedder(policy.embedder), open_store(store)

    def embed(texts: list[str]) -> list[Points]:
        keys = [hashlib.sha256(repr((embedder.name, own)).encode()).hexdigest() for own in texts]
        kept = {key: written or "" for key, (_, written) in opened.judgements(keys).items()}
        wanted = [(key, text) for key, text in zip(keys, texts, strict=True) if key not in kept]
        for start in range(0, len(wanted), _KEPT_AT_ONCE):
            opened.check_writable()
            new, batch = zip(*wanted[start : start + _KEPT_AT_ONCE], strict=True)
            vectors = embedder.embed(batch, block_on).astype("<f4")
            kept.update(zip(new, (b64encode(row).decode() for row in vectors), strict=True))
            rows = [{"digest": key, "value": vectors.shape[1], "reason": kept[key]} for key in new]
            opened.keep_judgements(rows)
        return [np.frombuffer(b64decode(kept[key]), "<f4") for key in keys]

    return policy.updated(embedder=embed)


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
