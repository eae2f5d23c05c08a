"""Serialises jobs as the JSON bodies that servers take."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

from backend.gate.jobs import ChatJob, JobMessage, SpeechJob
from backend.media.data_urls import to_base64, to_data_url
from backend.text.languages import LANGUAGES

_MAX_STOPS = 4  # the limit of OpenAI and vLLM; the app applies all the stop strings itself too


def chat_body(job: ChatJob) -> dict[str, Any]:
    options = asdict(job.sampling) | {
        "stop": job.sampling.stop[:_MAX_STOPS] or None,
        "response_format": job.response_format,
    }
    if job.tools.functions:
        options |= {
            "tools": [{"type": "function", "function": function} for function in job.tools.functions],
            "tool_choice": "required" if job.tools.is_required else "auto",
            "parallel_tool_calls": job.tools.in_parallel,
        }
    return {
        "messages": [each for message in job.messages for each in _messages(message, job.glanced_at)],
        "stream": True,
        "stream_options": {"include_usage": True},
        **{name: value for name, value in options.items() if value is not None},
    }


def call_json(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _messages(message: JobMessage, glanced_at: frozenset[bytes]) -> Iterator[dict[str, Any]]:
    yield {"role": message.role, "content": _content(message, glanced_at)}
    for step in message.steps:
        calls = [call_json(call.id, call.name, call.arguments) for call in step.calls]
        yield {"role": "assistant", "content": step.text, "tool_calls": calls}
        yield from ({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in step.calls)


def _content(message: JobMessage, glanced_at: frozenset[bytes]) -> str | list[dict[str, Any]]:
    if not (message.jpegs or message.wavs):
        return message.text
    # Pictures, text, then audio: the order that Gemma 4's model card asks for, and the usual one for other families.
    # Text between pictures keeps its place, because it says which picture is which.
    parts: list[dict[str, Any]] = []
    for jpeg, caption in zip_longest(message.jpegs, message.captions):
        parts += [{"type": "text", "text": caption}] if caption else []
        detail = {"detail": "low"} if jpeg in glanced_at else {}
        parts.append({"type": "image_url", "image_url": {"url": to_data_url(jpeg, "image/jpeg"), **detail}})
    return [
        *parts,
        *([{"type": "text", "text": message.text}] if message.text else []),
        *({"type": "input_audio", "input_audio": {"data": to_base64(wav), "format": "wav"}} for wav in message.wavs),
    ]


def openai_speech_body(job: SpeechJob, voice: str) -> dict[str, Any]:
    # Ask for WAV, which states its rate. Raw PCM should be 24 kHz, but many servers send their model's own rate.
    speed = {} if job.voicing.speed == 1 else {"speed": job.voicing.speed}
    return {"input": job.text, "voice": voice, "response_format": "wav", **speed}


def omni_speech_body(job: SpeechJob) -> dict[str, Any]:
    voicing, reference = job.voicing, job.voicing.reference
    body = {
        "input": job.text,
        "task_type": voicing.task.value,
        "voice": voicing.label,
        "instructions": voicing.instructions,
        "language": LANGUAGES.get(job.language or ""),
        "response_format": "pcm",
    }
    if reference:
        body |= {"ref_audio": to_data_url(reference.wav, "audio/wav"), "ref_text": reference.text}
    # vLLM-Omni rejects a field of another task even when it is false, and rejects "speed" when streaming.
    return {
        **{name: value for name, value in body.items() if value is not None},
        **({"x_vector_only_mode": True} if reference and reference.text is None else {}),
        **({"stream": True} if voicing.speed == 1 else {"speed": voicing.speed}),
    }
