"""Clips to measure listeners on: people's orders, and short questions that Kokoro says in five languages."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from backend.config.profile import load_profile
from backend.hub.files import derived
from backend.media.audio import SPEAK_RATE, decode_audio, resample
from harness.hall import babble, levelled
from harness.samples import RATE, shared, silence

SAID = {
    "en": "Yes.|No.|Stop.|Okay.|Thanks.|Hello.|Why?|Blue.|How much is it?|Can I try one today?|Go on.",
    "es": "Sí.|No.|Gracias.|Hola.|Vale.|¿Cuánto cuesta?|¿Puedo probar una bici hoy?|¿Dónde está la estación?",
    "fr": "Oui.|Non.|Merci.|Bonjour.|D'accord.|Combien ça coûte ?|Je voudrais un café.|Le parking est ouvert ?",
    "it": "Sì.|No.|Grazie.|Ciao.|Perché?|Quanto costa?|Posso provare una bici oggi?|Vorrei un cappuccino.",
    "pt": "Sim.|Não.|Obrigado.|Olá.|Claro.|Quanto custa?|Posso testar uma bicicleta hoje?|Onde fica a estação?",
}
_VOICES = {
    "en": "af_heart bm_george",
    "es": "ef_dora em_alex",
    "fr": "ff_siwis",
    "it": "if_sara im_nicola",
    "pt": "pf_dora pm_alex",
}
_FIGURES = {"8": "eight", "12": "twelve", "16": "sixteen", "20": "twenty", "oz": "ounce"}


@dataclass(frozen=True, eq=False)
class Spoken:
    samples: np.ndarray
    phrases: tuple[str, ...]
    language: str = "en"

    def is_whole_in(self, heard):
        return all(f" {plain(phrase)} " in f" {plain(heard)} " for phrase in self.phrases)


def plain(text):
    return " ".join(_FIGURES.get(word, word) for word in re.findall(r"\d+|[^\W\d]+", text.lower()))


def orders(for_tuning, decibels_below=None):
    """Every second order, with five talkers that many decibels below it."""
    folder, rng = shared("data/orders"), np.random.default_rng(for_tuning)
    with (folder / "orders.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[not for_tuning :: 2]
    for row in rows:
        samples = _between_silences(levelled(decode_audio((folder / row["file"]).read_bytes(), 60)))
        noise = (
            0 if decibels_below is None else np.resize(babble(rng, len(samples) / RATE, decibels_below), len(samples))
        )
        yield Spoken(samples + noise, tuple(row["phrases"].split("|")))


def babble_alone(for_tuning, count=20):
    rng = np.random.default_rng(10 + for_tuning)
    return [Spoken(babble(rng, rng.uniform(2, 8), 0), ()) for _ in range(count)]


def synthetic():
    clips = np.load(derived("spoken-questions-2", _synthesise) / "clips.npz")
    return [Spoken(clips[key], (key.split("|")[2],), key.split("|")[0]) for key in clips]


def _synthesise(target):
    from backend.worker.voice_match import kokoro, packs, phonemes

    model, _, revision = (spec := load_profile("cpu").engines["clone"]).fallback.partition("@")
    voice = kokoro.Kokoro(model, print, revision)
    all_packs = packs.load_packs(spec.model_copy(update={"model": model, "revision": revision}), print)
    clips = {}
    for language, texts in SAID.items():
        for name, text in ((name, text) for name in _VOICES[language].split() for text in texts.split("|")):
            plan = voice.plan(" ".join(phonemes.phrases_of(text, 200, language)), all_packs[packs.PRESETS.index(name)])
            clips[f"{language}|{name}|{text}"] = _between_silences(resample(voice.sound(plan), SPEAK_RATE, RATE))
    np.savez(target / "clips.npz", **clips)


def _between_silences(samples):
    return np.concatenate([silence(0.3), samples, silence(0.3)])
