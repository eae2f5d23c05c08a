"""Parakeet TDT on ONNX Runtime in 8-bit integers. convert_parakeet.py writes its graphs."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

from backend.config.profile import EngineSpec
from backend.errors import BadInput
from backend.gate.families import FAMILIES
from backend.hub.checkpoints import weight_files
from backend.hub.files import Report, load_made_from, run_converter
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.segments import Segment
from backend.worker.activity import Activity
from backend.worker.cores import onnx_session
from backend.worker.requests import ListenBody, Transcript
from backend.worker.runner import Work, run_isolating_failures
from backend.worker.scheduler import Waiting, pick_batch

MOST_FRAMES = 380  # a little over 30 s
_BATCH_SECONDS = 16  # more rows are no quicker each, and would keep the first clip waiting
_SECONDS_PER_SECOND_WAITED = 4
_GRAPHS = ("subsampler", "encoder", "predictor", "joint")


class Token(NamedTuple):
    id: int
    frame: int
    frames: int
    logprob: float


def is_served(metadata: Any, folder: Path) -> bool:
    """Whether this is the architecture that the graphs are written for. Any other runs in transformers."""
    encoder = metadata.get("encoder_config") or {}
    activations = (metadata.get("hidden_act"), encoder.get("hidden_act"), encoder.get("subsampler_hidden_act", "relu"))
    shares_no_heads = encoder.get("num_key_value_heads") == encoder.get("num_attention_heads")
    is_tdt = metadata.get("model_type") == "parakeet_tdt" and encoder.get("subsampling_factor") == 8
    return is_tdt and activations == ("relu", "silu", "relu") and shares_no_heads and bool(weight_files(folder))


class Parakeet:
    is_thread_safe = True

    def __init__(self, spec: EngineSpec, folder: Path, languages: tuple[str, ...], report: Report) -> None:
        report("Preparing the model", None)

        def load(converted: Path) -> dict[str, Any]:
            self._subsampler, self._encoder, self._predictor, self._joint = (
                onnx_session(converted / f"{name}.onnx") for name in _GRAPHS
            )
            self._mel_filters = np.load(converted / "mel_filters.npy")
            return dict(json.loads((converted / "settings.json").read_bytes()))

        convert = partial(run_converter, "convert_parakeet", spec.model, folder, int(spec.int8))
        kind, sources = (
            f"parakeet-{'int8' if spec.int8 else 'float32'}",
            [folder / "config.json", *weight_files(folder)],
        )
        self._config = load_made_from(kind, sources, convert, load)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._frame_seconds = self._config["features"]["hop_length"] * 8 / LISTEN_RATE
        self.capabilities = replace(FAMILIES["recogniser"].capabilities, model=spec.model, languages=languages)
        self.activity = Activity()

    def prepare(self, body: ListenBody) -> ListenBody:
        if body.seconds > (longest := self.capabilities.longest_clip_seconds):
            raise BadInput(f"This model hears {longest:g} s at a time. Split the clip.", param="file")
        return body

    def step(self, active: list[Work[ListenBody]]) -> None:
        waiting = [Waiting(work.request.seconds, time.monotonic() - work.arrived) for work in active]
        if batch := [active[index] for index in pick_batch(waiting, _BATCH_SECONDS, _SECONDS_PER_SECOND_WAITED)]:
            run_isolating_failures(batch, self._run)

    def _run(self, batch: list[Work[ListenBody]]) -> None:
        with self.activity.batch([work.request.seconds for work in batch], "seconds"):
            for work, frames in zip(batch, self.encode([work.request.samples for work in batch]), strict=True):
                work.emit(self._transcript(self.decode(frames), work.request.is_timed))
                work.finish()

    def encode(self, clips: list[Samples]) -> list[Samples]:
        frames = [self._subsampler.run(None, {"features": self._features(clip)})[0] for clip in clips]
        lengths = np.array([len(each) for each in frames])
        ends, reach = np.cumsum(lengths), self._config["encoder_config"]["conv_kernel_size"] // 2
        neighbours = np.arange(ends[-1]) + np.arange(-reach, reach + 1)[:, None]
        is_inside = (neighbours >= np.repeat(ends - lengths, lengths)) & (neighbours < np.repeat(ends, lengths))
        inputs = {"frames": np.concatenate(frames), "starts": ends - lengths, "ends": ends}
        (encoded,) = self._encoder.run(None, inputs | {"neighbours": np.where(is_inside, neighbours, ends[-1])})
        return np.split(encoded, ends[:-1])

    def decode(self, frames: Samples) -> list[Token]:
        """Greedy search. Each step gives a token or a blank, and how many frames to move on by."""
        config, tokens, at, at_this_frame = self._config, list[Token](), 0, 0
        blank, size = config["blank_token_id"], config["vocab_size"]
        state = np.zeros((2 * config["num_decoder_layers"], config["decoder_hidden_size"]), np.float32)
        predicted, state = self._predictor.run(None, {"token": np.array([blank]), "state": state})
        while at < len(frames):
            (logits,) = self._joint.run(None, {"sum": frames[at] + predicted})[0]
            token, skip = int(logits[:size].argmax()), config["durations"][int(logits[size:].argmax())]
            if token != blank:
                logprob = -float(np.log(np.exp(logits[:size] - logits[token]).sum()))
                tokens.append(Token(token, at, skip, logprob))
                predicted, state = self._predictor.run(None, {"token": np.array([token]), "state": state})
            at_this_frame += 1
            if skip or token == blank or at_this_frame == config["max_symbols_per_step"]:
                at, at_this_frame = at + max(skip, 1), 0
        return tokens

    def _transcript(self, tokens: list[Token], is_timed: bool) -> Transcript:
        words: list[list[Token]] = []
        for token in tokens:
            if not words or str(self._tokenizer.id_to_token(token.id)).startswith("▁"):
                words.append([])
            words[-1].append(token)
        timed = tuple(
            Segment(
                word[0].frame * self._frame_seconds,
                (word[-1].frame + max(word[-1].frames, 1)) * self._frame_seconds,
                f" {text}",
            )
            for word in words
            if (text := self._tokenizer.decode([token.id for token in word]).replace("<unk>", "").strip())
        )
        confidence = float(np.mean([token.logprob for token in tokens])) if tokens else None
        return Transcript("".join(word.text for word in timed).strip(), None, confidence, timed if is_timed else ())

    def _features(self, samples: Samples) -> Samples:
        """Log-mel features, each normalised over the clip."""
        options = self._config["features"]
        size, hop, length = options["n_fft"], options["hop_length"], options["win_length"]
        emphasised = np.append(samples[:1], samples[1:] - np.float32(options["preemphasis"] or 0) * samples[:-1])
        window = np.pad(np.hanning(length), (size - length) // 2).astype(np.float32)
        frames = sliding_window_view(np.pad(emphasised, size // 2), size)[::hop][: len(samples) // hop] * window
        mel = np.log(np.abs(np.fft.rfft(frames)) ** 2 @ self._mel_filters.T + 2**-24)
        return np.asarray((mel - mel.mean(axis=0)) / (mel.std(axis=0, ddof=1) + 1e-5), np.float32)
