"""Makes assets/voices from Piper's presets: python -m benchmarks.make_bundled_voices URL-OF-A-RUNNING-APP."""

import sys

import openai

from assets import ASSETS
from backend.gate.jobs import Reference
from backend.voices.reference import WHOLE_UP_TO_SECONDS, choose_excerpt, says_the_same
from backend.voices.voice import Voice, to_file

TEXT = (
    "Good morning, and welcome. Please come in, make yourself comfortable, and ask me whatever you would like to know."
)
PRESETS = {"Ada": "cori", "Iris": "ljspeech", "Milo": "john"}

if __name__ == "__main__":
    audio = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="none").audio
    for name, preset in PRESETS.items():
        wav = audio.speech.create(model="default", voice=preset, input=TEXT, response_format="wav").content
        piece = choose_excerpt(wav, 60, 3, WHOLE_UP_TO_SECONDS)
        heard = audio.transcriptions.create(model="default", file=piece.wav).text
        print(f"{name}: {heard}")
        if not says_the_same(TEXT, heard):
            sys.exit("Piper slurred that. Run this again.")
        voice = Voice(name.lower(), name, Reference(piece.wav, TEXT), "synthetic", created=0)
        (ASSETS / "voices" / f"{voice.id}.json").write_bytes(to_file(voice))
