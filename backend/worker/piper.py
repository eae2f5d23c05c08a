"""Piper's preset voices."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from backend.config.profile import EngineSpec
from backend.errors import SetupError, first_line
from backend.gate.families import FAMILIES
from backend.gate.piper_voices import preset_name, voices_of
from backend.hub.files import Report, fetch, fingerprint, load_derived, receipt
from backend.media.audio import SPEAK_RATE, Samples, resample
from backend.worker.cores import onnx_session
from backend.worker.phrasing import split_phonemes
from backend.worker.pronounce import say_in_english
from backend.worker.requests import SpeechBody
from backend.worker.speaking import Speaker, levelled, pause_after

log = logging.getLogger(__name__)

_FEW_PHONEMES = 25  # with no space before so short a phrase, John can babble for seconds: "Engine."
_MAX_PHONEMES = 140  # about seven seconds of speech; each second takes 20 MB to synthesise


class Piper(Speaker):
    def __init__(self, spec: EngineSpec, fits_dir: Path, report: Report) -> None:
        self._spec, (at_start, self._on_demand) = spec, voices_of(spec)
        loaded, problems = _load_voices(spec, at_start, report)
        if not loaded:
            raise SetupError(" ".join(dict.fromkeys(problems)))
        self._voices: dict[str, PiperVoice] = {}
        super().__init__(replace(FAMILIES["piper"].capabilities, model=spec.model, advice=tuple(problems)))
        fetched = [
            name for name in self._on_demand.values() if receipt(spec.model, _files(name), spec.revision).exists()
        ]
        self._add(loaded | _load_voices(spec, fetched, report)[0])

    def add_language(self, language: str) -> None:
        """Download and load the voice for one of `languages_on_demand`."""
        loaded, problems = _load_voices(self._spec, [self._on_demand[language]], lambda *_: None)
        if not loaded:
            raise SetupError(" ".join(problems))
        self._add(loaded)

    def _add(self, loaded: dict[str, PiperVoice]) -> None:
        names = [preset_name(stem) for stem in loaded]
        self._voices = self._voices | {
            (name if names.count(name) == 1 else stem).lower(): voice
            for name, (stem, voice) in zip(names, loaded.items(), strict=True)
        }
        spoken = tuple(voice.config.espeak_voice.partition("-")[0] for voice in self._voices.values())
        self.capabilities = replace(
            self.capabilities,
            presets=tuple(self._voices),
            preset_languages=spoken,
            languages=tuple(dict.fromkeys(spoken)),
            languages_on_demand=tuple(language for language in self._on_demand if language not in spoken),
        )

    def canceller(self) -> Callable[[], None]:
        options = onnxruntime.RunOptions()
        options.log_severity_level = 4  # or it would log a cancellation as an error
        for voice in self._voices.values():
            voice.session.run = partial(onnxruntime.InferenceSession.run, voice.session, run_options=options)
        return partial(setattr, options, "terminate", True)

    def speak(self, body: SpeechBody) -> Iterator[Samples]:
        voice = self._voices[str(body.voice)]
        text = say_in_english(body.input) if voice.config.espeak_voice.startswith("en") else body.input
        options = SynthesisConfig(length_scale=voice.config.length_scale / body.speed)
        longest = int(_MAX_PHONEMES * min(body.speed, 1))
        phrases = [phrase for sentence in voice.phonemize(text) for phrase in _phrases(sentence, longest)]
        for number, phrase in enumerate(phrases, 1):
            ids = voice.phonemes_to_ids([" ", *phrase] if len(phrase) < _FEW_PHONEMES else phrase)
            samples = np.asarray(voice.phoneme_ids_to_audio(ids, options))
            sound = levelled(resample(samples, voice.config.sample_rate, SPEAK_RATE))
            yield np.concatenate([sound, pause_after(text)]) if number == len(phrases) else sound


def _phrases(phonemes: list[str], longest: int) -> Iterator[list[str]]:
    """Split phonemes into phrases. Cuts are found on their first letters, as some phonemes have several."""
    initials, at = "".join(phoneme[:1] or " " for phoneme in phonemes), 0
    for part in filter(None, split_phonemes(initials, longest)):
        at = initials.index(part, at) + len(part)
        yield phonemes[at - len(part) : at]


def _session(file: Path, config: PiperConfig) -> onnxruntime.InferenceSession:
    """Loads a voice's graph as rewritten for speed and for a fixed reading, unless that changes its sound."""

    def write(target: Path) -> None:
        import onnx  # only the first start needs it

        from backend.worker.seeding import seeded
        from backend.worker.tuning import tuned

        published = _trial_sound(file, config)
        try:
            onnx.save(seeded(tuned(onnx.load(file))), target / "voice.onnx")
            np.testing.assert_allclose(_trial_sound(target / "voice.onnx", config), published, atol=0.01)
        except Exception as error:  # onnxruntime's errors share no base class
            log.warning("%s runs as published, as our faster graph differs (%s).", file.name, first_line(error, 120))
            (target / "voice.onnx").unlink(missing_ok=True)
            (target / "as-published").touch()

    def load(folder: Path) -> onnxruntime.InferenceSession:
        return onnx_session(file if (folder / "as-published").exists() else folder / "voice.onnx", is_a_voice=True)

    return load_derived(f"piper-seeded-{fingerprint(file)}", write, load)


def _trial_sound(graph: Path, config: PiperConfig) -> Samples:
    voice = PiperVoice(session=onnx_session(graph, is_a_voice=True), config=config)
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return np.asarray(voice.phoneme_ids_to_audio(voice.phonemes_to_ids(list("hala mundo")), without_noise))


def _fetch_voice(spec: EngineSpec, name: str, report: Report) -> Path:
    """Downloads a voice and, beside it, the card that gives its licence. Not every repository has cards."""
    if (file := Path(spec.model).expanduser()).is_file():
        return file.parent
    is_new = not receipt(spec.model, _files(name), spec.revision).exists()
    folder = fetch(spec.model, _files(name), report, revision=spec.revision)
    if is_new:
        with suppress(SetupError):
            fetch(spec.model, [f"*/{name.replace('-', '/')}/MODEL_CARD"], report, revision=spec.revision)
    return folder


def _files(name: str) -> list[str]:
    return [f"*{name}.onnx*"]


def _load_voices(spec: EngineSpec, names: Iterable[str], report: Report) -> tuple[dict[str, PiperVoice], list[str]]:
    """Load the voices. Return them by file name, with an error message for each that failed."""
    voices, problems = {}, []
    for name in names:
        try:
            folder = _fetch_voice(spec, name, report)
        except SetupError as error:
            problems.append(f"The voice {name} is left out. {error}")
            continue
        report("Loading the voices", None)
        if not (
            files := sorted(
                folder.glob(f"{name}.onnx") if spec.model.endswith(".onnx") else folder.rglob(f"{name}.onnx")
            )
        ):
            problems.append(f'{spec.model} has no {name}.onnx. Check "voices" in the profile.')
        for file in files:
            try:
                config = PiperConfig.from_dict(json.loads(Path(f"{file}.json").read_bytes()))
                voices[file.stem] = PiperVoice(session=_session(file, config), config=config)
            except SetupError as error:
                problems.append(str(error))
            except Exception as error:  # onnxruntime's errors share no base class
                reason = first_line(error, 120)
                problems.append(f"{file.name} or its .json cannot be loaded ({reason}). Download both again.")
    return voices, problems
