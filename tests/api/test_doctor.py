"""omnibooth doctor says "Ready" only of a booth that works."""

import re
import socket

import pytest

from backend.media.audio import decode_audio
from backend.media.output import to_pcm
from harness.samples import example
from harness.servers import cpu_engines, free_port, run_command, write_profile
from tests.fakes import fake_listener, fake_responder, fake_speaker, tone
from tests.hubs import gated_hub

pytestmark = pytest.mark.slow


@pytest.fixture
def doctor(tmp_path):
    fakes = []

    def run(*flags, variables=None, **engines):
        for name, engine in engines.items():
            if not isinstance(engine, dict):
                fakes.append(engine.start())
                engines[name] = engine.spec().model_dump(exclude_unset=True)
        where = ["--profile", write_profile(tmp_path, **engines), "--data-dir", tmp_path, "--port", str(free_port())]
        done = run_command("doctor", *where, *flags, **variables or {})
        assert done.returncode == ("Ready" not in done.stdout), done.stdout + done.stderr
        return done.stdout

    yield run
    for fake in fakes:
        fake.stop()


def failures(said):
    return re.findall("^FAIL (.*?):", said, re.MULTILINE)


def test_real_models_pass_and_what_they_said_is_printed(doctor, cpu_app, client, tmp_path):
    (tmp_path / "show.toml").write_text('[[examples]]\nlabel = "What is the capital of Italy?"')
    served = {"kind": "remote", "urls": [f"{cpu_app.url}/v1"]}
    said = doctor(
        *("--showcase", tmp_path / "show.toml"),
        ears={"role": "listen", "model": "whisper", **served},
        chat={"role": "respond", "model": "smolvlm", "family": "smolvlm", **served},
        voice={"role": "speak", "model": "piper", "family": "openai-speech", "voices": ["ljspeech"], **served},
    )
    assert failures(said) == [], said
    for finding in (
        "ears.*capital of France",
        "chat.*spoken.*Paris",
        "chat.*picture.*[Rr]ed",
        "voice.*heard as.*morning",
    ):
        assert re.search(f"ok   Engine {finding}", said), said
    assert re.search("ok   Example.*Rome", said)


def test_a_profile_with_nothing_but_piper_is_not_ready(doctor):
    assert failures(doctor(**cpu_engines("piper"))) == ["Tab talk", "Tab pictures"]


def test_wrong_words_a_repeated_question_and_a_hum_all_fail(doctor):
    said = doctor(
        ears=fake_listener("Thanks for watching!"),
        parrot=fake_responder("What is the capital of France? What color is the house?", family="gemma4"),
        hum=fake_speaker(lambda _: [tone(2)]),
    )
    assert failures(said) == ["Engine ears", "Engine parrot", "Engine parrot", "Engine hum"]


def test_speech_with_other_words_fails(doctor):
    other_words = to_pcm(decode_audio(example("sky.flac").read_bytes(), 30, 24_000))
    said = doctor(**cpu_engines("whisper"), voice=fake_speaker(lambda _: [other_words]))
    assert re.search("FAIL Engine voice.*heard as 'Why is the sky blue", said)


def test_a_showcase_with_files_that_cannot_be_shown_fails_by_name(doctor, tmp_path):
    for name in ("logo.png", "question.wav"):
        (tmp_path / name).write_text("<html>404</html>")
    (tmp_path / "show.toml").write_text('logo = "logo.png"\n[[examples]]\nlabel = "Hi"\naudio = "question.wav"')
    said = doctor("--showcase", tmp_path / "show.toml", chat=fake_responder("Paris."))
    assert "Showcase" in failures(said)
    assert re.search(
        r"line 1.*logo.png is not a picture.*line 4.*question.wav: This file cannot be read as audio", said
    )


def test_a_taken_port_and_a_server_that_is_down_are_named(doctor):
    chat = fake_responder().spec().model_dump(exclude_unset=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = doctor("--port", str(taken.getsockname()[1]), chat=chat)
    assert re.search(r"FAIL Port.*--port(.|\n)*FAIL Engine chat.*Check that it runs", said)


def test_a_gated_model_is_found_without_downloading(doctor, tmp_path):
    with gated_hub(tmp_path) as variables:
        said = doctor(variables=variables, chat={"role": "respond", "kind": "embedded", "model": "maker/gated"})
    assert re.search("FAIL Model of chat.*gated.*HF_TOKEN", said)


def test_a_key_pasted_in_place_of_its_variable_is_not_repeated(doctor, tmp_path):
    far = {"role": "respond", "kind": "remote", "model": "a", "urls": ["http://127.0.0.1:1"], "api_key_env": "my-key-1"}
    said = doctor("--report", tmp_path / "report.txt", far=far)
    assert "api_key_env" in said and "my-key-1" not in said + (tmp_path / "report.txt").read_text()


def test_the_report_has_what_a_bug_report_needs_and_no_secret(doctor, tmp_path):
    # This llama-server tells its secrets, as a real one's log may.
    (server := tmp_path / "llama-server").write_text('#!/bin/sh\necho "error: $* $LLAMA_API_KEY $HF_TOKEN $THEIRS"')
    server.chmod(0o755)
    (tmp_path / "model.gguf").touch()
    secrets = ["booth-key-1", "hunter2pass", "hub-token-3", "remote-key-4", "flag-key-5", "login-6", "signed-7"]
    far = f"http://me:login-6@127.0.0.1:{free_port()}/v1?sig=signed-7"
    doctor(
        *("--report", tmp_path / "report.txt", "--api-key", "booth-key-1", "--auth", "me:hunter2pass"),
        variables={"PATH": str(tmp_path), "HF_TOKEN": "hub-token-3", "THEIRS": "remote-key-4"},
        llama={"role": "respond", "kind": "llama.cpp", "model": str(tmp_path), "args": ["--hf-token flag-key-5"]},
        far={"role": "respond", "kind": "remote", "model": "a", "urls": [far], "api_key_env": "THEIRS"},
        near=fake_responder("Paris."),
    )
    report = (tmp_path / "report.txt").read_text()
    for wanted in (r"gradio \d", r"\d cores", "Launched as: .*--ctx-size", r"warm-up \d", "llama.log ==\n.*error: --"):
        assert re.search(wanted, report), wanted
    assert [secret for secret in secrets if secret in report] == []
    assert not re.search("[0-9a-f]{48}", report)  # the key between the app and its engines
