"""Writes what pydantic-ai and OpenTelemetry's GenAI library make of a simulated agent.

It runs as a script, so that these libraries' settings stay out of the tests' process.
"""

import base64
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util.genai import types as otel
from opentelemetry.util.genai.handler import TelemetryHandler
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

QUESTIONS = [f"Where is order {number}?" for number in range(3)]
folder = Path(sys.argv[1])
exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))


def save_spans(name, *, as_lines=False):
    """Save one request, or a span to a line with ids in hex, as the Collector does."""
    spans = exporter.get_finished_spans()
    text = MessageToJson(encode_spans(spans))
    if as_lines:
        lines = (MessageToJson(encode_spans([span]), indent=None) for span in spans)
        text = re.sub(
            r'(?<=Id": ")[^"]+', lambda id: base64.b64decode(id[0]).hex(), "\n".join(lines)
        )
    (folder / name).write_text(text)
    exporter.clear()


def get_order(number: int) -> dict:
    """Look an order up."""
    if number < 0:
        raise ModelRetry("No such order.")
    return {"status": "sent"}


def simulate(messages, info):
    number = int(messages[0].parts[-1].content[-2])
    if len(messages) == 1:
        first = [ThinkingPart("Hmm."), TextPart("Looking.")]
        return ModelResponse([*first, ToolCallPart("get_order", {"number": -1})])
    if len(messages) == 3:
        return ModelResponse([ToolCallPart("get_order", json.dumps({"number": number}))])
    return ModelResponse([TextPart("It was sent.")])


agent = Agent(
    FunctionModel(simulate),
    instructions="Help.",
    tools=[get_order],
    capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider))],
)
with (folder / "pydantic-ai.jsonl").open("wb") as file:
    for question in QUESTIONS:
        file.write(b'{"messages": %s}\n' % agent.run_sync(question).all_messages_json())
save_spans("pydantic-ai-spans.json")


def ask(messages, parts):
    with handler.inference("openai", request_model="simulated") as call:
        call.system_instruction = [otel.TextPart("Help.")]
        call.tool_definitions = [otel.FunctionToolDefinition("get_order", None, {"type": "object"})]
        call.input_messages = list(messages)
        call.output_messages = [otel.OutputMessage("assistant", parts, "stop")]
        call.input_tokens, call.output_tokens = 10, 2
    messages.append(otel.InputMessage("assistant", parts))


handler = TelemetryHandler(tracer_provider=provider)
for number, question in reversed(list(enumerate(QUESTIONS))):
    chat = [otel.InputMessage("user", [otel.TextPart(question)])]
    with handler.workflow("answer"):
        for asked, said in ((-1, [otel.TextPart("Looking.")]), (number, [])):
            arguments, call_id = {"number": asked}, f"call{asked}"
            ask(chat, [*said, otel.ToolCallRequestPart(arguments, "get_order", call_id)])
            result = "No such order."
            with suppress(ModelRetry), handler.tool("get_order", tool_call_id=call_id):
                result = get_order(asked)
            chat.append(otel.InputMessage("tool", [otel.ToolCallResponsePart(result, call_id)]))
        ask(chat, [otel.TextPart("It was sent.")])
save_spans("genai-spans.jsonl", as_lines=True)


def give_status(messages, info):
    return ModelResponse([ToolCallPart(info.output_tools[0].name, {"response": ["sent"]})])


tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
Agent(FunctionModel(give_status), output_type=list[str], capabilities=[tracing]).run_sync("Where?")
save_spans("output-type.txt")
