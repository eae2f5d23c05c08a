"""Other people's clients at their default settings, each through whole turns on the cpu profile."""

import pytest

from harness.asking import words
from tests.clients.running import run_client

pytestmark = [pytest.mark.clients, pytest.mark.usefixtures("client")]


def test_langchain(cpu_app):
    (chat,) = run_client("langchain", cpu_app, "chat")
    assert "Paris" in chat["whole"] and "Paris" in chat["with_tools"]
    assert chat["stopped"] == chat["whole"].partition("Paris")[0]


def test_pipecat(cpu_app):
    services, realtime = run_client("pipecat", cpu_app, "services", "realtime")
    for turn in (services, realtime):
        assert turn["errors"] == []
        assert "france" in words(turn["heard"]) and "paris" in words(turn["answer"]) and turn["seconds"] > 1
    assert realtime["status"] == "incomplete"
    assert len(realtime["kept"]) < realtime["answer"].index("Paris")


def test_livekit(cpu_app):
    services, realtime = run_client("livekit", cpu_app, "services", "realtime")
    assert services["errors"] == realtime["errors"] == []
    assert [("france" in words(text), language) for text, language in services["heard"]] == [(True, "en")] * 2
    assert all("capital" in words(text) for text in (services["answer"], *services["again"]))
    *_, story, question, answer = realtime["said"]
    assert (story[0], story[2]) == ("assistant", True)  # interrupted
    assert "france" in words(question[1]) and "paris" in words(answer[1])


def test_the_agents_sdk(cpu_app):
    realtime, pipeline = run_client("agents", cpu_app, "realtime", "pipeline")
    assert (realtime["errors"], realtime["interruptions"]) == ([], 1)
    assert [role for role, _ in realtime["said"]] == ["user", "assistant"] * 2
    assert "france" in words(realtime["said"][2][1]) and "paris" in words(realtime["said"][3][1])
    assert "paris" in words(pipeline["answer"]) and min(pipeline["seconds"], realtime["seconds"]) > 1
