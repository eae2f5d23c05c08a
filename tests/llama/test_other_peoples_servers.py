"""kind = "remote", on a real llama-server and a real Ollama that the app did not start."""

import os
import subprocess

import pytest

from harness.asking import answer, ask, image, user, words
from harness.servers import ROOT, running_app, running_server, wait_until, write_profile
from tests.llama.conftest import BIN, MODELS, VARIABLES

pytestmark = pytest.mark.llama
OLLAMA = ROOT / ".venv-ollama" / "bin" / "ollama"
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


def remote(url, model, **keys):
    return {"role": "respond", "kind": "remote", "model": model, "urls": [f"{url}/v1"], **keys}


def test_a_llama_server_with_a_key_sees_pictures_with_no_family_named(tmp_path):
    files = ["-m", MODELS / "smolvlm" / "model.gguf", "--mmproj", MODELS / "smolvlm" / "mmproj.gguf"]
    command, variables = [f"{BIN}/llama-server", *files, "--api-key", "theirs"], VARIABLES | {"KEY": "theirs"}
    with running_server(lambda port: [*command, "--port", port], env=VARIABLES) as url:
        engines = {"chat": remote(url, "anything", api_key_env="KEY"), "keyless": remote(url, "anything")}
        with running_app(write_profile(tmp_path, **engines), tmp_path, env=variables, ready=False) as app:
            wait_until(lambda: app.health()["engines"]["chat"]["state"] == "ready", 900)
            assert "red" in words(answer(app.client(), image("house.png"), "What color is the house?"))
            assert "api_key_env" in app.health()["engines"]["keyless"]["detail"]


def test_ollama_answers_and_what_its_context_cannot_hold_is_left_out_with_a_note(tmp_path):
    (tmp_path / "Modelfile").write_text(f'FROM {MODELS / "smollm2" / "model.gguf"}\nTEMPLATE """{CHATML}"""\n')
    own = {"HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "512"}
    with running_server(lambda port: ["env", f"OLLAMA_HOST=127.0.0.1:{port}", OLLAMA, "serve"], "/", own) as url:
        for name in ("smol", "another"):
            command = [OLLAMA, "create", name]
            subprocess.run(command, cwd=tmp_path, env=os.environ | own | {"OLLAMA_HOST": url}, check=True, timeout=120)
        engines = {"chat": remote(url, "smol"), "typo": remote(url, "smoll")}
        with running_app(write_profile(tmp_path, **engines), tmp_path / "data", env=VARIABLES, ready=False) as app:
            wait_until(lambda: app.health()["engines"]["chat"]["state"] == "ready", 900)
            assert "paris" in words(answer(app.client(), "What is the capital of France?"))
            history = [user("Tell me about the sea. " * 10), {"role": "assistant", "content": "It is wet."}] * 12
            reply = ask(app.client(), "Hello?", history=history, max_tokens=1)
            assert "no longer fits" in reply.omnibooth["notes"][0]
            assert "smol:latest" in app.health()["engines"]["typo"]["detail"]
