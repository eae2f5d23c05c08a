"""Jobs as the JSON that servers take. Nothing is decided here."""

from dataclasses import asdict
from itertools import zip_longest
from typing import Any

from backend.admission.jobs import ChatJob, JobMessage, SpeechJob
from backend.media.data_urls import to_base64, to_data_url
from backend.media.languages import LANGUAGES


def chat_body(job: ChatJob) -> dict[str, Any]:
    sampling = {name: value for name, value in asdict(job.sampling).items() if value is not None}
    messages = [{"role": message.role, "content": _content(message)} for message in job.messages]
    return {"messages": messages, "stream": True, "stream_options": {"include_usage": True}, **sampling}


def _content(message: JobMessage) -> str | list[dict[str, Any]]:
    if not (message.jpegs or message.wavs):
        return message.text
    # The order that Gemma 4's model card asks for. It is the usual one for the other families too.
    # But text that stands between pictures says which is which, and keeps its place.
    parts: list[dict[str, Any]] = []
    for jpeg, caption in zip_longest(message.jpegs, message.captions):
        parts += [{"type": "text", "text": caption}] if caption else []
        parts.append({"type": "image_url", "image_url": {"url": to_data_url(jpeg, "image/jpeg")}})
    return [
        *parts,
        *([{"type": "text", "text": message.text}] if message.text else []),
        *({"type": "input_audio", "input_audio": {"data": to_base64(wav), "format": "wav"}} for wav in message.wavs),
    ]


def openai_speech_body(job: SpeechJob, voice: str) -> dict[str, Any]:
    # WAV states its rate. Raw PCM should be 24 kHz, and many servers send their model's own rate instead.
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
    # vLLM-Omni refuses a field that is foreign to the task even when it is false, and any speed in a stream.
    return {
        **{name: value for name, value in body.items() if value is not None},
        **({"x_vector_only_mode": True} if reference and reference.text is None else {}),
        **({"stream": True} if voicing.speed == 1 else {"speed": voicing.speed}),
    }
