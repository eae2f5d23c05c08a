"""cpu-large's two listeners together, beside whisper-base alone: python -m benchmarks.listening [--tuning]."""

import argparse
import tempfile
import time
from itertools import groupby

import openai

from backend.config.profile import load_profile
from backend.media.output import to_wav
from harness import spoken
from harness.samples import RATE
from harness.servers import running_app, write_profile


def hear(client, clip, model):
    started = time.perf_counter()
    try:
        text = client.audio.transcriptions.create(model=model, file=("clip.wav", to_wav(clip.samples, RATE))).text
    except openai.BadRequestError as error:
        assert error.code == "no_speech", error
        text = ""
    return text, time.perf_counter() - started


def compare(client, title, clips, is_verbose):
    """A clip with no phrases is right if it yields no words."""
    right, seconds = {"default": 0, "whisper": 0}, {"default": 0.0, "whisper": 0.0}
    for clip in clips:
        for model in right:
            text, took = hear(client, clip, model)
            is_right = clip.is_whole_in(text) if clip.phrases else not text
            right[model], seconds[model] = right[model] + is_right, seconds[model] + took
            if is_verbose and model == "default" and not is_right:
                print("   ", clip.phrases, repr(text))
    ratio = seconds["default"] / seconds["whisper"]
    print(f"| {title} | {len(clips)} | {right['default']} | {right['whisper']} | {ratio:.2f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the half that the thresholds were set on")
    is_tuning = parser.parse_args().tuning
    engines = load_profile("cpu-large").engines
    listeners = {name: spec.model_dump(exclude_unset=True) for name, spec in engines.items() if spec.role == "listen"}
    sets = {
        "Orders in quiet": list(spoken.orders(is_tuning)),
        "Orders in babble 5 dB down": list(spoken.orders(is_tuning, 5)),
        "Babble alone": spoken.babble_alone(is_tuning),
        **{f"Synthetic, {key}": list(clips) for key, clips in groupby(spoken.synthetic(), lambda each: each.language)},
    }
    print("| | Clips | Both: right | whisper-base: right | Time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, running_app(write_profile(folder, **listeners), folder) as app:
        for title, clips in sets.items():
            compare(app.client(), title, clips, is_tuning)


if __name__ == "__main__":
    main()
