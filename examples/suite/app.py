"""A simulated model, so that this suite runs with no key. Put your own code or a target here."""

import re
import zlib


def answer(prompt: str) -> str:
    """Give the number in the context. It guesses more often when not told to keep to that."""
    context = re.search(r"Context: (.*)", prompt)
    facts = context[1] if context else ""
    number = re.search(r"\d+", facts)
    guess_percent = 4 if "only the context" in prompt else 30
    guesses = zlib.crc32(facts.encode()) % 100 < guess_percent
    reply = f"The answer is {number[0] if number and not guesses else 1}."
    if "short" not in prompt:
        reply = f"Thank you for getting in touch, and I hope that this is of help to you. {reply}"
    return reply
