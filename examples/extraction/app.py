"""Two simulated extractors of invoices: plain rules that stand in for models."""

import json
import re


def old(text):
    """Read the date well, but drop the thousands from an amount."""
    invoice = read_invoice(text, month_first=False)
    invoice["total"]["amount"] %= 1000
    return json.dumps(invoice)


def new(text):
    """Read the amount well, but take the day for the month wherever it could be one."""
    return json.dumps(read_invoice(text, month_first=True))


def read_invoice(text, month_first):
    pattern = r"from (\w+), dated (\d+)/(\d+)/(\d+), total ([\d,]+) (\w+)"
    vendor, day, month, year, amount, currency = re.search(pattern, text).groups()
    if month_first and int(day) <= 12:
        day, month = month, day
    total = {"amount": int(amount.replace(",", "")), "currency": currency}
    return {"vendor": vendor, "date": f"{year}-{month}-{day}", "total": total}
