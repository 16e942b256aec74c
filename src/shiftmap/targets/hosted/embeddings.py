"""Embeddings from an OpenAI-compatible server, Azure OpenAI or Ollama."""

import asyncio
from collections.abc import Iterable, Iterator

from shiftmap.core.errors import Error
from shiftmap.targets.hosted.openai_chat import OpenAIChat
from shiftmap.targets.resolve import resolve_target

# OpenAI takes 2,048 texts and 300,000 tokens in a request, and a token is at least one byte.
# Other servers take as few as 32 texts.
BATCH_TEXTS = 32
BATCH_BYTES = 250_000
CONCURRENCY = 8
# The SDK waits between attempts for as long as the server asks.
_OPTIONS = {"max_retries": 4, "timeout": 120}


async def embed(target: str, texts: Iterable[str]) -> list[list[float]]:
    """Give one vector for each text, in order. Equal texts are paid for once. Raises `Error`."""
    provider = resolve_target(target)
    if not isinstance(provider, OpenAIChat):
        raise Error(
            "this kind of target gives no embeddings",
            place=provider.info.name,
            fix="use openai:MODEL, azure:DEPLOYMENT or ollama:MODEL",
        )
    wanted = [text or " " for text in texts]  # OpenAI refuses an empty string
    batches = _make_batches(dict.fromkeys(wanted))
    vectors: dict[str, list[float]] = {}

    async def work() -> None:
        for batch in batches:
            vectors.update(zip(batch, await _embed_batch(provider, batch), strict=True))

    async with provider:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(CONCURRENCY):
                    group.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    return [vectors[text] for text in wanted]


def _make_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for text in texts:
        size = len(text.encode(errors="replace"))
        if batch and (len(batch) == BATCH_TEXTS or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(text)
        total += size
    if batch:
        yield batch


async def _embed_batch(provider: OpenAIChat, texts: list[str]) -> list[list[float]]:
    body = {"model": provider.model, "input": texts, **provider.settings.extra}
    try:
        rows = (await provider.post("/embeddings", body, **_OPTIONS))["data"]
        by_index = {row.get("index", place): row["embedding"] for place, row in enumerate(rows)}
        return [by_index[index] for index in range(len(texts))]
    except Exception as cause:
        error = provider.explain(cause)
    raise Error(str(error), code="provider_failed", place=provider.info.name)
