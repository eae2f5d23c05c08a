"""What working ahead takes off the wait: python -m benchmarks.working_ahead [PROFILE].

Each part is switched off in turn, in a booth of its own so that no cache is shared. Without a profile, the engines are
stand-ins as quick as a GPU.
"""

import asyncio
import statistics
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from backend.config.profile import load_profile
from backend.sessions.turn_taker import TurnTaker
from backend.turns.ahead.prepared_speech import PreparedSpeech
from benchmarks.hall import PLAIN, play, said_by_piper
from benchmarks.web_process import stand_ins
from harness.asking import ask, clip
from harness.hall import levelled
from harness.samples import RATE, silence, speech, wav_bytes
from tests.fakes import app_with

QUESTIONS = {
    "for the model": [line.partition("\t")[0] for line in PLAIN.read_text().splitlines()[1::7]],
    "for the booth": ["Are you a robot?", "What is your name?", "What can you do?"],
}
PARTS = {
    "everything on": (nullcontext(), QUESTIONS),
    "no early turns": (patch.object(TurnTaker, "respond_early"), ["for the model"]),
    "no prepared speech": (patch.object(PreparedSpeech, "find", return_value=None), ["for the booth"]),
}


def wait(app, said):
    line = asyncio.run(play(app.url, "semantic_vad", np.concatenate([silence(0.3), said, silence(4)])))
    return line.first_sound(0.3 + len(said) / RATE) or np.inf


def wait_by_button(app, text):
    audio = {"modalities": ["text", "audio"], "audio": {"voice": "default", "format": "wav"}}
    question = clip(wav_bytes(said_by_piper(app.url, text, "cori")))
    return ask(app.client(), question, model="showcase", **audio).omnibooth["timings"]["first_sound"]


def main(folder, profile):
    if profile:
        engines = load_profile(profile).engines
        roles = ("listen", "respond", "speak")
        specs = dict(next(each for each in engines.items() if each[1].role == role) for role in roles)
    clips = {} if profile else {"for the model": [levelled(speech("sky.flac"))] * 3}
    for title, (switch, kinds) in list(PARTS.items())[: None if profile else 2]:  # the others skip remote engines
        with (
            switch,
            app_with(folder, {}, specs=specs, ready=False) if profile else app_with(folder, stand_ins()) as app,
        ):
            app.run(app.fleet.changed.until(lambda: all(each.status.state == "ready" for each in app.booth.engines())))
            app.run(app.booth.until_prepared())
            clips = clips or {
                kind: [said_by_piper(app.url, text, "john") for text in texts] for kind, texts in QUESTIONS.items()
            }
            app.run(asyncio.sleep(10 if profile else 0))  # for the prepared speech
            for kind in (each for each in kinds if each in clips):
                waits = [wait(app, said) for said in clips[kind]]
                print(f"{title}, questions {kind}: median {statistics.median(waits):.2f} s of", np.round(waits, 2))
            if profile and "for the booth" in kinds:
                waits = [wait_by_button(app, text) for text in QUESTIONS["for the booth"]]
                print(f"{title}, the same by push-to-talk: median {statistics.median(waits):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), "".join(sys.argv[1:2]))
