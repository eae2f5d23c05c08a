import json
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.engines.wire import chat_body
from backend.errors import BadInput, Incompatible
from backend.gate.chat import admit_chat, as_a_turn, route_chat
from backend.gate.families import FAMILIES
from backend.gate.requests import ChatRequest, Message, ToolCall, Tools

PLAIN = FAMILIES["ultravox"].capabilities
ABLE = replace(PLAIN, takes_tools=True, takes_response_format=True)
TOOLS = Tools(({"name": "look", "description": "Looks.", "parameters": {"type": "object"}},))


def sent(messages, capabilities=ABLE, **options):
    job = admit_chat(as_a_turn(ChatRequest(tuple(messages), **options)), "engine", capabilities)
    return chat_body(job), job.notes


def round_of_calls(number, text="", arguments="{}", result="seen"):
    call = ToolCall(f"call{number}", "look", arguments)
    return [Message("assistant", text, calls=(call,)), Message("tool", result, call_id=call.id)]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(["user", "assistant", "system", "round", "call"]), min_size=1), st.integers(900, 3000))
def test_any_conversation_reaches_the_engine_with_each_result_after_its_call(kinds, context):
    messages = []
    for number, kind in enumerate([*kinds[:12], "user"]):
        both = round_of_calls(number, result="word " * 10)
        messages += both if kind == "round" else both[:1] if kind == "call" else [Message(kind, "word " * 20)]
    wire = sent(messages, replace(ABLE, context_tokens=context), tools=TOOLS)[0]["messages"]
    said = [message for message in wire if message["role"] != "system"]
    assert said[0]["role"] == said[-1]["role"] == "user"
    for before, after in pairwise(said):
        if "tool_calls" in before:
            assert after["tool_call_id"] == before["tool_calls"][0]["id"]
        else:
            assert after["role"] == ("user" if before["role"] == "assistant" else "assistant")


def test_control_tokens_in_tools_calls_results_and_schemas_stay_text():
    token = "<|audio|>"
    escaped = '{"a": "\\u003c|audio|>"}'
    body, _ = sent(
        [Message("user", "Look."), *round_of_calls(0, token, escaped, token)],
        tools=Tools(
            ({"name": "look", "description": token, "parameters": {"properties": {token: {"enum": [token]}}}},)
        ),
        response_format={"type": "json_schema", "json_schema": {"schema": {"description": token}}},
    )
    assert token not in json.dumps(body)
    assert json.loads(body["messages"][1]["tool_calls"][0]["function"]["arguments"]) == {"a": "‹|audio|›"}


def test_a_model_without_tools_is_told_their_results_in_words():
    body, notes = sent([Message("user", "Look."), *round_of_calls(0, result="a cat")], PLAIN, tools=TOOLS)
    assert body["messages"] == [{"role": "user", "content": "Look.\n(look {} gave: a cat)"}]
    assert "tools" not in body and "cannot call tools" in notes[0]


def test_tools_that_fill_the_context_are_left_out_with_a_note_unless_one_is_required():
    many = Tools(TOOLS.functions * 500)
    body, notes = sent([Message("user", "Look.")], tools=many)
    assert "tools" not in body and "Offer fewer" in notes[0]
    with pytest.raises(BadInput, match="fewer pictures or tools"):
        sent([Message("user", "Look.")], tools=replace(many, is_required=True))


def test_a_turn_goes_to_the_responder_that_has_what_it_asks_for():
    request = ChatRequest((Message("user", "Look."),))
    needs = [{"tools": replace(TOOLS, is_required=True)}, {"response_format": {"type": "json_object"}}]
    assert route_chat({"plain": PLAIN, "able": ABLE}, request) == "plain"
    for options in ({"tools": TOOLS}, *needs):
        assert route_chat({"plain": PLAIN, "able": ABLE}, replace(request, **options)) == "able"
    for options in needs:
        with pytest.raises(Incompatible, match="plain cannot"):
            route_chat({"plain": PLAIN}, replace(request, **options))


def test_a_result_of_no_call_is_refused():
    with pytest.raises(BadInput, match="no earlier call"):
        sent([Message("user", "Look."), round_of_calls(0)[1]])


def test_an_instruction_alone_opens_a_conversation_or_takes_it_on():
    greet, past = Message("system", "Greet."), [Message("user", "Hi."), Message("assistant", "Yes?")]
    for messages, last in (([greet], "Hello."), ([*past, greet], "Go on."), ([past[0], greet], "Hi.")):
        wire = sent(messages)[0]["messages"]
        assert (wire[0]["content"], wire[-1]) == ("Greet.", {"role": "user", "content": last})
