import asyncio

import pytest

from shiftmap import Error, compare
from shiftmap.targets.hosted.embeddings import embed
from tests.compare.test_discovery import make_table, with_word


def lengths_backwards(seen):
    rows = [
        {"index": i, "embedding": [len(text), 1.0]} for i, text in enumerate(seen.body["input"])
    ]
    return {"data": rows[::-1]}


@pytest.mark.parametrize(
    ("kind", "path"),
    [("openai", "/embeddings"), ("azure", "/openai/v1/embeddings"), ("ollama", "/v1/embeddings")],
)
def test_vectors_come_in_order_and_equal_texts_are_paid_once(kind, path, server):
    server.reply(lengths_backwards)
    texts = ["x" * (1 + i % 70) for i in range(200)]
    vectors = asyncio.run(embed(f"{kind}:e,base_url={server.url}", texts))
    assert vectors == [[len(text), 1.0] for text in texts]
    assert {seen.path for seen in server.seen} == {path}
    assert sum(len(seen.body["input"]) for seen in server.seen) == 70


def test_a_second_comparison_pays_for_no_vector_again(server, tmp_path):
    server.reply(lengths_backwards)
    table = with_word(make_table(100))
    options = {"embedder": f"openai:e,base_url={server.url}", "store": tmp_path / "store.db"}
    first, second = (compare(table, **options).discovered for _ in range(2))
    assert first == second != []
    assert sum(len(seen.body["input"]) for seen in server.seen) == 100


def test_throttling_is_waited_out(server):
    server.reply({}, 429, {"retry-after": "0"})
    server.reply(lengths_backwards)
    assert asyncio.run(embed(f"openai:e,base_url={server.url}", ["ab"])) == [[2, 1.0]]


def test_failures_are_errors(server):
    server.reply({"error": {"message": "No such model"}}, 404)
    with pytest.raises(Error, match="No such model"):
        asyncio.run(embed(f"openai:e,base_url={server.url}", ["ab"]))
    with pytest.raises(Error, match="no embeddings"):
        asyncio.run(embed("sim:good", ["ab"]))
