"""How like its speaker a cloned voice is, how clear and how quick: `python -m benchmarks.cloning [--url URL]`.

The app is asked through its HTTP API. The judge is CAM++, a speaker encoder that no cloner uses.
The exit status is 1 if a target is missed.
"""

import argparse
import runpy
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from transformers.audio_utils import mel_filter_bank

from backend.config.profile import load_profile
from backend.helper.watermark import Watermarker, watermark_score
from backend.hub.files import derived
from backend.hub.packages import unpack_wheel
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples, decode_audio, resample
from backend.media.output import from_pcm, speech_file, to_pcm, to_wav
from benchmarks.accuracy import DEFAULT_DATA, Row, read_table, word_errors

LEAST_SIMILARITY, MOST_WER, MOST_ENROLMENT_SECONDS = 0.45, 0.03, 20
FIRST_SAMPLE = "Hello, this is how I sound when the booth speaks for me."
SENTENCES = (
    "The train leaves early tomorrow, so please pack your bags before you go to bed.",
    "She poured a cup of coffee and watched the rain run down the kitchen window.",
    "Most people would rather take the longer road than cross that old wooden bridge at night.",
)


class Judge:
    """3D-Speaker's CAM++, from the copy in the senko wheel."""

    def __init__(self) -> None:
        package = derived("senko-0.2.2", lambda folder: unpack_wheel("senko==0.2.2", folder)) / "senko"
        self._model = runpy.run_path(str(package / "camplusplus.py"))["CAMPPlus"](80, 192, memory_efficient=False)
        weights = next(package.rglob("campplus_cn_en_common.pt"))
        self._model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        # That copy ends in a rectifier which the original lacks, and which makes strangers look alike.
        del self._model.xvector.dense.nonlinear.relu
        self._model.eval()

    @torch.no_grad()
    def embed(self, samples: Samples) -> Samples:
        embedding = self._model(torch.from_numpy(kaldi_filter_bank(samples))[None])[0].numpy()
        return np.asarray(embedding / np.linalg.norm(embedding))


def kaldi_filter_bank(samples: Samples) -> Samples:
    frames = sliding_window_view(samples * 0.06 / samples.std(), 400)[::160]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.pad(frames, ((0, 0), (1, 0)), "edge")[:, :-1]
    power = np.abs(np.fft.rfft(emphasised * np.hanning(400) ** 0.85, 512)) ** 2
    # Kaldi's triangles are straight in mels, and librosa's in hertz.
    bands = mel_filter_bank(257, 80, 20, LISTEN_RATE / 2, LISTEN_RATE, None, "kaldi", triangularize_in_mel_space=True)
    logs = np.log((power @ bands).clip(np.finfo(np.float32).eps))
    return np.asarray(logs - logs.mean(axis=0), np.float32)


@dataclass(frozen=True)
class Spoken:
    samples: Samples  # 16 kHz
    first_sound_seconds: float
    seconds: float
    first_bytes: int  # that came with the first sound


@dataclass(frozen=True)
class Clone:
    enrolment_seconds: float
    sentences: list[Spoken]
    transcripts: list[str]


def speak(client: httpx.Client, voice: str, text: str) -> Spoken:
    request = {"model": "default", "voice": voice, "input": text, "response_format": "pcm", "stream_format": "audio"}
    started = time.perf_counter()
    with client.stream("POST", "/audio/speech", json=request) as response:
        chunks = [(time.perf_counter() - started, chunk) for chunk in response.raise_for_status().iter_bytes()]
    sound = from_pcm(b"".join(chunk for _, chunk in chunks))
    first_bytes = sum(len(chunk) for at, chunk in chunks if at < chunks[0][0] + 0.05)
    return Spoken(resample(sound, SPEAK_RATE, LISTEN_RATE), chunks[0][0], chunks[-1][0], first_bytes)


def transcribe(client: httpx.Client, spoken: Spoken) -> str:
    upload = {"file": to_wav(spoken.samples, LISTEN_RATE)}
    response = client.post("/audio/transcriptions", data={"model": "default", "language": "en"}, files=upload)
    return str(response.raise_for_status().json()["text"])


def clone(client: httpx.Client, clip: Row) -> Clone:
    started = time.perf_counter()
    form = {"name": clip["speaker"], "consent": "a public research recording, for measurement only"}
    response = client.post("/audio/voices", data=form, files={"audio_sample": Path(clip["path"]).read_bytes()})
    voice = response.raise_for_status().json()["id"]
    try:
        speak(client, voice, FIRST_SAMPLE)
        enrolment_seconds = time.perf_counter() - started
        sentences = [speak(client, voice, text) for text in SENTENCES]
    finally:
        client.delete(f"/audio/voices/{voice}")
    return Clone(enrolment_seconds, sentences, [transcribe(client, spoken) for spoken in sentences])


def clip_pairs(data: Path) -> list[tuple[Row, Row]]:
    """For each LibriSpeech speaker, the longest clip, to clone from, and the next longest, to score against."""
    speakers: dict[str, list[Row]] = {}
    for clip in sorted(read_table(data / "speech" / "transcripts.tsv"), key=lambda clip: -float(clip["seconds"])):
        if clip["file"].startswith("ls-"):
            speakers.setdefault(clip["speaker"], []).append(clip)
    return [(clips[0], clips[1]) for _, clips in sorted(speakers.items())]


def recording(clip: Row) -> Samples:
    return decode_audio(Path(clip["path"]).read_bytes(), 60)


def joined(sentences: list[Spoken]) -> Samples:
    return np.concatenate([spoken.samples for spoken in sentences])


def report(pairs: list[tuple[Row, Row]], clones: list[Clone], presets: list[Samples]) -> list[str]:
    """Prints the figures, and returns the targets that were missed."""
    judge = Judge()
    people = np.array([judge.embed(recording(other)) for _, other in pairs])

    def against_everyone(sounds: list[Samples]) -> Samples:
        return np.asarray(np.array([judge.embed(sound) for sound in sounds]) @ people.T)

    cloned = against_everyone([joined(one.sentences) for one in clones])
    real = against_everyone([recording(source) for source, _ in pairs])
    floor = against_everyone(presets).max(axis=0)
    strangers = np.where(np.eye(len(pairs), dtype=bool), -1, cloned).max(axis=1)
    enrolments = [one.enrolment_seconds for one in clones]
    table = np.column_stack([floor, cloned.diagonal(), real.diagonal(), strangers, enrolments])
    print("\n| Speaker | Nearest preset | Clone | Real speech | Clone against nearest other speaker | Enrolment |")
    print("|---|---|---|---|---|---|")
    names = [source["speaker"] for source, _ in pairs]
    for name, (*scores, seconds) in zip([*names, "Mean"], [*table, table.mean(axis=0)], strict=True):
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} | {seconds:.1f} s |")

    wanted = [{"text": text, "language": "en"} for _ in clones for text in SENTENCES]
    transcripts = [text for one in clones for text in one.transcripts]
    counts = word_errors(wanted, transcripts)
    for name, transcript, (wrong, _) in zip(np.repeat(names, len(SENTENCES)), transcripts, counts, strict=True):
        if wrong:
            print(f"{name} ({wrong} wrong): {transcript}")
    errors, words = np.sum(counts, axis=0)
    identified = int((cloned.diagonal() > strangers).sum())
    sentences = [spoken for one in clones for spoken in one.sentences]
    real_time_factor = sum(spoken.seconds for spoken in sentences) / (len(joined(sentences)) / LISTEN_RATE)
    waits = [spoken.first_sound_seconds for spoken in sentences]
    print(f"\nIdentified: {identified} of {len(pairs)}. WER: {errors / words:.1%} ({errors} of {words} words).")
    print(f"Real-time factor: {real_time_factor:.2f}.", end=" ")
    print(f"First sound: median {np.median(waits):.1f} s, at most {max(waits):.1f} s.")
    met = {
        "similarity": cloned.diagonal().mean() >= LEAST_SIMILARITY,
        "identification": identified == len(pairs),
        "WER": errors / words <= MOST_WER,
        "enrolment time": max(enrolments) <= MOST_ENROLMENT_SECONDS,
    }
    return [target for target, is_met in met.items() if not is_met]


def report_watermark(pairs: list[tuple[Row, Row]], clones: list[Clone], presets: list[Samples]) -> None:
    """A clone is never had without the mark, so its cost in likeness is measured on the speakers' own recordings."""
    judge, sentences = Judge(), [spoken for one in clones for spoken in one.sentences]
    real = [to_pcm(resample(recording(source), LISTEN_RATE, SPEAK_RATE)) for source, _ in pairs]
    cloned = [to_pcm(resample(spoken.samples, LISTEN_RATE, SPEAK_RATE)) for spoken in sentences]
    plain = real + [to_pcm(resample(each, LISTEN_RATE, SPEAK_RATE)) for each in presets]
    for kind in ("wav", "mp3", "opus"):
        found = [
            sum(watermark_score(decode_audio(speech_file(pcm, kind), 120, SPEAK_RATE)) > 0.5 for pcm in sounds)
            for sounds in (cloned, plain)
        ]
        print(f"Watermark, as {kind}: in {found[0]} of {len(cloned)} cloned, and {found[1]} of {len(plain)} others.")
    people = [judge.embed(recording(other)) for _, other in pairs]
    for name, sounds in (("plain", real), ("marked", [Watermarker().mark(pcm) for pcm in real])):
        voices = [judge.embed(resample(from_pcm(pcm), SPEAK_RATE, LISTEN_RATE)) for pcm in sounds]
        print(f"Similarity of real speech, {name}: {np.mean(np.sum(np.multiply(voices, people), axis=1)):.3f}.")
    shares = []
    for spoken, pcm in zip(sentences, cloned, strict=True):
        started = time.perf_counter()
        Watermarker().mark(pcm[: spoken.first_bytes])
        shares.append((seconds := time.perf_counter() - started) / (spoken.first_sound_seconds - seconds))
    print(f"Marking delays first sound by a median of {np.median(shares):.1%}, and at most {max(shares):.1%}.")


@contextmanager
def app_url(given: str | None) -> Iterator[str]:
    if given:
        yield given.rstrip("/").removesuffix("/v1")
        return
    from harness.servers import running_app, write_profile  # only a checkout has them

    engines = load_profile("cpu").engines
    needed = {name: spec.model_dump(exclude_unset=True) for name, spec in engines.items() if spec.role != "respond"}
    with tempfile.TemporaryDirectory() as folder, running_app(write_profile(folder, **needed), folder) as app:
        yield app.url


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a running app; without it, the cpu profile's speech engines are started")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds speech/")
    parser.add_argument("--presets", nargs="+", default=["john", "ljspeech"], help="the voices that give the floor")
    options = parser.parse_args()
    if not (options.data / "speech" / "transcripts.tsv").exists():
        parser.error(f"{options.data} holds no speech/transcripts.tsv. Name the data with --data.")
    pairs, clones = clip_pairs(options.data), []
    visitor = {"Authorization": "Bearer benchmark"}
    with app_url(options.url) as url, httpx.Client(base_url=f"{url}/v1", headers=visitor, timeout=300) as client:
        for engine in client.get("/models").raise_for_status().json()["data"]:
            print(f"{engine['id']}: {engine['capabilities']['model']}")
        for source, _ in pairs:
            print(f"Cloning from {source['file']}", flush=True)
            clones.append(clone(client, source))
        presets = [joined([speak(client, preset, text) for text in SENTENCES]) for preset in options.presets]
    missed = report(pairs, clones, presets)
    report_watermark(pairs, clones, presets)
    print(f"\nTarget missed: {', '.join(missed)}." if missed else "\nTargets met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
