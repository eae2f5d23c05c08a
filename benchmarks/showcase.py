"""How well the showcase answers: from documents, and with a brand's name. See docs/accuracy.md."""

import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

from backend.config.profile import load_profile
from backend.showcase.question_files import MUST_DECLINE, read_questions
from harness.documents import DOCUMENTS, write_manual
from harness.samples import SHARED
from harness.servers import ROOT, cpu_engines, running_app, write_profile

DECLINE = "Not here."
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


def ask(client, content):
    began = time.monotonic()
    reply = client.chat.completions.create(model="showcase", messages=[{"role": "user", "content": content}])
    return reply.choices[0].message.content, reply.omnibooth, time.monotonic() - began


def sheets(folder):
    manual = write_manual(folder)
    yield "Bike", ROOT / "examples/bike/facts.md", ROOT / "examples/bike/questions.tsv"
    yield "Payroll", DOCUMENTS / "payroll.md", DOCUMENTS / "payroll.tsv"
    yield "Projector", DOCUMENTS / "projector.txt", DOCUMENTS / "projector.tsv"
    if (kettle := SHARED / "data/documents/kettle.md").exists():
        yield "Kettle", kettle, kettle.with_suffix(".tsv")
    yield "Manual", manual, folder / "manual_tuning.tsv"
    yield "Mower, not tuned on", DOCUMENTS / "mower.md", DOCUMENTS / "mower.tsv"
    yield "Manual, other questions, not tuned on", manual, folder / "manual.tsv"


def measure_documents(folder, answers):
    print(f"\n| {answers} | Right | Declined | Worded by the model | Invented figures | Median | Slowest |")
    profile = write_profile(folder, **cpu_engines("smollm"))
    for title, document, questions in sheets(folder):
        keys = f"documents = ['{document}']\nanswers = '{answers}'\ndecline = '{DECLINE}'"
        (showcase := folder / "showcase.toml").write_text(keys)
        marks, seconds, worded, invented = {True: [], False: []}, [], 0, 0
        with running_app(profile, folder / "data", "--showcase", showcase) as app:
            client = app.client()
            for question in read_questions(questions):
                answer, extras, took = ask(client, question.text)
                marks[question.expected != MUST_DECLINE].append(right := question.is_met_by(answer, DECLINE in answer))
                seconds.append(1000 * took)
                cited = " ".join(f"{source['section']} {source['text']}" for source in extras["sources"])
                worded += (is_worded := bool(cited) and answers == "compose" and answer[-40:] not in cited)
                invented += bool({*re.findall(r"\d+", answer)} - {*re.findall(r"\d+", cited)})
                if not right or is_worded:
                    print(f"    {'' if right else 'MISS '}{question.text} -> {answer}")
        scores = " | ".join(f"{sum(marks[kind])} of {len(marks[kind])}" for kind in (True, False))
        times = f"{statistics.median(seconds):.0f} ms | {max(seconds):.0f} ms"
        print(f"| {title} | {scores} | {worded} | {invented} | {times} |")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["quote", "compose", "vocabulary"])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        for answers in ("quote", "compose"):
            if only in (None, answers):
                measure_documents(Path(folder), answers)
        if only in (None, "vocabulary"):
            measure_vocabulary(Path(folder), "whisper")
            measure_vocabulary(Path(folder), "parakeet", "whisper")


if __name__ == "__main__":
    main()
