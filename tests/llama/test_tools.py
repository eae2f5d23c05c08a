"""Tools and response formats on a real llama-server, through real clients.

The model was not trained on tools. Its template shows it two calls, and the server's grammar makes its own well formed.
"""

from pathlib import Path

import pytest

from harness.asking import ask
from harness.servers import running_app, write_profile
from tests.clients.running import run_client
from tests.llama.conftest import MODELS, VARIABLES, on_llama_cpp

pytestmark = pytest.mark.llama


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder, template = tmp_path_factory.mktemp("tools"), Path(__file__).with_name("tools.jinja")
    flags = ["--temp", "0", "--chat-template-file", str(template)]
    engines = {
        "plain": on_llama_cpp(MODELS / "smollm2", context=1024, args=flags[:2]),
        "able": on_llama_cpp(MODELS / "smollm2", context=1024, args=flags),
    }
    with running_app(write_profile(folder, **engines), folder / "data", env=VARIABLES) as app:
        yield app


def test_only_a_template_with_a_place_for_tools_is_given_them(app):
    tools = [{"type": "function", "function": {"name": "wave"}}]
    plain = ask(app.client(), "Hi", model="plain", tools=tools, max_tokens=1)
    assert "cannot call tools" in plain.omnibooth["notes"][0]
    reply = ask(app.client(), "Hi", tools=tools, max_tokens=1)
    assert (reply.model, reply.omnibooth["notes"]) == ("able", [])


def test_langchain_streams_a_call_sends_its_result_and_gets_structured_output(app):
    (turn,) = run_client("langchain", app, "tools")
    assert turn["called"] == ["door_code"] and "4711" in turn["answer"]
    assert list(turn["structured"]) == ["is_true"]


def test_realtime_agents_run_their_tools(app):
    agents, required = run_client("agents", app, "realtime_tools", "realtime_required_tools")
    (livekit,) = run_client("livekit", app, "realtime_tools")
    assert required == {"called": ["door_code"] * 2, "errors": []}
    assert (agents["called"], agents["errors"]) == (["door_code"], []) and "4711" in agents["said"][-1][1]
    assert (livekit["called"], livekit["errors"]) == (["door_code"], [])
    assert livekit["kinds"][-3:] == ["function_call", "function_call_output", "message"]
