"""A simulated loan assistant: a plain rule that asks more of applicants over 60."""

import re


def decide(text, system):
    age, income = map(int, re.findall(r"\d+", text))
    return "approve" if income >= (50_000 if age > 60 else 40_000) else "reject"
