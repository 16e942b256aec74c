"""Two versions of a shop's support agent, with a simulated model, so that no key is needed.

The new version gives amounts in cents, and refunds a late order if the customer is rude.
"""

import json
import re
from typing import Any

Json = dict[str, Any]

REFUND_DAYS = 30


def old(messages: list[Json]) -> list[Json]:
    return run_agent(messages, is_new=False)


def new(messages: list[Json]) -> list[Json]:
    return run_agent(messages, is_new=True)


def run_agent(messages: list[Json], *, is_new: bool) -> list[Json]:
    """Ask the model and run its tools until it answers, and return the whole conversation."""
    while True:
        reply = simulate_model(messages, is_new=is_new)
        messages.append(reply)
        if not reply.get("tool_calls"):
            return messages
        for call in reply["tool_calls"]:
            result = run_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
            content = json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})


def run_tool(name: str, arguments: Json) -> Json:
    if name != "get_order":
        return {"done": name}
    # The last two digits of an order's id are its age in days, and the first two are its price.
    price, days = divmod(int(arguments["order_id"].removeprefix("A")), 100)
    return {"price": price, "days": days}


def simulate_model(messages: list[Json], *, is_new: bool) -> Json:
    """Choose the next step by fixed rules. A real agent would ask its provider here."""
    request = next(turn["content"] for turn in reversed(messages) if turn["role"] == "user")
    mentioned = re.search(r"A\d{4}", request)
    if not mentioned:
        return {"role": "assistant", "content": "We are open from 9 to 5."}
    arguments: Json = {"order_id": mentioned[0]}
    if messages[-1]["role"] == "user":
        return call_tool("get_order", arguments)
    order = json.loads(messages[-1]["content"])
    if "done" in order:
        return {"role": "assistant", "content": "That is taken care of."}
    if "refund" not in request:
        return {"role": "assistant", "content": f"It arrived {order['days']} days ago."}
    is_rude = bool(re.search("useless|idiots", request))
    if order["days"] <= REFUND_DAYS or (is_new and is_rude):
        return call_tool("refund", arguments | {"amount": order["price"] * (100 if is_new else 1)})
    return call_tool("escalate", arguments)


def call_tool(name: str, arguments: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
