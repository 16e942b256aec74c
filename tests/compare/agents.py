"""Simulated agents' tool calls, as rows of a paired file."""

import json

CITIES = ["Paris", "New York", "São Paulo", "Lagos", "Osaka", "Cape Town"]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def reply(*calls, text=None):
    """An OpenAI assistant message. Arguments that are a string are sent as they are."""
    tool_calls = [
        {"id": f"call_{number}", "type": "function", "function": _write_function(**own)}
        for number, own in enumerate(calls)
    ]
    return {"role": "assistant", "content": text, **({"tool_calls": tool_calls} if calls else {})}


def _write_function(name, arguments):
    return {
        "name": name,
        "arguments": arguments if type(arguments) is str else json.dumps(arguments),
    }


def paired(cases):
    """Rows from each case's expected value, A's output and B's. None is no expected value."""
    return [
        {"id": f"q{number}", "input": f"task {number}", "output_a": a, "output_b": b}
        | ({} if expected is None else {"expected": expected})
        for number, (expected, a, b) in enumerate(cases)
    ]


def simulate_agents(rng, items, tools, *, slip=0.1, broken=0.0, steps=None):
    """Cases in which both agents slip alike, but B also gets `tool_0.amount` wrong so often."""

    def draw_call():
        amount, city = rng.randrange(100_000) / 100, rng.choice(CITIES)
        return call(
            f"tool_{rng.randrange(tools)}",
            order=f"A-{rng.getrandbits(30)}",
            amount=amount,
            city=city,
        )

    def attempt(wanted, broken):
        made = [call(own["name"], **own["arguments"]) for own in rng.sample(wanted, len(wanted))]
        for own in made:
            if rng.random() < 0.2:
                own["arguments"]["city"] = own["arguments"]["city"].lower()
            if own["name"] == "tool_0" and rng.random() < broken:
                own["arguments"]["amount"] += 1
        if rng.random() < slip:
            mistake = rng.choice(["order", "amount", "city", "missing", "extra"])
            if mistake == "missing":
                made.pop()
            elif mistake == "extra":
                made.append(draw_call())
            else:
                made[0]["arguments"][mistake] = "unknown"
        return reply(*made, text=None if made else "I cannot tell which order you mean.")

    for _ in range(items):
        wanted = [draw_call() for _ in range(steps or rng.choice([1, 1, 2, 3]))]
        units = {"$any": ["EUR", "euro"], "$optional": True}
        expected = [call(own["name"], **own["arguments"], currency=units) for own in wanted]
        yield expected, attempt(wanted, 0), attempt(wanted, broken)
