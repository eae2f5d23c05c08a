"""Batching and survival, on the real models."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import jiwer
import numpy as np
import openai
import pytest

from backend.worker.scheduler import BLOCK
from benchmarks.soak import Soak, metric, shared_batches
from harness.asking import answer, ask, ask_aloud, image, transcribe, user, words
from harness.samples import example, silence, speech, wav_bytes
from harness.servers import wait_until

pytestmark = pytest.mark.slow


def same_together_as_alone(app, engine, work, inputs):
    before = shared_batches(app, engine)
    with ThreadPoolExecutor(len(inputs)) as pool:
        together = list(pool.map(work, inputs))
    assert shared_batches(app, engine) > before
    assert jiwer.wer([work(each) for each in inputs], together) <= 0.02


def test_transcripts_do_not_depend_on_their_batch(cpu_app, client):
    names = ["capital.flac", "sky.flac", "bridge.flac", "colour.flac"]
    clips = [example(name).read_bytes() for name in names * 2]
    clips.append(wav_bytes(np.concatenate([part for name in names for part in (speech(name), silence(1))])))
    same_together_as_alone(cpu_app, "whisper", lambda clip: transcribe(client, clip), clips)
    assert metric(cpu_app, "omnibooth_batch_padding_total", engine="whisper") > 0


def test_answers_do_not_depend_on_their_batch(cpu_app, client):
    questions = ["Describe rain.", "Tell me about the history of bread in Europe. " * 3, "Name three birds.", "Hi!"]
    same_together_as_alone(cpu_app, "smollm", lambda question: answer(client, question, max_tokens=16), questions)


def test_picture_answers_do_not_depend_on_their_batch_and_reuse_the_picture(cpu_app, client):
    questions = ["Describe the tree.", "Describe the sky.", "Describe the roof."]
    same_together_as_alone(
        cpu_app, "smolvlm", lambda q: answer(client, image("house.png"), q, max_tokens=10), questions
    )
    first_turn = ask(client, image("house.png"), questions[0], max_tokens=1).usage.prompt_tokens
    before = metric(cpu_app, "omnibooth_reused_tokens_total", engine="smolvlm")
    history = [user(image("house.png"), questions[0]), {"role": "assistant", "content": "It is green."}]
    ask(client, "And the sun?", history=history, max_tokens=1)
    reused = metric(cpu_app, "omnibooth_reused_tokens_total", engine="smolvlm") - before
    assert reused >= first_turn // BLOCK * BLOCK >= 64  # every whole block of it, which is the picture at least


def test_a_newcomer_joins_a_running_batch_and_a_cancelled_turn_leaves_it(cpu_app, client):
    with ask(client, "Write a very long story about a fox.", stream=True, max_tokens=2000):
        assert "paris" in words(answer(client, "What is the capital of France?"))
        assert metric(cpu_app, "omnibooth_engine_requests", engine="smollm") == 1
    wait_until(lambda: metric(cpu_app, "omnibooth_engine_requests", engine="smollm") == 0)
    before = shared_batches(cpu_app, "smollm")
    answer(client, "Describe snow.")
    assert shared_batches(cpu_app, "smollm") - before <= 2


def test_a_turn_waits_for_a_killed_engine_and_is_answered(cpu_app, client):
    before = metric(cpu_app, "omnibooth_engine_restarts_total", engine="whisper")
    cpu_app.engine_process("whisper").kill()
    assert "blue" in words(transcribe(client, example("sky.flac").read_bytes()))
    assert metric(cpu_app, "omnibooth_engine_restarts_total", engine="whisper") == before + 1
    assert metric(cpu_app, "omnibooth_stage_seconds_count", stage="listening") > 0


def test_a_turn_on_a_frozen_engine_is_retried_on_its_successor_and_text_goes_on(cpu_app, client):
    frozen, turn = cpu_app.engine_process("piper"), SimpleNamespace(text="")
    frozen.suspend()
    with ThreadPoolExecutor(1) as pool:
        spoken = pool.submit(ask_aloud, client, "What is the capital of France?", voice="john", into=turn)
        wait_until(lambda: "Paris" in turn.text)
        assert not turn.pcm
        assert spoken.result().pcm
    assert not frozen.is_running()


def test_a_reply_that_its_engine_leaves_midway_ends_clearly_and_keeps_its_text(cpu_app, client):
    text = ""
    with pytest.raises(openai.APIError, match='"smollm" stopped in the middle'):
        for chunk in ask(client, "Write a very long story about a fox.", stream=True, max_tokens=2000):
            if chunk.choices[0].delta.content and not text:
                cpu_app.engine_process("smollm").kill()
            text += chunk.choices[0].delta.content or ""
    assert text
    assert httpx.get(cpu_app.url).status_code == 200
    assert httpx.get(f"{cpu_app.url}/health").status_code == 503


def test_every_kind_of_turn_is_served_beside_a_heavy_and_greedy_client(cpu_app, client):
    outcomes = Soak(cpu_app).beside_the_greedy(turns=8, heavy=1).outcomes
    assert (sum(outcomes.values()), [outcome for outcome in outcomes if outcome[0].isupper()]) == (9, [])


def test_a_short_soak(cpu_app, client):
    processes = len(cpu_app.children())
    report = Soak(cpu_app).run(turns=24, visitors=12, kills=["whisper"])
    outcomes = report.outcomes
    assert (outcomes["cancelled"], report.ran_on) == (3, [])
    assert not [outcome for outcome in outcomes if outcome[0].isupper()]
    assert sum(outcomes.values()) == 24
    wait_until(lambda: metric(cpu_app, "omnibooth_turns_running") == 0)
    assert len(cpu_app.children()) == processes


def test_a_held_model_stops_and_goes_on_even_if_it_is_never_let_go(cpu_app, client):
    worker = cpu_app.engine_process("smollm")
    url = f"http://127.0.0.1:{worker.cmdline()[worker.cmdline().index('smollm') + 1]}"
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {worker.environ()['VLLM_API_KEY']}"}) as engine:
        request = {"messages": [user("Hello")], "max_tokens": 4}
        with engine.stream("POST", "/hold") as hold:
            next(lines := hold.iter_lines())
            with pytest.raises(httpx.ReadTimeout):
                engine.post("/v1/chat/completions", json=request, timeout=0.7)
            assert engine.post("/v1/chat/completions", json=request, timeout=60).json()["choices"]
            lines.close()
