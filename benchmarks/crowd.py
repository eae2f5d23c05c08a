"""What heavy and greedy clients cost the web process and another visitor. See docs/performance.md."""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from harness.asking import answer, ask, clip, image
from harness.crowds import (
    LONG_TEXT,
    all_at_once,
    heavy_bodies,
    large_messages,
    long_requests,
    silent_lines,
    watching_memory,
)
from harness.hall import questions
from harness.realtime_client import open_line
from harness.samples import RATE, speech, wav_bytes
from harness.servers import running_app


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def first_sounds(app):
    client = app.client()

    def spoken_question():
        audio = {"voice": "ljspeech", "format": "pcm16"}
        with ask(client, clip("sky.flac"), stream=True, modalities=["text", "audio"], audio=audio) as stream:
            next(chunk for chunk in stream if getattr(chunk.choices[0].delta, "audio", None))

    def read_aloud():
        options = {"model": "default", "voice": "ljspeech", "response_format": "pcm", "stream_format": "audio"}
        with client.audio.speech.with_streaming_response.create(input="Welcome to our stand.", **options) as sound:
            next(sound.iter_bytes(2))

    def hands_free():
        with open_line(app) as line:
            line.speak(speech("sky.flac"))
            line.until("output_audio.delta")

    def median(work):
        return statistics.median(time.sleep(0.7) or timed(work) for _ in range(5))

    return [median(work) for work in (spoken_question, read_aloud, hands_free)]


def measure_long_recordings(app):
    """A spoken question every three seconds, beside six people's recordings of 260 s."""
    audio = {"voice": "ljspeech", "format": "pcm16"}
    talk = np.concatenate([each.samples for each in questions(False)])
    recording = wav_bytes(np.resize(talk, 260 * RATE))

    def question():
        with ask(app.client(), clip("sky.flac"), stream=True, modalities=["text", "audio"], audio=audio) as stream:
            next(chunk for chunk in stream if getattr(chunk.choices[0].delta, "audio", None))

    def six(pool):
        def one(at):
            app.client(f"long-{at}").audio.transcriptions.create(model="whisper", file=("a.wav", recording))
            return round(time.monotonic() - began)

        began = time.monotonic()
        return [pool.submit(one, at) for at in range(6)]

    alone = statistics.median(time.sleep(1) or timed(question) for _ in range(5))
    with ThreadPoolExecutor(6) as pool:
        print("By themselves, the six end after", sorted(each.result() for each in six(pool)), "s")
        running, waits = six(pool), []
        while not all(each.done() for each in running):
            time.sleep(3)
            waits.append(timed(question) / alone)
        print("Beside questions, after", sorted(each.result() for each in running), "s")
    print(f"A question waits {statistics.median(waits):.1f}x as long as alone, and at most {max(waits):.1f}x")


def measure_fairness(app):
    alone = first_sounds(app)
    print(
        "| Beside | A spoken question | Read aloud | Hands-free |\n| Nobody |", *(f"{each:.2f} s |" for each in alone)
    )
    story = {"messages": [{"role": "user", "content": "Write a very long story."}], "max_tokens": 500, "stream": True}
    for title, greedy in {
        "64 long speech requests": long_requests(app.url, 64),
        "64 streamed ones": long_requests(app.url, 64, input=LONG_TEXT, stream=True),
        "64 long chat requests": long_requests(app.url, 64, "chat/completions", **story),
        "64 silent lines": silent_lines(app.url, 64),
    }.items():
        with greedy:
            time.sleep(3)
            ratios = (f"{beside / quiet:.1f}x |" for beside, quiet in zip(first_sounds(app), alone, strict=True))
            print(f"| {title} |", *ratios)


def measure_memory(app):
    bodies = heavy_bodies()
    loads = {f"20 of {title}": lambda body=body: all_at_once(app.url, [body] * 20) for title, body in bodies.items()}
    loads["20 Realtime messages of 49 MB"] = lambda: large_messages(app.url, 20)
    questions = (f"Name {number} birds." for number in range(100))

    def visit():
        answer(app.client(), image("house.png"), next(questions), max_tokens=1)

    visit()
    print(f"\nA question about a picture takes {timed(visit):.1f} s alone.")
    print("| At once | Outcomes | Seconds | Growth | Kept | That question |")
    for title, works in {**{title: [work] for title, work in loads.items()}, "All of these": loads.values()}.items():
        with watching_memory(app.process.pid) as memory, ThreadPoolExecutor(4) as pool:
            began, running = time.monotonic(), [pool.submit(work) for work in works]
            time.sleep(2)
            beside, outcomes = timed(visit), [dict(each.result()) for each in running]
        seconds = time.monotonic() - began
        time.sleep(1)
        sizes = f"{memory.growth:.0f} MB | {memory.kept():.0f} MB"
        print(f"| {title} | {outcomes} | {seconds:.0f} | {sizes} | {beside:.1f} s |")


PARTS = {"fairness": measure_fairness, "long": measure_long_recordings, "memory": measure_memory}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_app("cpu", folder) as booth:
        for name, measure in PARTS.items():
            if name in (sys.argv[1:] or [name]):
                measure(booth)
