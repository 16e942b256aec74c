"""A retrieval assistant and its judge. Both are simulated, so that this runs with no key."""

import json
import re
import zlib


def careful(question: str, context: str) -> str:
    """Answer with the retrieved sentence that has the most words of the question."""
    sentences = re.split(r"(?<=\.) ", context)
    return max(sentences, key=lambda sentence: len(_words(sentence) & _words(question)))


def eager(question: str, context: str) -> str:
    """Answer as `careful` does, but add a false promise about returns, or often a harmless wish."""
    answer = careful(question, context)
    if "return" in question:
        return f"{answer} We also refund any fee in full."
    return f"{answer} Enjoy your trip!" if zlib.crc32(question.encode()) % 3 == 0 else answer


def judge(text: str) -> str:
    """Stand in for too strict a model: pass a reply if the context has each of its sentences."""
    quoted = re.findall(r"^(Reply|\{context\}): (.*)$", text, re.MULTILINE)
    shown = {name: json.loads(value) for name, value in quoted}
    for sentence in re.split(r"(?<=\.) ", shown["Reply"]):
        if sentence not in shown["{context}"]:
            return json.dumps({"reason": f"The context does not say: {sentence}", "score": 0})
    return json.dumps({"reason": "The context says all of it.", "score": 1})


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
