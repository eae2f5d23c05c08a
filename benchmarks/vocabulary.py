"""How well a brand's name is heard: `python -m benchmarks.vocabulary`."""

import tempfile
from pathlib import Path

from backend.config.profile import load_profile
from harness.servers import running_app, write_profile

NAMES = ("Quellora", "Brewlink", "Tolvane", "Halmora", "Orrenby", "Xyntra")
WITH_A_NAME = ("How much does the {} cost?", "Tell me about {}.", "Is {} any good?", "Where can I buy a {} today?")
# The first of these are chosen for sounding like the names.
WITHOUT = (
    *("Is there a blue link on the page?", "Can I brew a drink with it?", "Do I pay a toll on the train?"),
    *("How much does the aurora cost?", "Is Laura here today?", "Tell me more about it.", "Is it an orange bee?"),
    *("Does it cost extra?", "What is the quality like?", "Is the weather vane included?", "Tell me about Kelowna."),
    *("What is the capital of France?", "How long is the warranty?", "Where can I buy one today?"),
    *("How long does brewing take?", "Tell me about cholera.", "Where can I buy a towel today?", "Is it signed for?"),
)
VOICES = ("ljspeech", "john", "cori")


def measure_vocabulary(folder, *listeners):
    """Each name in 4 sentences and 3 voices, with all the names in the vocabulary at once."""
    (showcase := folder / "showcase.toml").write_text(f"vocabulary = {list(NAMES)}\nlanguages = ['en']")
    engines = load_profile("cpu-large").engines
    profile = write_profile(
        folder, **{name: engines[name].model_dump(exclude_unset=True) for name in (*listeners, "piper")}
    )
    with running_app(profile, folder / "data", "--showcase", showcase) as app:

        def heard(text, voice):
            wav = app.client().audio.speech.create(model="default", input=text, voice=voice, response_format="wav")
            return app.client().audio.transcriptions.create(model="default", file=wav.content, language="en").text

        for name in NAMES:
            tries = [heard(sentence.format(name), voice) for sentence in WITH_A_NAME for voice in VOICES]
            print(f"{name}: {sum(name in text for text in tries)} of 12", [text for text in tries if name not in text])
        tries = [heard(sentence, voice) for sentence in WITHOUT for voice in VOICES]
        wrong = [text for text in tries if any(name in text for name in NAMES)]
        print(f"A name where none was said: {len(wrong)} of {len(tries)}", wrong)


def main():
    with tempfile.TemporaryDirectory() as folder:
        measure_vocabulary(Path(folder), "whisper")
        measure_vocabulary(Path(folder), "parakeet", "whisper")


if __name__ == "__main__":
    main()
