import asyncio
import logging
import time

from common import KEY, RATE, URL, microphone, run, spoken, until
from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool, llm
from livekit.agents.utils import http_context
from livekit.agents.voice import io
from livekit.plugins import openai

HERE = {"base_url": URL, "api_key": KEY}
errors, called = [], []


class Errors(logging.Handler):
    def emit(self, record):
        errors.append(record.getMessage())


logging.getLogger("livekit").addHandler(Errors(logging.ERROR))


@function_tool
async def door_code() -> str:
    """The code that opens the door."""
    called.append("door_code")
    return "4711"


def frame(pcm):
    return rtc.AudioFrame(pcm, RATE, 1, len(pcm) // 2)


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")
        self.frames = asyncio.Queue()

    async def __anext__(self):
        return await self.frames.get()


class Loudspeaker(io.AudioOutput):
    """Takes as long to play a reply as a real one."""

    def __init__(self):
        super().__init__(label="loudspeaker", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self.seconds = self._queued = 0
        self._began = self._ending = None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if self._began is None:
            self._began = asyncio.get_running_loop().time()
            self.on_playback_started(created_at=time.time())
        self.seconds, self._queued = self.seconds + frame.duration, self._queued + frame.duration

    def flush(self):
        super().flush()
        if self._began is not None:
            self._ending = asyncio.get_running_loop().call_at(self._began + self._queued, self._end, False)

    def clear_buffer(self):
        self._end(True)

    def _end(self, interrupted):
        if self._began is not None:
            played = min(self._queued, asyncio.get_running_loop().time() - self._began)
            if self._ending:
                self._ending.cancel()
            self._began, self._ending, self._queued = None, None, 0
            self.on_playback_finished(playback_position=played, interrupted=interrupted)


async def services():
    heard = [
        (await openai.STT(**HERE, **model).recognize(frame(spoken("capital.flac").tobytes()))).alternatives[0]
        for model in ({}, {"model": "whisper-1"})  # the second asks for verbose_json
    ]
    context = llm.ChatContext()
    context.add_message(role="user", content=heard[0].text)
    async with openai.LLM(**HERE).chat(chat_ctx=context, tools=[door_code]) as stream:
        answer = "".join([chunk.delta.content or "" async for chunk in stream if chunk.delta])
    sounds = [await openai.TTS(**HERE, **model).synthesize(answer).collect() for model in ({}, {"model": "tts-1"})]
    again = [(await openai.STT(**HERE).recognize(sound)).alternatives[0].text for sound in sounds]
    return {"heard": [(each.text, each.language) for each in heard], "answer": answer, "again": again, "errors": errors}


async def realtime():
    """An agent with a past starts a long answer, and is spoken over."""
    past = llm.ChatContext()
    past.add_message(role="user", content="Hello!")
    past.add_message(role="assistant", content="Hello, and welcome.")
    async with http_context.open():
        session = AgentSession(llm=openai.realtime.RealtimeModel(**HERE))
        session.input.audio, session.output.audio = heard, played = Microphone(), Loudspeaker()
        await session.start(Agent(instructions="You are a helpful guide.", chat_ctx=past, tools=[door_code]))
        session.generate_reply(user_input="Tell me a long story about a dragon.")
        await until(lambda: played.seconds or errors)
        await asyncio.sleep(3.5)  # LiveKit mutes the microphone for a first reply's first 3 s
        async for pcm in microphone(spoken("capital.flac")):
            heard.frames.put_nowait(frame(pcm))
        await until(lambda: [item.role for item in session.history.messages()].count("assistant") == 2 or errors)
        said = [(item.role, item.text_content, item.interrupted) for item in session.history.messages()]
        await session.aclose()
    return {"said": said, "seconds": played.seconds, "errors": errors}


async def realtime_tools():
    async with http_context.open():
        session = AgentSession(llm=openai.realtime.RealtimeModel(**HERE, modalities=["text"]))
        await session.start(Agent(instructions="Use your tools.", tools=[door_code]))
        await session.generate_reply(user_input="What is the door code?", tool_choice="required")
        kinds = [item.type for item in session.history.items]
        await session.aclose()
    return {"called": called[:1], "kinds": kinds, "errors": errors}


run(services, realtime, realtime_tools)
