"""Any recogniser that transformers can load: CTC, transducer, encoder-decoder, or a language model that transcribes."""

import inspect
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from assets import ASSETS
from backend.config.profile import EngineSpec
from backend.errors import BadInput
from backend.gate.families import FAMILIES
from backend.media.audio import LISTEN_RATE, Samples, decode_audio, resample
from backend.worker.activity import Activity
from backend.worker.checkpoint import explained, load_in_torch, model_class
from backend.worker.requests import ListenBody, Transcript
from backend.worker.runner import Work, run_isolating_failures
from backend.worker.scheduler import Waiting, pick_batch

_BATCH_SECONDS = 40
_SECONDS_PER_SECOND_WAITED = 4
_TOKENS_A_SECOND = 14  # twice a fast talker's
_ROUNDING = 1e-3  # as a share of the largest logit


class Recogniser:
    def __init__(self, spec: EngineSpec, folder: Path, languages: tuple[str, ...]) -> None:
        with explained(spec):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=spec.trust_remote_code)
            self._processor: Any = transformers.AutoProcessor.from_pretrained(
                folder, trust_remote_code=spec.trust_remote_code
            )
        loader = model_class(config, transformers.AutoModelForSpeechSeq2Seq, transformers.AutoModelForCTC)
        self._model, self._folder = load_in_torch(spec, folder, loader), folder
        self._lengths: list[int] = []  # of the batch that is running, in samples
        self._convolve_clips_apart()
        self.capabilities = replace(FAMILIES["recogniser"].capabilities, model=spec.model, languages=languages)
        self.activity = Activity()
        self.can_pad = self._padding_is_harmless()
        if not self.can_pad:
            advice = "Padding changes what it hears, so it batches only clips of one length."
            self.capabilities = replace(self.capabilities, advice=(advice,))

    def prepare(self, body: ListenBody) -> ListenBody:
        if body.seconds > (longest := self.capabilities.longest_clip_seconds):
            raise BadInput(f"This model hears {longest:g} s at a time. Split the clip.", param="file")
        return body

    def step(self, active: list[Work[ListenBody]]) -> None:
        now = time.monotonic()
        waiting = [
            Waiting(work.request.seconds, now - work.arrived, None if self.can_pad else work.request.seconds)
            for work in active
        ]
        if batch := [active[index] for index in pick_batch(waiting, _BATCH_SECONDS, _SECONDS_PER_SECOND_WAITED)]:
            run_isolating_failures(batch, self._run)

    def _run(self, batch: list[Work[ListenBody]]) -> None:
        seconds = [work.request.seconds for work in batch]
        with self.activity.batch(seconds, "seconds", padded_to=max(seconds)):
            texts = self.transcribe([work.request.samples for work in batch])
        for work, text in zip(batch, texts, strict=True):
            work.emit(Transcript(text))
            work.finish()

    @torch.inference_mode()
    def transcribe(self, clips: list[Samples]) -> list[str]:
        model, inputs = self._model, self._inputs(clips)
        if not model.can_generate():
            return [self._processor.decode(each.argmax(-1)).strip() for each in self._ctc_logits(inputs)]
        most = [int(_TOKENS_A_SECOND * (len(clip) / LISTEN_RATE + 1)) for clip in clips]
        writes_freely = model.config.is_encoder_decoder or "input_ids" in inputs
        is_a_transducer = hasattr(model, "joint")  # which ends with its clip
        options = {"max_new_tokens": max(most), "do_sample": False} if writes_freely and not is_a_transducer else {}
        output = model.generate(**inputs, **options)
        start = inputs["input_ids"].shape[1] if "input_ids" in inputs and not model.config.is_encoder_decoder else 0
        rows = getattr(output, "sequences", output)[:, start:]
        rows = [row[:limit] for row, limit in zip(rows, most, strict=True)] if options else rows
        return [self._text(row) for row in rows]

    def _text(self, tokens: Tensor) -> str:
        parameters = inspect.signature(self._processor.decode).parameters
        # Such a model writes the language, or times and speakers, around the words.
        options = {"return_format": "transcription_only"} if "return_format" in parameters else {}
        return str(self._processor.decode(tokens, **options | {"skip_special_tokens": True})).strip()

    def _inputs(self, clips: list[Samples]) -> Any:
        rate = getattr(getattr(self._processor, "feature_extractor", None), "sampling_rate", LISTEN_RATE)
        clips = [resample(clip, LISTEN_RATE, rate) for clip in clips]
        self._lengths = [len(clip) for clip in clips]
        if request := getattr(self._processor, "apply_transcription_request", None):
            needs_a_name = "model_id" in inspect.signature(request).parameters
            voxtral = {"model_id": str(self._folder), "sampling_rate": rate, "format": ["wav"] * len(clips)}
            inputs = request(audio=clips, **voxtral if needs_a_name else {})
        else:
            inputs = self._processor(
                audio=clips, sampling_rate=rate, padding=True, return_attention_mask=True, return_tensors="pt"
            )
        return inputs.to(self._model.device).to(self._model.dtype)

    def _ctc_logits(self, inputs: Any) -> list[Tensor]:
        """Returns each clip's logits, without those of its padding."""
        logits, lengths = self._model(**inputs).logits, inputs["attention_mask"].sum(-1)
        frames = self._model._get_feat_extract_output_lengths(lengths)
        return [rows[:count] for rows, count in zip(logits, frames, strict=True)]

    def _convolve_clips_apart(self) -> None:
        """Runs the first layers on each clip alone.

        In wav2vec2-base and its kin they normalise over the padding too.
        """
        if getattr(self._model.config, "feat_extract_norm", None) != "group":
            return
        for layers in (each for name, each in self._model.named_modules() if name.endswith(".feature_extractor")):

            def forward(sounds: Tensor, convolve: Any = layers.forward) -> Tensor:
                apart = [convolve(each[None, :length])[0].T for each, length in zip(sounds, self._lengths, strict=True)]
                return pad_sequence(apart, batch_first=True).transpose(1, 2)

            layers.forward = forward

    @torch.inference_mode()
    def _padding_is_harmless(self) -> bool:
        """Tries a clip alone and beside a longer one. Logits show a change that its words might not."""
        clip = decode_audio((ASSETS / "examples" / "capital.flac").read_bytes(), 30)
        logits = []
        head = self._model.get_output_embeddings() or list(self._model.children())[-1]
        texts = []
        for clips in ([clip], [clip, np.concatenate([clip[::-1], clip])]):
            seen: list[Any] = []
            with head.register_forward_hook(lambda _, __, output, seen=seen: seen.append(output)):
                texts.append(self.transcribe(clips)[0])
            logits.append(seen[0][0].float() if seen and isinstance(seen[0], Tensor) else torch.zeros(1))
        alone, padded = logits
        padded = padded[-len(alone) :] if "input_ids" in self._inputs([clip]) else padded[: len(alone)]
        tolerance = max(_ROUNDING, 4 * torch.finfo(self._model.dtype).eps) * alone.abs().max()
        return texts[0] == texts[1] and bool((alone - padded).abs().max() <= tolerance)
