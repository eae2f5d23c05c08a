"""Kyutai's Pocket TTS. Its files are fetched before torch is imported, so that a refused download fails fast."""

import re
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from assets import ASSETS
from backend.config.profile import EngineSpec, load_profile
from backend.errors import SetupError, first_line
from backend.events import Progress
from backend.gate.families import FAMILIES
from backend.hub.files import Report, fetch_checkpoint, fingerprint, is_folder
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples, decode_audio, resample
from backend.text.clauses import ClauseSplitter
from backend.worker.pronounce import say_in_english
from backend.worker.requests import ListenBody, SpeechBody
from backend.worker.runner import Work
from backend.worker.speaking import Speaker, Utterance, levelled, pause_after
from backend.worker.voice_match.fits import Fit, Fits, Fitting, Reference

_REPOSITORY = "kyutai/pocket-tts"
_HUB_FILE = re.compile(r"hf://([^/]+/[^/]+)/([^@]+)(?:@(.+))?")
_HUB_TIMEOUT_SECONDS = 5
_CHECK_SENTENCE = "The little boat sailed across the lake this morning."
_CHECK_SECONDS = 8


class Pocket(Speaker):
    def __init__(self, spec: EngineSpec, fits_dir: Path, report: Report) -> None:
        super().__init__(replace(FAMILIES["pocket-tts"].capabilities, model=spec.model))
        config = _local_config(spec.model, spec.revision, report)
        report("Loading the model", None)
        self._model = _load(spec.model, config)
        self._fits = Fits(fits_dir, f"pocket-tts {fingerprint(Path(config['weights_path']))}", self._fit)

    def check(self, report: Report) -> None:
        """Synthesise a sentence and verify it with Whisper, because weights can load and still produce noise."""
        from backend.worker.whisper import Whisper

        listener = load_profile("cpu").engines["whisper"]
        whisper = Whisper(listener, fetch_checkpoint(listener.model, report, listener.revision), report)
        report("Checking that the model can be understood", None)
        example = decode_audio((ASSETS / "examples" / "bridge.flac").read_bytes(), _CHECK_SECONDS, SPEAK_RATE)
        try:
            sound = self._say(self._encode_prompt(example), _CHECK_SENTENCE, _CHECK_SECONDS)
        except Exception as error:  # whatever the package or torch raises, the fallback should get its turn
            raise self._failed_check(repr(error)[:120]) from error
        (heard,) = whisper.transcribe([whisper.prepare(ListenBody(resample(sound, SPEAK_RATE, LISTEN_RATE), "en"))])
        wanted, got = (re.findall(r"\w+", text.lower()) for text in (_CHECK_SENTENCE, heard.text))
        if SequenceMatcher(None, wanted, got).ratio() < 0.7:
            raise self._failed_check("its test sentence could not be understood")

    def speak(self, body: SpeechBody) -> Iterator[Samples | Progress]:
        fit = yield from self._fits.get(Reference.of(body))
        splitter = ClauseSplitter()
        # The package generates in threads and is not thread-safe, so a clause is finished before another may start.
        for clause in splitter.feed(body.input) + splitter.finish():
            yield np.concatenate([self._say(fit, say_in_english(clause)), pause_after(clause)])

    def step(self, active: list[Work[Utterance]]) -> None:
        self._fits.forget_abandoned()
        super().step(active)

    def _fit(self, reference: Reference) -> Fitting:
        yield Progress("Listening to the recording", 0)
        return self._encode_prompt(reference.samples(SPEAK_RATE))

    def _encode_prompt(self, samples: Samples) -> Fit:
        import torch

        prompt = torch.from_numpy(resample(levelled(samples), SPEAK_RATE, self._model.sample_rate))[None]
        state = self._model.get_state_for_audio_prompt(prompt)
        return {f"{module}/{name}": value.numpy() for module in state for name, value in state[module].items()}

    def _say(self, fit: Fit, text: str, most_seconds: float = np.inf) -> Samples:
        import torch

        state: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in fit.items():
            module, name = key.split("/")
            state.setdefault(module, {})[name] = torch.from_numpy(value)
        stop, chunks, rate = threading.Event(), [], self._model.sample_rate
        for chunk in self._model.generate_audio_stream(state, text, stop=stop):
            chunks.append(chunk.numpy())
            if sum(map(len, chunks)) > most_seconds * rate:
                stop.set()  # keep reading, because only the stream's end shows that its threads have ended
        return levelled(resample(np.concatenate(chunks), rate, SPEAK_RATE))

    def _failed_check(self, reason: str) -> SetupError:
        return SetupError(f"{self.capabilities.model} failed its start-up check ({reason}): download it again.")


class CheckedPocket(Pocket):
    """Pocket TTS that runs `check` as it loads."""

    def __init__(self, spec: EngineSpec, fits_dir: Path, report: Report) -> None:
        super().__init__(spec, fits_dir, report)
        self.check(report)


def _load(model: str, config: dict[str, Any]) -> Any:
    # The import limits torch to one thread. That suits the package, which runs two threads of its own.
    from pocket_tts import TTSModel

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "config.yaml")
        file.write_text(yaml.safe_dump(config), "utf-8")
        try:
            loaded = TTSModel.load_model(config=file)
        except Exception as error:  # from pydantic, safetensors, tokenizers or torch
            reason = first_line(error, 120)
            raise SetupError(f"{model} could not be loaded ({reason}): download it again.") from error
    if not loaded.has_voice_cloning:
        raise SetupError(f"{model} is the variant that cannot clone: use the weights of {_REPOSITORY}.")
    return loaded


def _local_config(model: str, revision: str | None, report: Report) -> dict[str, Any]:
    """Return the model's config with local paths, and without the package's fallback to non-cloning weights."""
    folder = Path(model).expanduser() if is_folder(model) else None
    if not folder and model != _REPOSITORY:
        raise SetupError(f'"{model}" is not Pocket TTS with cloning: name {_REPOSITORY} or a folder with its files.')
    file = Path(str(distribution("pocket-tts").locate_file("pocket_tts/config/english.yaml")))
    if folder and (folder / "config.yaml").exists():
        file = folder / "config.yaml"
    try:
        config: dict[str, Any] = yaml.safe_load(file.read_bytes())
        places = [(config, "weights_path"), (config["flow_lm"]["lookup_table"], "tokenizer_path")]
        names = [str(table[key]) for table, key in places]
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        raise SetupError(f"{file} is not a Pocket TTS config that names its weights and tokenizer: fix it.") from error
    for (table, key), name in zip(places, names, strict=True):
        table[key] = str(_in_folder(folder, name) if folder else _from_hub(name, revision, report))
    config.pop("weights_path_without_voice_cloning", None)
    return config


def _in_folder(folder: Path, name: str) -> Path:
    on_hub = _HUB_FILE.fullmatch(name)
    file = folder / (Path(on_hub[2]).name if on_hub else name)
    if not file.is_file():
        raise SetupError(f"{file} is missing: copy it from {_REPOSITORY}.")
    return file


def _from_hub(name: str, wanted_revision: str | None, report: Report) -> Path:
    ((repository, file, revision),) = _HUB_FILE.findall(name)  # the package's config pins each file
    revision = wanted_revision if wanted_revision and repository == _REPOSITORY else revision
    if isinstance(cached := try_to_load_from_cache(repository, file, revision=revision), str):
        return Path(cached)
    try:
        # Probe once first, because a download would keep retrying where there is no network.
        get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=_HUB_TIMEOUT_SECONDS)
        report(f"Downloading {repository}", None)
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the Hub's client passes on whatever its transport raises
        cause = "its download was refused" if isinstance(error, errors.HfHubHTTPError) else "it could not be downloaded"
        raise SetupError(
            f"Pocket TTS clones more faithfully, but {cause}: accept its terms at "
            f"https://huggingface.co/{_REPOSITORY}, set HF_TOKEN and start again while online."
        ) from error
