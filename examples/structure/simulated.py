"""Two simulated classifiers and two simulated extractors: plain rules that stand in for models."""

import json
import re


def classify_old(text):
    """Knows the legal threats, but takes some lost parcels for billing."""
    if "lawyer" in text or "sue" in text:
        return "legal"
    return "billing" if re.search(r"lost.*[0-3]$", text) else classify_new(text)


def classify_new(text):
    """Knows the parcels, but never says legal."""
    if "user" in text:
        return "account"
    return "shipping" if "parcel" in text or "courier" in text else "billing"


def extract_old(text):
    """Reads the date well, but drops the thousands from an amount."""
    invoice = read_invoice(text, month_first=False)
    invoice["total"]["amount"] %= 1000
    return json.dumps(invoice)


def extract_new(text):
    """Reads the amount well, but takes the day for the month wherever it could be one."""
    return f"Here it is:\n```json\n{json.dumps(read_invoice(text, month_first=True))}\n```"


def read_invoice(text, month_first):
    pattern = r"from (\w+), dated (\d+)/(\d+)/(\d+), total ([\d,]+) (\w+)"
    vendor, day, month, year, amount, currency = re.search(pattern, text).groups()
    if month_first and int(day) <= 12:
        day, month = month, day
    total = {"amount": int(amount.replace(",", "")), "currency": currency}
    return {"vendor": vendor, "date": f"{year}-{month}-{day}", "total": total}
