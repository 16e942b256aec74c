"""Reading the body of an error reply, and telling the server's own words from what it quotes.

A body may repeat the prompt or the model's output, whose words say nothing of the fault.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_MESSAGE_FIELDS = ("error", "message", "Message", "detail")
# Any other field, such as Groq's `failed_generation` or Pydantic's `input`, may be a quotation.
_OWN_FIELDS = {
    *_MESSAGE_FIELDS,
    *("code", "Code", "error_code", "type", "status", "reason", "param", "errors", "title"),
    *("msg", "loc"),  # Pydantic
    *("details", "violations", "quotaId", "retryDelay"),  # Google
    *("metadata", "raw"),  # OpenRouter, around the provider's own error
}
# Servers say what is wrong first, and an error page can be a megabyte.
_LONGEST_READ = 20_000
_DOCUMENT_START = re.compile(r"""\[?\{\s*["']""")
_QUOTATION = re.compile(r"""(?<!\w)(["'`])(.{0,2000}?)\1(?!\w)""", re.DOTALL)
_ECHO_START = re.compile(r"failed_generation|input_value=|raw=")


def find_message(body: Any) -> str | None:
    """Give the sentence in an error body that is meant for people."""
    if isinstance(body, list) and body:
        return find_message(body[0])
    if not isinstance(body, Mapping):
        return body if isinstance(body, str) else None
    return next(filter(None, (find_message(body.get(name)) for name in _MESSAGE_FIELDS)), None)


def read_own_words(body: Any) -> Iterator[str]:
    """Yield the codes and sentences of an error body, without the phrases that they quote."""
    if isinstance(body, Mapping):
        yield from read_own_words([value for name, value in body.items() if name in _OWN_FIELDS])
    elif isinstance(body, list | tuple):
        for member in body:
            yield from read_own_words(member)
    elif isinstance(body, str):
        sentence, document = _split_off_document(body)
        sentence = _ECHO_START.split(sentence[:_LONGEST_READ])[0]
        # One quoted word is the name of a field or a model.
        yield _QUOTATION.sub(lambda quoted: "" if " " in quoted[2] else quoted[0], sentence)
        yield from read_own_words(document)


def _split_off_document(text: str) -> tuple[str, Any]:
    """Part a message from the error that a gateway wrote into it, as JSON or as Python does."""
    if start := _DOCUMENT_START.search(text):
        sentence, rest = text[: start.start()], text[start.start() :]
        with suppress(ValueError, RecursionError):
            return sentence, json.JSONDecoder().raw_decode(rest)[0]
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return sentence, ast.literal_eval(rest[:_LONGEST_READ])
    return text, None
