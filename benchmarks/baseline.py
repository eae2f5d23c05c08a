"""The usual demo, on the cpu profile's models: python -m benchmarks.baseline PORT.

Stock transformers in float32, one visitor at a time, and speech after the whole reply. It gets the app's picture
size and voice, and streams its text, so that only the serving differs.
"""

import io
import sys
import threading
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from PIL import Image
from piper import PiperVoice

from backend.config.profile import load_profile
from backend.hub.files import fetch, fetch_checkpoint
from backend.media.audio import SPEAK_RATE, decode_audio, resample
from backend.media.output import to_pcm
from backend.wire.http import sse


class Baseline:
    def __init__(self) -> None:
        specs = load_profile("cpu").engines
        folders = {
            name: str(fetch_checkpoint(specs[name].model, lambda *_: None, specs[name].revision))
            for name in ("whisper", "smollm", "smolvlm")
        }
        self.whisper = transformers.pipeline("automatic-speech-recognition", folders["whisper"], dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folders["smollm"])
        self.chat = transformers.AutoModelForCausalLM.from_pretrained(folders["smollm"], dtype=torch.float32)
        self.processor = transformers.AutoProcessor.from_pretrained(folders["smolvlm"], size={"longest_edge": 1024})
        self.vision = transformers.AutoModelForImageTextToText.from_pretrained(folders["smolvlm"], dtype=torch.float32)
        voices = fetch(
            specs["piper"].model, ["*en_US-ljspeech-medium.onnx*"], lambda *_: None, (), specs["piper"].revision
        )
        self.voice = PiperVoice.load(next(voices.rglob("en_US-ljspeech-medium.onnx")))
        self.busy = threading.Lock()

    def turn(self, body: dict[str, Any]) -> Iterator[str]:
        with self.busy:
            text = ""
            for words in filter(None, self._write(body["messages"], body["max_tokens"])):
                text += words
                yield sse({"choices": [{"delta": {"content": words}}]})
            if "audio" in body:
                sound = np.concatenate([chunk.audio_float_array for chunk in self.voice.synthesize(text)])
                pcm = to_pcm(resample(sound, self.voice.config.sample_rate, SPEAK_RATE))
                yield sse({"choices": [{"delta": {"audio": {"data": b64encode(pcm).decode()}}}]})

    def _write(self, given: list[dict[str, Any]], max_tokens: int) -> Iterator[str]:
        messages = [{"role": each["role"], "content": [self._read(part) for part in each["content"]]} for each in given]
        sees = any(part["type"] == "image" for message in messages for part in message["content"])
        if not sees:
            messages = [{"role": message["role"], "content": message["content"][0]["text"]} for message in messages]
        reader, model = (self.processor, self.vision) if sees else (self.tokenizer, self.chat)
        inputs = reader.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        tokenizer = self.processor.tokenizer if sees else self.tokenizer
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
        options = {**inputs, "max_new_tokens": max_tokens, "do_sample": False, "streamer": streamer}
        threading.Thread(target=model.generate, kwargs=options).start()
        return iter(streamer)

    def _read(self, part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] == "input_audio":
            samples = decode_audio(b64decode(part["input_audio"]["data"]), 30)
            return {"type": "text", "text": self.whisper(samples, generate_kwargs={"num_beams": 1})["text"].strip()}
        if part["type"] == "image_url":
            data = b64decode(part["image_url"]["url"].partition(",")[2])
            return {"type": "image", "image": Image.open(io.BytesIO(data)).convert("RGB")}
        return part


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    baseline, app = Baseline(), FastAPI()
    app.get("/health")(lambda: {})

    @app.post("/v1/chat/completions")
    def chat(body: dict[str, Any]) -> StreamingResponse:
        return StreamingResponse(baseline.turn(body), media_type="text/event-stream")

    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
