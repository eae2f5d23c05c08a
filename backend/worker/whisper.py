"""Whisper on CTranslate2, in 8-bit integers, with a window that fits the clip."""

import ctypes
import json
import sysconfig
import time
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import ctranslate2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.errors import BadInput, SetupError
from backend.gate.families import FAMILIES
from backend.hub.files import Report, load_made_from, run_converter
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.clip import split_at_pauses
from backend.media.segments import Segment
from backend.worker.activity import Activity
from backend.worker.requests import ListenBody, Transcript
from backend.worker.runner import Work, run_isolating_failures
from backend.worker.scheduler import Waiting, pick_batch
from backend.worker.word_times import Phrase, find_phrases, skipped_phrases, word_times

_FULL_WINDOW = 30
# Whisper was trained on 30 s. Less is much quicker, but it needs some silence after the speech.
_WINDOWS = (8, 12, 16, 22, _FULL_WINDOW)
_SILENCE_AFTER = 3
_CHECK_SKIPS_FROM = 13  # seconds from which a clip is checked for sentences that were left out
_BATCH_SECONDS = 40
_SECONDS_PER_SECOND_WAITED = 4
_LOGPROB_THRESHOLD = -0.6  # mean log-probability of a token
# A lone "Stop" scores low for its capital and its full stop, and the full window would take six times as long.
_TOKENS_OF_A_WORD, _SECONDS_OF_A_WORD = 3, 2
_NO_SPEECH_THRESHOLD = 0.5  # Whisper's no-speech probability is under 0.1 for speech, and over this for music
_MAX_CHARACTERS_PER_SECOND = 50  # twice a fast talker's; more is Whisper looping on music
_SURE_OF_A_LANGUAGE, _TRACE_OF_ENGLISH, _TRACE_OF_ANOTHER = 0.8, 0.004, 0.025
_MAX_TOKENS, _PROMPT_TOKENS = 224, 216
_FFT, _HOP = 400, 160


@dataclass(eq=False)
class TranscriptionRequest:
    samples: Samples
    language: str | None
    window: int
    prompt: tuple[str, ...] = ()  # its tokens
    is_timed: bool = False
    among: Collection[str] = ()  # the languages that it may be in; empty for any
    unless: Collection[str] = ()  # the languages in which no words are wanted

    @property
    def seconds(self) -> float:
        return len(self.samples) / LISTEN_RATE


@dataclass(frozen=True, kw_only=True)
class WhisperResult(Transcript):
    low_confidence: bool = False
    is_speech: bool = True
    may_mix_languages: bool = False


class Whisper:
    is_thread_safe = True

    def __init__(self, spec: EngineSpec, folder: Path, report: Report) -> None:
        weights = sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")])
        report("Preparing the model", None)
        # The processor is the default even beside a GPU: that memory is planned for the larger models.
        device = "cuda" if spec.device == "cuda" else "cpu"
        if device == "cuda":
            _load_cublas()

        def load(converted: Path) -> Path:
            self._model = ctranslate2.models.Whisper(
                str(converted),
                device,
                compute_type="int8" if spec.int8 else "float32",
                inter_threads=2,  # they share the weights
                intra_threads=usable_cores(),
            )
            self._mel_filters = np.load(converted / "mel_filters.npy")
            return converted

        converted = load_made_from(
            "whisper", weights, partial(run_converter, "convert_whisper", spec.model, folder), load
        )
        tokenizer = folder / "tokenizer.json"  # a trainer may have saved only its older files
        self._tokenizer = Tokenizer.from_file(str(tokenizer if tokenizer.exists() else converted / tokenizer.name))
        language_ids = (
            json.loads((converted / "config.json").read_bytes())["lang_ids"] if self._model.is_multilingual else []
        )
        languages = tuple(str(self._tokenizer.id_to_token(token)).strip("<|>") for token in language_ids) or ("en",)
        self.capabilities = replace(FAMILIES["whisper"].capabilities, model=spec.model, languages=languages)
        self.activity = Activity()

    def prepare(self, body: ListenBody) -> TranscriptionRequest:
        samples, language, prompt = body.samples, body.language, body.prompt
        seconds = len(samples) / LISTEN_RATE
        if seconds > _FULL_WINDOW:
            raise BadInput(f"Whisper hears {_FULL_WINDOW} s at a time. Split the clip.", param="file")
        if language and language not in self.capabilities.languages:
            raise BadInput(f'This model does not know the language "{language}".', param="language")
        # The window comes from the clip alone, so that its batch cannot change its words.
        window = next((size for size in _WINDOWS if size >= seconds + _SILENCE_AFTER), _FULL_WINDOW)
        tokens = self._tokenizer.encode(f" {prompt}", add_special_tokens=False).tokens if prompt else []
        return TranscriptionRequest(
            samples, language, window, tuple(tokens[-_PROMPT_TOKENS:]), body.is_timed, body.among, body.unless
        )

    def step(self, active: list[Work[TranscriptionRequest]]) -> None:
        now = time.monotonic()
        waiting = [Waiting(w.request.window, now - w.arrived, (w.request.window, w.request.prompt)) for w in active]
        if batch := [active[index] for index in pick_batch(waiting, _BATCH_SECONDS, _SECONDS_PER_SECOND_WAITED)]:
            run_isolating_failures(batch, self._run)

    def _run(self, batch: list[Work[TranscriptionRequest]]) -> None:
        clips = [work.request for work in batch]
        with self.activity.batch([clip.seconds for clip in clips], "seconds", padded_to=clips[0].window):
            transcripts = self.transcribe(clips)
        for work, transcript in zip(batch, transcripts, strict=True):
            work.request.unless = ()  # what is heard again is wanted in any language
            if transcript.may_mix_languages and (mixed := self._transcribe_by_language(work.request)):
                transcript = mixed
            if transcript.low_confidence and work.request.window < _FULL_WINDOW:
                work.request.window = _FULL_WINDOW  # it stays queued, for a retry with the full window
            else:
                work.emit(transcript if transcript.is_speech else replace(transcript, text="", words=()))
                work.finish()

    def _transcribe_by_language(self, clip: TranscriptionRequest) -> WhisperResult | None:
        """Transcribe each language of a mixed clip separately. Whisper would drop or translate all but one."""
        if len(phrases := split_at_pauses(clip.samples)) < 2:
            return None
        runs: list[tuple[str | None, Samples]] = []
        for phrase in phrases:
            token, chance = _among(
                clip, self._model.detect_language(self._encode([self.prepare(ListenBody(phrase))]))[0]
            )[0]
            language = token.strip("<|>") if chance > _SURE_OF_A_LANGUAGE else None
            if runs and (language is None or runs[-1][0] in (None, language)):
                runs[-1] = (runs[-1][0] or language, np.concatenate([runs[-1][1], phrase]))
            else:
                runs.append((language, phrase))
        if len(runs) < 2:
            return None
        whole = [replace(clip, samples=samples, language=language, window=_FULL_WINDOW) for language, samples in runs]
        parts = [self.transcribe([request])[0] for request in whole]
        placed = list(zip(parts, accumulate((each.seconds for each in whole), initial=0.0), strict=False))
        words = tuple(word.later_by(offset) for part, offset in placed for word in part.words)
        unheard = tuple((start + offset, end + offset) for part, offset in placed for start, end in part.unheard)
        return WhisperResult(" ".join(part.text for part in parts), parts[0].language, words=words, unheard=unheard)

    def _encode(self, clips: list[TranscriptionRequest]) -> ctranslate2.StorageView:
        features = np.stack([self._log_mel(clip.samples, clips[0].window) for clip in clips])
        return self._model.encode(ctranslate2.StorageView.from_array(features))

    def transcribe(self, clips: list[TranscriptionRequest]) -> list[WhisperResult]:
        """Transcribe a batch of clips, which must all have the same window and prompt."""
        window, encoded, mixes = clips[0].window, self._encode(clips), [False] * len(clips)
        languages = [clip.language or "en" for clip in clips]
        prompts = [["<|startoftranscript|>", "<|notimestamps|>"] for _ in clips]
        if self._model.is_multilingual:
            if not all(clip.language for clip in clips):
                rankings = list(map(_among, clips, self._model.detect_language(encoded)))
                guesses = [ranked[0][0].strip("<|>") for ranked in rankings]
                mixes = [
                    not clip.language and _has_second_language(ranked)
                    for clip, ranked in zip(clips, rankings, strict=True)
                ]
                languages = [clip.language or guess for clip, guess in zip(clips, guesses, strict=True)]
            for prompt, language in zip(prompts, languages, strict=True):
                prompt[1:1] = [f"<|{language}|>", "<|transcribe|>"]
        if any(language in clip.unless for clip, language in zip(clips, languages, strict=True)):
            return [
                WhisperResult("", language, is_left=True, may_mix_languages=may_mix)
                if language in clip.unless
                else self.transcribe([clip])[0]
                for clip, language, may_mix in zip(clips, languages, mixes, strict=True)
            ]
        # CTranslate2 writes at most half of max_length. A short window's cap ends a loop early.
        expected = ["<|startofprev|>", *clips[0].prompt] if clips[0].prompt else []
        max_tokens = min(_MAX_TOKENS, max(8 * window, len(expected) + 7))
        primed = [[*expected, *prompt] for prompt in prompts]
        results = self._model.generate(
            encoded, primed, beam_size=1, max_length=2 * max_tokens, return_scores=True, return_no_speech_prob=True
        )
        transcripts = []
        for clip, prompt, result, language, may_mix in zip(clips, prompts, results, languages, mixes, strict=True):
            tokens = result.sequences_ids[0]
            text = self._tokenizer.decode(tokens).strip()
            is_short = len(tokens) <= _TOKENS_OF_A_WORD and clip.seconds < _SECONDS_OF_A_WORD
            is_a_word = is_short and result.no_speech_prob < _NO_SPEECH_THRESHOLD
            is_unsure = result.scores[0] < _LOGPROB_THRESHOLD and not is_a_word
            low_confidence = len(tokens) >= max_tokens - 1 or _repeats(text) or is_unsure
            is_too_long = len(text) > _MAX_CHARACTERS_PER_SECOND * (clip.seconds + 1)
            is_speech = not (low_confidence and (result.no_speech_prob > _NO_SPEECH_THRESHOLD or is_too_long))
            transcript = WhisperResult(
                text,
                language,
                result.scores[0],
                low_confidence=low_confidence,
                is_speech=is_speech,
                may_mix_languages=may_mix and is_speech,
            )
            may_skip = clip.seconds > _CHECK_SKIPS_FROM and not (
                low_confidence and window < _FULL_WINDOW
            )  # that is retried
            if text and (clip.is_timed or may_skip):
                phrases = find_phrases(clip.samples)
                words = self._words(clip, encoded if len(clips) == 1 else self._encode([clip]), prompt, tokens, phrases)
                transcript = replace(transcript, words=words)
                if may_skip and is_speech and len(phrases) > 1 and (skipped := skipped_phrases(words, phrases)):
                    transcript = self._recover_skipped(clip, transcript, skipped)
            transcripts.append(transcript)
        return transcripts

    def _recover_skipped(
        self, clip: TranscriptionRequest, whole: WhisperResult, skipped: list[Phrase]
    ) -> WhisperResult:
        """Transcribe again the phrases that Whisper skipped, as it can in a long clip, above all with repeats.

        Each skipped phrase is transcribed alone. So are the stretches between them, whose words may be misaligned.
        """
        phrases, words, unheard = find_phrases(clip.samples), list[Segment](), list[Phrase]()
        pauses = [0, *((before[1] + after[0]) / 2 for before, after in pairwise(phrases)), clip.seconds]
        cuts = {0, len(phrases), *(phrases.index(phrase) + side for phrase in skipped for side in (0, 1))}
        for first, last in pairwise(sorted(cuts)):
            start, end = pauses[first], pauses[last]
            samples = clip.samples[int(start * LISTEN_RATE) : int(end * LISTEN_RATE)]
            request = replace(self.prepare(ListenBody(samples, whole.language, is_timed=True)), prompt=clip.prompt)
            (part,) = self.transcribe([request])
            if part.low_confidence and request.window < _FULL_WINDOW:
                (part,) = self.transcribe([replace(request, window=_FULL_WINDOW)])
            if phrases[first] in skipped and (part.low_confidence or not part.words):
                unheard.append(phrases[first])
                words += [word for word in whole.words if start <= word.start < end]
            else:
                unheard += [(start + since, start + until) for since, until in part.unheard]
                words += [word.later_by(start) for word in part.words if part.is_speech]
        text = "".join(word.text for word in words).strip()
        return replace(whole, text=text, words=tuple(words), unheard=tuple(unheard), low_confidence=False)

    def _words(
        self,
        clip: TranscriptionRequest,
        encoded: ctranslate2.StorageView,
        prompt: list[str],
        tokens: list[int],
        phrases: list[Phrase],
    ) -> tuple[Segment, ...]:
        """Time the words by aligning them after decoding, because Whisper's timestamp tokens would change the words."""
        start = [self._tokenizer.token_to_id(token) for token in prompt[:-1]]
        (result,) = self._model.align(encoded, start, [tokens], max(len(clip.samples) // _HOP, 2))
        return tuple(word_times(tokens, result.alignments, self._tokenizer, phrases)) if result.alignments else ()

    def _log_mel(self, samples: Samples, window: int) -> Samples:
        padded = np.pad(np.pad(samples, (0, window * LISTEN_RATE - len(samples))), _FFT // 2, mode="reflect")
        frames = sliding_window_view(padded, _FFT)[::_HOP][:-1] * np.hanning(_FFT + 1)[:-1].astype(np.float32)
        mel = np.log10(np.maximum(self._mel_filters.T @ (np.abs(np.fft.rfft(frames)) ** 2).T, 1e-10))
        return np.ascontiguousarray((np.maximum(mel, mel.max() - 8) + 4) / 4, np.float32)


def _among(clip: TranscriptionRequest, ranked: list[tuple[str, float]]) -> list[tuple[str, float]]:
    return [(token, chance) for token, chance in ranked if token.strip("<|>") in clip.among] or ranked


def _has_second_language(ranked: list[tuple[str, float]]) -> bool:
    return any(
        chance > (_TRACE_OF_ENGLISH if token == "<|en|>" else _TRACE_OF_ANOTHER) for token, chance in ranked[1:2]
    )


def _repeats(text: str) -> bool:
    """Whether a transcript is empty or loops, as a short window sometimes makes it."""
    words = ["".join(filter(str.isalnum, word)) for word in text.lower().split()]
    triples = list(zip(words, words[1:], words[2:], strict=False))
    doubled = len(words) > 1 and words[: len(words) // 2] == words[len(words) // 2 :]
    raw = text.encode()
    return not text or doubled or len(set(triples)) < len(triples) or len(raw) > 2 * len(zlib.compress(raw))


def _load_cublas() -> None:
    """CTranslate2 opens cuBLAS 12 by name at its first request, and torch brings only 13."""
    from_pip = Path(sysconfig.get_path("purelib"), "nvidia", "cublas", "lib", "libcublas.so.12")
    try:
        ctypes.CDLL(str(from_pip) if from_pip.exists() else from_pip.name, ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise SetupError(
            'Whisper on "cuda" needs cuBLAS 12: install the project\'s "whisper-cuda" extra, or remove "device".'
        ) from error
    if not ctranslate2.get_cuda_device_count():
        raise SetupError('The profile asks for device "cuda", but Whisper finds no GPU. Remove "device".')
