"""Whether Piper says what the normaliser wrote, by a recogniser with no language model. See docs/voices.md."""

import re
import tempfile
from pathlib import Path

import jiwer
from transformers import pipeline

from backend.media.audio import decode_audio
from harness.asking import say
from harness.servers import cpu_engines, running_app, write_profile

READINGS = {
    "We know 14 - 6 = 8.": "we know fourteen minus six equals eight",
    "Allow 10–15 minutes.": "allow ten to fifteen minutes",
    "It raised $2-4 billion.": "it raised two to four billion dollars",
    "Take \\frac{3}{4} of it.": "take three over four of it",
    "Louis XIV was king.": "louis the fourteenth was king",
    "Read Chapter IX first.": "read chapter nine first",
    "Your code is 759312.": "your code is seven five nine three one two",
    "We start at 10:00.": "we start at ten o'clock",
    "It is due 2026-07-21.": "it is due july twenty first twenty twenty six",
    "It does 80 km/h.": "it does eighty kilometres per hour",
    "The room has 45 m².": "the room has forty five square metres",
    "Run `make test` again.": "run make test again",
}

if __name__ == "__main__":
    hear, heard = pipeline("automatic-speech-recognition", "facebook/wav2vec2-base-960h"), []
    with tempfile.TemporaryDirectory() as folder:
        profile = write_profile(folder, **cpu_engines("piper"))
        with running_app(profile, Path(folder, "data")) as app:
            for text in READINGS:
                words = hear(decode_audio(say(app.client(), text, "ljspeech"), 60))["text"]
                heard.append(re.sub(r"meters\b", "metres", words.lower()))
                print(f"{text} -> {heard[-1]}")
    print(f"Character error rate: {jiwer.cer(list(READINGS.values()), heard):.1%}")
