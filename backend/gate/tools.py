"""The gate for tools and response formats, and the shape of a conversation that uses them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from backend.errors import BadInput, Incompatible
from backend.gate.capabilities import Capabilities
from backend.gate.requests import ChatRequest, Json, Message, Step, Tools
from backend.gate.text import check_length, defuse, estimate_tokens

_MAX_CHARACTERS, _MAX_DEPTH = 100_000, 32
_NO_RESULT = "(no result yet)"
_TOKENS_TO_EXPLAIN_TOOLS, _TOKENS_PER_CALL = 120, 30
_OTHER_ENGINES = "Answer with llama.cpp, vLLM or a remote server, and a model that has them."


def check_json(value: object, param: str) -> None:
    """Limit the depth and size of a JSON value, because the engine compiles a schema to a grammar."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        groups = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [child for group in groups for child in group]
    if level:
        raise BadInput(f'"{param}" is nested over {_MAX_DEPTH} levels deep. Flatten it.', param=param)
    check_length(_compact(value), _MAX_CHARACTERS, param)


def check_arguments(arguments: str) -> None:
    try:
        parsed = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise BadInput("A call's arguments must be a JSON object, as text. Send them as they came.", param="arguments")
    check_json(parsed, "arguments")


def with_steps(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Folds calls and their results into the question that led to them, so that they are kept or dropped with it."""
    folded: list[Message] = []
    steps: list[Step] = []  # newest first, like `folded`
    results: dict[str, str] = {}
    for message in reversed(messages):
        if message.role == "tool":
            results.setdefault(message.call_id, message.text)
        elif message.calls:
            calls = tuple(replace(call, result=results.pop(call.id, _NO_RESULT)) for call in message.calls)
            steps.append(Step(message.text, calls))
        elif message.role == "assistant" and steps:
            steps[-1] = replace(steps[-1], text=f"{message.text}\n{steps[-1].text}".strip())
        elif message.role == "user" and steps:
            folded.append(replace(message, steps=tuple(reversed(steps))))
            steps = []
        else:
            folded.append(message)
    if results:
        raise BadInput("A tool's result names no earlier call. Send the call too, with the same id.", param="messages")
    return (*([Message("user", "Hello.", steps=tuple(reversed(steps)))] if steps else []), *reversed(folded))


def unmet_need(request: ChatRequest, capabilities: Capabilities | None, name: str) -> Incompatible | None:
    """Return an error if a responder lacks a required tool call or response format. None stands for the showcase."""
    if request.tools.is_required and not (capabilities and capabilities.takes_tools):
        return Incompatible(
            f'{name} cannot call tools, and this request requires a call. Set "tool_choice" to "auto".',
            param="tool_choice",
            advice=_OTHER_ENGINES if capabilities else "",
        )
    if request.response_format and not (capabilities and capabilities.takes_response_format):
        return Incompatible(
            f'{name} cannot be held to a form of JSON. Leave out "response_format", and ask for it in words.',
            param="response_format",
            advice=_OTHER_ENGINES if capabilities else "",
        )
    return None


def admit_tools(tools: Tools, capabilities: Capabilities, notes: list[str]) -> Tools:
    if tools.functions and not capabilities.takes_tools:
        notes.append("This model cannot call tools, so it answers in words.")
        return Tools()
    if not tools.is_required and tool_tokens(tools) > capabilities.context_tokens * 3 // 4:
        notes.append("These tools would fill the model's memory, so it answers in words. Offer fewer.")
        return Tools()
    return replace(tools, functions=tuple(defused(each, capabilities) for each in tools.functions))


def admit_steps(steps: Sequence[Step], capabilities: Capabilities) -> tuple[Step, ...]:
    def text(words: str) -> str:
        return defuse(words, capabilities.placeholders)

    return tuple(
        Step(
            text(step.text),
            tuple(
                replace(
                    call,
                    id=text(call.id),
                    name=text(call.name),
                    # Templates parse the arguments, which would undo an escaped control token.
                    arguments=text(_compact(json.loads(call.arguments or "{}"))),
                    result=text(call.result),
                )
                for call in step.calls
            ),
        )
        for step in steps
    )


def in_words(steps: Sequence[Step]) -> str:
    """Render tool calls and results as text, for a model without tools or where no answer followed the results."""
    return "\n".join(f"({call.name} {call.arguments} gave: {call.result})" for step in steps for call in step.calls)


def defused(value: Json, capabilities: Capabilities) -> Json:
    # json.dumps puts spaces between values, so a control token cannot span two strings.
    result: Json = json.loads(defuse(json.dumps(value, ensure_ascii=False), capabilities.placeholders))
    return result


def tool_tokens(tools: Tools) -> int:
    return _TOKENS_TO_EXPLAIN_TOOLS + estimate_tokens(_compact(tools.functions)) if tools.functions else 0


def step_tokens(steps: Sequence[Step]) -> int:
    return sum(estimate_tokens(step.text + in_words([step])) + _TOKENS_PER_CALL * len(step.calls) for step in steps)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
