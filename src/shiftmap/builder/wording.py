"""A spec's errors in the form's words, for someone who has not seen its YAML."""

import re

_FORM_WORDS = (
    (r"add it under `slots`", "give it values with the button under the prompt"),
    (r"name a slot under `vary`.*", "set a variable to “Varied”"),
    (r"add `.*: \.\.\.` to the table.*", "give it under “Correct”"),
    (r"write it, in quotes if `null`", "give it under “Correct”"),
    (r"list them: `choices.*", "add them under “Choices”"),
    (r"if it is the text, list `choices`", "if it is the text, make the answer “A choice”"),
    (r"(write )?\{expression: \.\.\.\}", "choose “Computed”"),
    ("--cases", "“Cases”"),
    (r"^slots\.", ""),
    (r"\bslot(s?)\b", r"variable\1"),
    (r"`([^`]*)`", r"“\1”"),
)


def reword_for_form(text: str | None) -> str | None:
    for pattern, words in _FORM_WORDS:
        text = text and re.sub(pattern, words, text)
    return text
