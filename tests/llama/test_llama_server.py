"""The app launches a real llama-server, and is used through its own routes."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import openai
import pytest

from harness.asking import answer, as_wav, ask, ask_aloud, clip, image, talk_of, transcribe, user, words
from harness.servers import cpu_engines, free_port, run_command, running_app, wait_until, write_profile
from tests.hubs import hub_with
from tests.llama.conftest import MODELS, VARIABLES, on_llama_cpp

pytestmark = pytest.mark.llama
CAPITALS = {"France": "paris", "Italy": "rome", "Japan": "tokyo", "Germany": "berlin"}
LONG = {"stream": True, "max_tokens": 2000}
STORY = "Write a very long story about a dragon, in ten chapters."


def capabilities(app, name):
    return next(model.capabilities for model in app.client().models.list() if model.id == name)


def slots(app):
    """What the server itself says of its slots."""
    server = app.engine_process("chat")
    key = {"Authorization": f"Bearer {server.environ()['LLAMA_API_KEY']}"}
    return httpx.get(f"http://127.0.0.1:{server.cmdline()[-1]}/slots", headers=key, timeout=60).json()


def busy_slots(app):
    return sum(slot["is_processing"] for slot in slots(app))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    chat = on_llama_cpp(shutil.copytree(MODELS / "smolvlm", folder / "my model"), context=2048)
    profile = write_profile(folder, chat=chat, **cpu_engines("whisper", "piper"))
    with running_app(profile, folder / "data", env=VARIABLES) as app:
        yield app


@pytest.mark.smoke
def test_a_spoken_question_about_a_picture_is_answered_aloud(app):
    turn = ask_aloud(app.client(), image("house.png"), clip("colour.flac"))
    assert "house" in words(turn.heard)
    assert "red" in words(turn.text)
    assert "red" in words(transcribe(app.client(), as_wav(turn.pcm)))


@pytest.mark.smoke
def test_its_family_and_limits_are_read_from_the_server_whatever_the_files_are_called(app):
    read = capabilities(app, "chat")
    assert (read["family"], read["max_pictures"], read["max_clips"], read["context_tokens"]) == ("smolvlm", 4, 0, 2048)


@pytest.mark.smoke
def test_the_server_listens_on_loopback_and_wants_the_apps_key(app):
    server = app.engine_process("chat")
    assert {each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    assert httpx.post(f"http://127.0.0.1:{server.cmdline()[-1]}/v1/chat/completions", json={}).status_code == 401


def test_typed_control_tokens_stay_text(app):
    def cost(text):
        return ask(app.client(), text, max_tokens=1).usage.prompt_tokens - ask(app.client(), "a").usage.prompt_tokens

    assert all(cost(token) > 2 for token in ("<end_of_utterance>", "<image>", "<|im_start|>", "<__media__>"))


def test_a_prompt_that_the_server_finds_too_long_loses_its_oldest_turns_with_a_note(app):
    # Random letters take more tokens than the gate guesses.
    letters = "".join(np.random.default_rng(0).choice(list("qzxjvkw"), 3500))
    history = [user(letters), {"role": "assistant", "content": "Yes."}] * 2
    assert "no longer fits" in ask(app.client(), "Hello?", history=history, max_tokens=1).omnibooth["notes"][0]


def test_four_visitors_are_served_at_once_and_each_gets_their_own_answer(app):
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda country: answer(app.client(country), f"What is the capital of {country}?"), CAPITALS)
        assert [city in words(reply) for city, reply in zip(CAPITALS.values(), replies, strict=True)] == [True] * 4
        streams = list(pool.map(lambda visitor: ask(app.client(visitor), STORY, **LONG), CAPITALS))
    assert busy_slots(app) == 4
    for stream in streams:
        stream.close()


def test_stop_takes_the_request_off_the_server(app):
    wait_until(lambda: not busy_slots(app))
    with ask(app.client(), STORY, **LONG) as stream:
        next(stream)
        (slot,) = (slot["id"] for slot in slots(app) if slot["is_processing"])
    wait_until(lambda: not busy_slots(app))
    assert slots(app)[slot]["next_token"][0]["has_next_token"], "it wrote on to the end"


def test_a_killed_server_ends_its_stream_clearly_and_the_next_turn_waits_for_a_new_one(app):
    server = app.engine_process("chat")
    with ask(app.client(), STORY, **LONG) as stream, pytest.raises(openai.APIError, match="stopped in the middle"):
        next(stream)
        server.kill()
        list(stream)
    assert "paris" in words(answer(app.client(), "What is the capital of France?"))
    assert app.engine_process("chat").pid != server.pid


def test_tiny_gemma_4_and_ultravox_hear_whole_clips_and_gemma_sees(tmp_path):
    engines = {"gemma": on_llama_cpp(MODELS / "gemma4" / "model.gguf"), "ultravox": on_llama_cpp(MODELS / "ultravox")}
    engines["ultravox"]["family"] = "ultravox"  # its files' names do not say
    with running_app(write_profile(tmp_path, **engines), tmp_path / "data", env=VARIABLES) as app:

        def tokens(name, *parts):
            return ask(app.client(), *parts, model=name, max_tokens=2).usage.prompt_tokens

        servers = [app.engine_process(name).pid for name in engines]
        assert [capabilities(app, name)["family"] for name in engines] == ["gemma4", "ultravox"]
        with ThreadPoolExecutor(4) as pool:
            gemma = list(pool.map(lambda seconds: tokens("gemma", talk_of(seconds)), (0.6, 5, 30, 45)))
        assert gemma[3] - gemma[1] == pytest.approx(25 * 40, abs=50)
        assert tokens("gemma", image("house.png"), talk_of(5)) - gemma[1] in range(100, 290)
        # Each window of 30 s that a clip reaches into is 187 tokens. The server pads a short clip to two.
        assert [tokens("ultravox", talk_of(seconds)) // 187 for seconds in (45, 65)] == [2, 3]
        assert all(tokens(name, "<|audio|> <|image|> <turn|>") for name in engines)
        assert [app.engine_process(name).pid for name in engines] == servers


def test_a_hub_model_is_downloaded_once_at_its_revision_and_then_starts_with_no_hub(tmp_path):
    model, encoder = MODELS / "gemma4" / "model.gguf", MODELS / "gemma4" / "mmproj.gguf"
    files = {"tiny-BF16.gguf": model, "tiny-Q4_0.gguf": model, "mtp-tiny-Q4_0.gguf": model, "mmproj-Q8_0.gguf": encoder}
    profile = write_profile(tmp_path, chat=on_llama_cpp("maker/tiny-GGUF", revision="a" * 40))
    with hub_with(tmp_path / "home", "maker/tiny-GGUF", files) as (variables, downloads):
        run = run_command("download", "--profile", profile, "--data-dir", tmp_path, **VARIABLES, **variables)
    assert run.returncode == 0, run.stdout + run.stderr
    assert sorted(downloads) == [f"{'a' * 40}/mmproj-Q8_0.gguf", f"{'a' * 40}/tiny-Q4_0.gguf"]
    with running_app(profile, tmp_path, env=VARIABLES | variables) as app:
        assert capabilities(app, "chat")["max_clips"] == 4


def test_doctor_names_each_fault_of_a_llama_cpp_engine(tmp_path):
    (tmp_path / "cut.gguf").write_bytes((MODELS / "smollm2" / "model.gguf").read_bytes()[:5_000_000])
    engines = {
        "good": on_llama_cpp(MODELS / "smollm2", max_requests=1),
        "cut": on_llama_cpp(tmp_path / "cut.gguf"),
        "flag": on_llama_cpp(MODELS / "smollm2", args=["--fast"]),
        "pair": on_llama_cpp(MODELS / "smollm2", args=["--mmproj", str(MODELS / "gemma4" / "mmproj.gguf")]),
        # As wide as the model, so it loads, and only a picture shows that it does not belong.
        "alike": on_llama_cpp(MODELS / "smollm2", args=["--mmproj", str(MODELS / "smolvlm" / "mmproj.gguf")]),
    }
    flags = ["--profile", write_profile(tmp_path, **engines), "--data-dir", tmp_path, "--port", str(free_port())]
    said = run_command("doctor", *flags, **VARIABLES).stdout
    for finding in ("ok   Engine good.*Paris", "FAIL Engine cut.*cut off", "FAIL Engine flag.*--fast"):
        assert re.search(finding, said), said
    assert re.search("FAIL Engine pair.*another model", said), said
    assert "warn Engine alike: It gets no pictures" in said, said
    # conda-forge's build has no vector instructions, and one that is named by LLAMA_BIN should.
    assert bool(re.search("warn Engine good.*no vector instructions", said)) == (".venv-llama" in VARIABLES["PATH"])
