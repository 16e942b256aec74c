"""Two simulated classifiers of support tickets: plain rules that stand in for models."""

import re


def old(text):
    """Know the legal threats, but take some lost parcels for billing."""
    if "lawyer" in text or "sue" in text:
        return "legal"
    return "billing" if re.search(r"lost.*[0-3]$", text) else new(text)


def new(text):
    """Know the parcels, but never say legal."""
    if "user" in text:
        return "account"
    return "shipping" if "parcel" in text or "courier" in text else "billing"
