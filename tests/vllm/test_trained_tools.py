"""Tools on a model that was trained to call them, with its real weights on a real vLLM. It needs 16 GB."""

import json

import pytest

from harness.servers import running_app, write_profile
from tests.vllm.conftest import VARIABLES
from tests.vllm.test_real_vllm import ON_A_CPU

DOOR_CODE = {
    "name": "door_code",
    "description": "Looks up the code of a room's door.",
    "parameters": {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]},
}


@pytest.mark.by_hand
def test_smollm3_calls_a_tool_when_it_needs_one_and_uses_the_result(tmp_path):
    flags = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    flags += ["--default-chat-template-kwargs", '{"enable_thinking": false}']
    engine = {"role": "respond", "kind": "vllm", "model": "HuggingFaceTB/SmolLM3-3B", "context": 1024}
    profile = write_profile(tmp_path, smollm3=engine | {"args": [*ON_A_CPU, *flags]})
    with running_app(profile, tmp_path / "data", env=VARIABLES | {"OMNIBOOTH_STALL_SECONDS": "300"}) as app:

        def reply(*messages):
            tools = [{"type": "function", "function": DOOR_CODE}]
            chat = app.client().chat.completions
            return chat.create(model="default", messages=messages, tools=tools, temperature=0, max_tokens=40)

        question = {"role": "user", "content": "What is the door code of the kitchen?"}
        (call,) = (calling := reply(question).choices[0].message).tool_calls
        assert (call.function.name, json.loads(call.function.arguments)) == ("door_code", {"room": "kitchen"})
        result = {"role": "tool", "tool_call_id": call.id, "content": "4711"}
        assert "4711" in reply(question, calling, result).choices[0].message.content
        plain = reply({"role": "user", "content": "What is the capital of France?"}).choices[0].message
        assert "Paris" in plain.content and not plain.tool_calls
