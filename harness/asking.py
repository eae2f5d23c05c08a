"""Requests as a client of the API writes them."""

import re
from base64 import b64decode
from types import SimpleNamespace

import httpx
import numpy as np

from backend.media.data_urls import to_base64, to_data_url
from backend.media.output import wav_header
from harness.samples import example, speech, wav_bytes


def clip(data):
    data = example(data).read_bytes() if isinstance(data, str) else data
    return {"type": "input_audio", "input_audio": {"data": to_base64(data), "format": "wav"}}


def talk_of(seconds):
    """A clip of speech of this length."""
    return clip(wav_bytes(np.resize(speech()[3000:-3000], round(seconds * 16_000))))


def image(data):
    data = example(data).read_bytes() if isinstance(data, str) else data
    return {"type": "image_url", "image_url": {"url": to_data_url(data, "image/png")}}


def user(*parts):
    return {"role": "user", "content": [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]}


def ask(client, *parts, history=(), model="default", **options):
    options = {"temperature": 0, "max_tokens": 24, **options}
    return client.chat.completions.create(model=model, messages=[*history, user(*parts)], **options)


def answer(client, *parts, **options):
    return ask(client, *parts, **options).choices[0].message.content


def ask_aloud(client, *parts, voice="default", into=None, **options):
    """A streamed, spoken turn. `into` keeps what had arrived when a turn fails."""
    turn = into if into is not None else SimpleNamespace()
    turn.text, turn.transcript, turn.pcm, turn.notes, turn.order = "", "", b"", [], []
    audio = {"voice": voice, "format": "pcm16"}
    for chunk in ask(client, *parts, stream=True, modalities=["text", "audio"], audio=audio, **options):
        data = chunk.model_dump()
        delta, extras = data["choices"][0]["delta"], data.get("omnibooth", {})
        turn.notes += extras.get("notes", [])
        turn.heard = extras.get("heard", getattr(turn, "heard", None))
        if delta.get("content"):
            turn.text += delta["content"]
            turn.order.append("text")
        if delta.get("audio"):
            turn.transcript += delta["audio"]["transcript"]
            turn.pcm += b64decode(delta["audio"]["data"])
            turn.order.append("sound")
    return turn


def say(client, text, voice="default", response_format="wav", **extra):
    speech = client.audio.speech
    return speech.create(
        model="default", voice=voice, input=text, response_format=response_format, extra_body=extra
    ).content


def transcribe(client, data, **options):
    return client.audio.transcriptions.create(model="default", file=("clip.bin", data), **options).text


def as_wav(pcm):
    return wav_header(len(pcm)) + pcm


def words(text):
    return re.findall(r"[\w']+", text.lower())


def enrol(app, visitor, audio, **fields):
    form = {"name": "Mine", "consent": "yes", **fields}
    route, headers = f"{app.url}/v1/audio/voices", {"X-Visitor": visitor}
    return httpx.post(route, data=form, files={"audio_sample": audio}, headers=headers, timeout=120)
