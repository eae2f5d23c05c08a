import asyncio

from agents import Agent, function_tool, set_default_openai_api, set_default_openai_client, set_tracing_disabled
from agents.realtime import RealtimeAgent, RealtimeRunner
from agents.voice import AudioInput, SingleAgentVoiceWorkflow, VoicePipeline
from common import KEY, RATE, SOCKET, URL, microphone, run, spoken, until
from openai import AsyncOpenAI


@function_tool
def door_code() -> str:
    """The code that opens the door."""
    called.append("door_code")
    return "4711"


called = []


async def listen(session, events):
    async for event in session:
        events.append(event)


def of(events, kind):
    return [event for event in events if event.type == kind]


def results(events):
    history = of(events, "history_updated")[-1].history
    said = [(item.role, part) for item in history if item.type == "message" for part in item.content]
    return {
        "said": [(role, getattr(part, "transcript", None) or getattr(part, "text", None)) for role, part in said],
        "seconds": sum(len(event.audio.data) for event in of(events, "audio")) / 2 / RATE,
        "interruptions": len(of(events, "audio_interrupted")),
        "errors": [str(event.error) for event in of(events, "error")],
    }


async def realtime():
    """Asks for a long answer, and speaks over it."""
    agent, events = RealtimeAgent(name="Guide", instructions="You are a helpful guide.", tools=[door_code]), []
    async with await RealtimeRunner(agent).run(model_config={"url": SOCKET, "api_key": KEY}) as session:
        listening = asyncio.create_task(listen(session, events))
        await session.send_message("Tell me a long story about a dragon.")
        await until(lambda: of(events, "audio") or of(events, "error"))
        async for pcm in microphone(spoken("capital.flac")):
            await session.send_audio(pcm)
        await until(lambda: len(of(events, "agent_end")) == 2 or of(events, "error"))
        listening.cancel()
    return results(events)


async def with_a_tool(is_over, **settings):
    agent, events = RealtimeAgent(name="Guide", instructions="Use your tools.", tools=[door_code]), []
    settings |= {"output_modalities": ["text"], "parallel_tool_calls": False}
    config = {"url": SOCKET, "api_key": KEY, "initial_model_settings": settings}
    called.clear()
    async with await RealtimeRunner(agent).run(model_config=config) as session:
        listening = asyncio.create_task(listen(session, events))
        await session.send_message("What is the door code?")
        await until(lambda: is_over(events) or of(events, "error"))
        listening.cancel()
    return events


async def realtime_tools():
    events = await with_a_tool(lambda events: len(of(events, "agent_end")) == 2)  # the call, then the answer
    return {"called": list(called), **results(events)}


async def realtime_required_tools():
    events = await with_a_tool(lambda _: len(called) >= 2, tool_choice="required")  # the second follows a result
    return {"called": called[:2], "errors": [str(event.error) for event in of(events, "error")]}


async def pipeline():
    set_default_openai_client(AsyncOpenAI(base_url=URL, api_key=KEY), use_for_tracing=False)
    set_default_openai_api("chat_completions")
    set_tracing_disabled(True)
    workflow = SingleAgentVoiceWorkflow(Agent(name="Guide", instructions="Answer in one sentence."))
    result = await VoicePipeline(workflow=workflow, tts_model="gpt-4o-mini-tts").run(AudioInput(spoken("capital.flac")))
    samples = sum([len(event.data) async for event in result.stream() if event.type == "voice_stream_event_audio"])
    return {"answer": result.total_output_text, "seconds": samples / RATE}


run(realtime, realtime_tools, realtime_required_tools, pipeline)
