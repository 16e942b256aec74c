"""Small result tables with a known outcome."""

import csv


def paired(both=0, only_a=0, only_b=0, neither=0, start=0, **extra):
    cells = [(1, 1)] * both + [(1, 0)] * only_a + [(0, 1)] * only_b + [(0, 0)] * neither
    return [
        {
            "id": f"q{number}",
            "input": f"What follows {number - 1}?",
            "expected": str(number),
            "output_a": f"It is {number + 1 - a}.",
            "output_b": f"It is {number + 1 - b}.",
            **extra,
        }
        for number, (a, b) in enumerate(cells, start)
    ]


def failing(rows, side="b"):
    return [{**row, f"output_{side}": "", f"error_{side}": "timed out"} for row in rows]


def one_side(rows, side):
    return [
        {"id": row["id"], "expected": row["expected"], "output": row[f"output_{side}"]}
        for row in rows
    ]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
    return str(path)
