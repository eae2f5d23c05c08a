import asyncio
from contextlib import asynccontextmanager

from common import KEY, RATE, SOCKET, URL, microphone, run, spoken, until
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames import frames
from pipecat.observers.base_observer import BaseObserver
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.runner import PipelineRunner
from pipecat.pipeline.task import PipelineParams, PipelineTask
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.services.openai.stt import OpenAISTTService
from pipecat.services.openai.tts import OpenAITTSService


class Seen(BaseObserver):
    def __init__(self):
        super().__init__()
        self.frames = {}

    async def on_push_frame(self, data):
        self.frames[data.frame.id] = data.frame

    def of(self, kind):
        return [frame for frame in self.frames.values() if isinstance(frame, kind)]

    def text(self, kind):
        return "".join(frame.text for frame in self.of(kind))

    def results(self):
        return {
            "heard": self.text(frames.TranscriptionFrame),
            "answer": self.text(frames.TTSTextFrame),
            "seconds": sum(len(frame.audio) for frame in self.of(frames.TTSAudioRawFrame)) / 2 / RATE,
            "errors": [frame.error for frame in self.of(frames.ErrorFrame)],
        }


@asynccontextmanager
async def running(*processors, **params):
    task = PipelineTask(Pipeline(list(processors)), params=PipelineParams(**params), observers=[seen := Seen()])
    runner = asyncio.create_task(PipelineRunner(handle_sigint=False).run(task))
    yield task, seen
    await task.cancel()
    await runner


async def services():
    context = LLMContext([{"role": "system", "content": "Answer in one sentence."}])
    user, assistant = LLMContextAggregatorPair(
        context, user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    stt, llm, tts = (kind(api_key=KEY, base_url=URL) for kind in (OpenAISTTService, OpenAILLMService, OpenAITTSService))
    async with running(stt, user, llm, tts, assistant) as (task, seen):
        async for pcm in microphone(spoken("capital.flac", then_silence=4, rate=16_000)):
            await task.queue_frame(frames.InputAudioRawFrame(pcm, 16_000, 1))
        await until(lambda: seen.of(frames.TTSStoppedFrame) or seen.of(frames.ErrorFrame))
    return seen.results()


async def realtime():
    """Asks for a long answer, and speaks over it."""
    user, assistant = LLMContextAggregatorPair(
        LLMContext([{"role": "user", "content": "Tell me a long dragon story."}])
    )
    llm = OpenAIRealtimeLLMService(api_key=KEY, base_url=SOCKET)
    async with running(user, llm, assistant, audio_in_sample_rate=RATE) as (task, seen):
        await task.queue_frame(frames.LLMRunFrame())
        await until(lambda: seen.of(frames.TTSAudioRawFrame) or seen.of(frames.ErrorFrame))
        story = llm._current_assistant_response.id
        async for pcm in microphone(spoken("capital.flac")):
            await task.queue_frame(frames.InputAudioRawFrame(pcm, RATE, 1))
        await until(lambda: "Paris" in seen.text(frames.TTSTextFrame) or seen.of(frames.ErrorFrame))
        kept = await llm.retrieve_conversation_item(story)
    return seen.results() | {"kept": kept.content[0].transcript, "status": kept.status}


run(services, realtime)
