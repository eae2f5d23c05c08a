"""The assistant on real models: the default booth's, and the example showcase as the README runs it."""

import re
import shlex

import pytest

from backend.config.showcase import load_showcase
from harness.asking import answer, as_wav, ask, ask_aloud, clip, say, transcribe, user
from harness.servers import ROOT, cpu_engines, run_command, running_app, write_profile


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Am I chatting with a real person here?", "an AI"),
        ("And what do they call you?", "Omnibooth"),
        ("Got any idea what the time is?", "no clock"),
        ("Will it be raining in Leeds tonight?", "don't know the weather"),
        ("Could you order me a cab?", "can't|cannot|unable|not able|don't have"),
        ("Es-tu un humain ?", "pas une personne"),
        ("Is this chat stored anywhere?", "only in memory, for up to an hour"),
        ("What is the capital of France?", "Paris"),
        ("What time of year do leaves fall?", "(?i)autumn|fall"),
    ],
)
def test_the_default_booth_knows_what_it_is_and_leaves_other_questions_to_the_model(client, question, words):
    assert re.search(words, answer(client, question, model="showcase"))


@pytest.mark.slow
def test_the_default_booth_remembers_its_visitor_past_its_own_sentences(client):
    history = []
    for question, words in [
        ("Hi, my name is Anna.", "Anna"),
        ("Are you a robot?", "I'm software"),
        ("I live in Boston.", "^(?!I can't book|I'm Omnibooth)"),
        ("What is my name?", "(?i)(your name is|you are|you're|you told me.*) Anna"),
        ("What is the capital of Italy?", "^(?!.*Omnibooth).*Rome"),
    ]:
        reply = answer(client, question, model="showcase", history=history)
        assert re.search(words, reply), question
        history += [user(question), {"role": "assistant", "content": reply}]


def readme_flags(command):
    (arguments,) = re.findall(rf'^make run ARGS="({command}.*)"', (ROOT / "README.md").read_text(), re.MULTILINE)
    return [ROOT / flag if flag.startswith("examples/") else flag for flag in shlex.split(arguments)]


@pytest.mark.slow
def test_the_readmes_rehearsal_reaches_the_targets_and_exits_with_1_on_a_miss(tmp_path):
    run = run_command(*readme_flags("rehearse"), "--profile", "cpu-large", "--data-dir", tmp_path)
    scores = [int(right) / int(of) for right, of in re.findall(r"rightly: (\d+) of (\d+)", run.stdout)]
    assert min(scores) >= 0.8 and len(scores) == 2, run.stdout + run.stderr
    assert run.returncode == ("MISS" in run.stdout)
    assert re.search(r"ok +How fast does it go\?\n.*25 km/h.*\n +\(facts.md.* s\)", run.stdout)


@pytest.mark.slow
def test_the_readmes_showcase_hears_its_brand_and_answers_from_its_sheet(tmp_path):
    profile = write_profile(tmp_path, **cpu_engines("whisper", "piper"))
    with running_app(profile, tmp_path, *readme_flags("--showcase")) as app:
        client = app.client()

        def heard(text):
            return ask(client, clip(say(client, text, "ljspeech")), model="showcase").omnibooth["heard"]

        # Speech is sampled, so one try in six or so is lost. docs/accuracy.md has the figure.
        assert any("Tolvane" in heard("Tell me about the Tolvane Ridgeway.") for _ in range(5))
        assert not re.search("Tolvane|Pedalink", heard("How long is the warranty?"))
        first, second = (
            answer(client, each.question, model="showcase")
            for each in load_showcase(ROOT / "examples/bike/showcase.toml").examples
        )
        assert "110 km" in first and "stand C7" in second


@pytest.mark.slow
def test_a_question_in_spanish_is_heard_and_answered_aloud_in_spanish(client):
    question = say(client, "Dime la verdad: ¿estoy hablando con una persona real?", language="es")
    turn = ask_aloud(client, clip(question), model="showcase")
    assert "no una persona" in turn.text and turn.notes == []
    assert "inteligencia artificial" in transcribe(client, as_wav(turn.pcm)).lower()
