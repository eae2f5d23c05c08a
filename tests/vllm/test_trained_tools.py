"""Tools on a model that was trained to call them, with its real weights on a real vLLM. It needs 16 GB."""

import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from harness.servers import running_app, write_profile
from tests.vllm.conftest import VARIABLES
from tests.vllm.test_real_vllm import ON_A_CPU

MODEL = "HuggingFaceTB/SmolLM3-3B"
DOOR_CODE = {
    "name": "door_code",
    "description": "Looks up the code of a room's door.",
    "parameters": {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]},
}


def template_with_calls(folder):
    """The model's own template leaves its earlier calls out of the prompt, so that it calls again for ever."""
    own, reply = Path(hf_hub_download(MODEL, "chat_template.jinja")).read_text(), "{% generation %}"
    calls = (
        "{%- for call in message.tool_calls or [] -%}"
        "{{ '<tool_call>\\n' ~ call.function | tojson ~ '\\n</tool_call>' }}{%- endfor -%}"
    )
    assert own.count(reply) == 1
    (file := folder / "template.jinja").write_text(own.replace(reply, calls + reply))
    return str(file)


@pytest.mark.large
def test_smollm3_calls_a_tool_when_it_needs_one_and_uses_the_result(tmp_path):
    flags = [
        "--enable-auto-tool-choice",
        "--tool-call-parser",
        "hermes",
        "--chat-template",
        template_with_calls(tmp_path),
    ]
    flags += ["--default-chat-template-kwargs", '{"enable_thinking": false}']
    engine = {"role": "respond", "kind": "vllm", "model": MODEL, "context": 1024}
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
        assert plain.content and not plain.tool_calls  # with a tool in its prompt, this model declines to say Paris
