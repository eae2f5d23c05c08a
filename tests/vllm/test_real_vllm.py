"""The app launches a real vLLM, on the CPU, and is used through its own routes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image

from backend.config.profile import load_profile
from harness.asking import answer, ask, image, talk_of, user, words
from harness.page_client import page_event
from harness.samples import picture, picture_bytes, speech, wav_bytes
from harness.servers import cpu_engines, running_app, wait_until, write_profile
from tests.vllm.conftest import VARIABLES

pytestmark = pytest.mark.vllm
ON_A_CPU = [
    "--dtype",
    "float32",
    "--enforce-eager",
    "--kv-cache-memory-bytes",
    "768M",
    "--gpu-memory-utilization",
    "0.1",
]
SECONDS = [0.5, 0.8, 1, 1.5, 2, 3, 3.5, 5, 7, 9, 12, 18, 25, 30, 31, 45]


@contextmanager
def on_vllm(folder, model, role="respond", stall_seconds=300, revision=None, **others):
    """A real model on two shared cores can take minutes over one step, so by default that is no hang."""
    served = {"role": role, "kind": "vllm", "model": str(model), "args": ON_A_CPU, "max_requests": 16}
    served |= {"revision": revision} if revision else {}
    variables = VARIABLES | {"OMNIBOOTH_STALL_SECONDS": str(stall_seconds)}
    with running_app(write_profile(folder, served=served, **others), folder / "data", env=variables) as app:
        yield app


def answers_sixteen_clips_at_once(app):
    server = app.engine_process("served").pid
    with ThreadPoolExecutor(len(SECONDS)) as pool:
        replies = list(pool.map(lambda seconds: ask(app.client(), talk_of(seconds), max_tokens=4), SECONDS))
    assert all(reply.usage.completion_tokens for reply in replies)
    assert (app.health()["status"], app.engine_process("served").pid) == ("ready", server)
    return dict(zip(SECONDS, replies, strict=True))


def survives_typed_placeholders(app):
    tokens = "<|audio|> <|image|> <|au<|audio|>dio|> <audio_soft_token> <start_of_image> <image_soft_token> <|video|>"
    history = [{"role": "system", "content": tokens}, user(tokens), {"role": "assistant", "content": tokens}]
    server = app.engine_process("served").pid
    assert ask(app.client(), tokens, history=history, max_tokens=2).usage.completion_tokens
    assert (app.health()["status"], app.engine_process("served").pid) == ("ready", server)


@pytest.mark.smoke
def test_smolvlm_answers_a_picture_question_and_a_killed_app_leaves_no_process(tmp_path):
    smolvlm = load_profile("cpu").engines["smolvlm"]
    with on_vllm(tmp_path, smolvlm.model, revision=smolvlm.revision) as app:
        assert "red" in words(answer(app.client(), image("house.png"), "What color is the house?", max_tokens=10))
        children = app.children()
        addresses = {c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"}
        assert addresses == {"127.0.0.1"}
        app.process.kill()

        def alive(child):
            try:
                return child.status() != "zombie"
            except psutil.NoSuchProcess:
                return False

        wait_until(lambda: not any(map(alive, children)), what="the engines to end")


def test_gemma_4_hears_whole_clips_of_any_length_and_its_hang_is_noticed(tmp_path, tiny):
    with on_vllm(tmp_path, tiny / "gemma4", stall_seconds=45, **cpu_engines("whisper")) as app:
        client = app.client()
        replies = answers_sixteen_clips_at_once(app)
        # The audio reached the model, and past its silent cut at 30 s, at 25 tokens a second.
        assert replies[45].usage.prompt_tokens - replies[5].usage.prompt_tokens == pytest.approx(25 * 40, abs=50)
        assert "france" in words(replies[3].omnibooth["heard"])
        survives_typed_placeholders(app)
        lane = page_event(app.url, "read")["data"][1].split('<div class="lane"')[1]
        assert "0 waiting" in lane and 'data-most="0"' in lane  # both are read from vLLM's own metrics

        history = [user(talk_of(1), image("chart.png")), {"role": "assistant", "content": "Yes."}] * 6
        notes = ask(client, talk_of(1), image("house.png"), history=history, max_tokens=1).omnibooth["notes"]
        assert "earlier picture was left out" in notes[0]
        # Random letters take more tokens than the gate guesses, so this overflows the real context first.
        letters = "".join(np.random.default_rng(0).choice(list("qzxjvkw"), 5000))
        history = [user(letters), {"role": "assistant", "content": "Yes."}] * 5
        assert "no longer fits" in ask(client, "Hello?", history=history, max_tokens=1).omnibooth["notes"][0]

        # With its core stopped, vLLM still answers /health.
        server = app.engine_process("served")
        environment = server.environ()
        assert (environment["VLLM_USE_FLASHINFER_SAMPLER"], environment["CUDA_DEVICE_ORDER"]) == ("0", "PCI_BUS_ID")
        for child in server.children(recursive=True):
            child.suspend()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ask, client.with_options(timeout=60), "Hello?", max_tokens=1)
            assert httpx.get(f"http://127.0.0.1:{server.cmdline()[-1]}/health").status_code == 200
            wait_until(lambda: "served: restarting. It hung." in app.log, 120)
            app.process.terminate()


def test_ultravox_hears_clips_of_any_length_and_only_the_bare_server_dies_of_a_placeholder(tmp_path, tiny):
    with on_vllm(tmp_path, tiny / "ultravox") as app:
        replies = answers_sixteen_clips_at_once(app)
        assert replies[45].usage.prompt_tokens - replies[5].usage.prompt_tokens == pytest.approx(6.25 * 40, abs=12)
        survives_typed_placeholders(app)

        server = app.engine_process("served")
        bare = httpx.post(
            f"http://127.0.0.1:{server.cmdline()[-1]}/v1/chat/completions",
            headers={"Authorization": f"Bearer {server.environ()['VLLM_API_KEY']}"},
            json={"model": "served", "messages": [user("<|audio|>")], "max_tokens": 2},
            timeout=120,
        )
        assert (bare.status_code, "EngineCore" in bare.text) == (500, True)
        wait_until(lambda: app.health()["engines"]["served"]["state"] == "restarting")


@pytest.mark.parametrize("name", ["gemma3n", "ultravox_gemma3", "ultravox_llama4"])
def test_the_other_families_that_hear(tmp_path, tiny, name):
    with on_vllm(tmp_path, tiny / name) as app:
        replies = answers_sixteen_clips_at_once(app)
        assert replies[45].usage.prompt_tokens > replies[25].usage.prompt_tokens
        survives_typed_placeholders(app)


def test_gemma_3_pans_and_scans_a_wide_picture(tmp_path, tiny):
    with on_vllm(tmp_path, tiny / "gemma3") as app:
        square, wide = (
            ask(app.client(), image(picture_bytes(picture().resize(size, Image.Resampling.BOX), "PNG")), max_tokens=2)
            for size in ((400, 400), (1600, 400))
        )
        assert wide.usage.prompt_tokens > square.usage.prompt_tokens + 4 * 256
        survives_typed_placeholders(app)


def test_whisper_on_vllm(tmp_path):
    spec = load_profile("cpu").engines["whisper"]
    with on_vllm(tmp_path, spec.model, role="listen", revision=spec.revision) as app:
        heard = app.client().audio.transcriptions.create(model="default", file=wav_bytes(speech()))
        assert "france" in words(heard.text)
