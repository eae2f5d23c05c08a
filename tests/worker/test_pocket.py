"""The Pocket TTS adapter on the real package. Its weights are gated, so these are small and random."""

import hashlib
import json
import os
import string
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import yaml
from huggingface_hub.constants import HF_HUB_CACHE
from tokenizers import Tokenizer, models

from backend.config.profile import EngineSpec, load_profile
from backend.errors import SetupError
from backend.events import Progress
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, decode_audio, resample
from backend.media.data_urls import to_data_url
from backend.media.output import to_wav
from backend.worker import pocket
from backend.worker.loading import load_model
from backend.worker.requests import SpeechBody
from harness.samples import example, speech
from harness.servers import ROOT, free_port

pytestmark = pytest.mark.slow

CLONE = load_profile("cpu").engines["clone"]
KOKORO, REVISION = CLONE.fallback.split("@")
START = """
import json, sys
from backend.config.profile import load_profile
from backend.worker.loading import load_model
can = load_model(load_profile("cpu").engines["clone"], None, lambda *_: None).capabilities
print(json.dumps({"model": can.model, "note": can.note, "advice": can.advice[0], "torch": "torch" in sys.modules}))
"""


def quietly(*_):
    pass


@pytest.fixture(scope="module")
def random_pocket(tmp_path_factory):
    import torch

    threads = torch.get_num_threads()  # the package lowers it for the whole process
    from pocket_tts import TTSModel
    from pocket_tts.utils.config import CONFIGS_DIR
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("weights")
    letters = {letter: number for number, letter in enumerate(string.printable)}
    Tokenizer(models.BPE(letters, [])).save(str(folder / "tokenizer.json"))
    config = yaml.safe_load((CONFIGS_DIR / "english.yaml").read_bytes())
    del config["weights_path"]
    config["flow_lm"]["flow"] = {"depth": 1, "dim": 32}
    config["flow_lm"]["transformer"] |= {"d_model": 64, "num_heads": 2, "num_layers": 1}
    config["flow_lm"]["lookup_table"] |= {
        "dim": 64,
        "n_bins": len(letters),
        "tokenizer_path": str(folder / "tokenizer.json"),
    }
    config["mimi"]["seanet"]["n_filters"] = 4
    config["mimi"]["transformer"] |= {"num_layers": 1, "dim_feedforward": 32}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    torch.manual_seed(0)
    model = TTSModel.load_model(config=folder / "config.yaml")
    torch.nn.init.normal_(model.flow_lm.speaker_proj_weight)  # zeros would make every reference alike
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"weights_path": "model.safetensors"}))
    yield EngineSpec(role="speak", kind="embedded", model=str(folder), family="pocket-tts")
    torch.set_num_threads(threads)


def test_a_voice_is_learned_once_and_kept_for_the_next_start(random_pocket, tmp_path):
    wav = to_wav(resample(speech(), LISTEN_RATE, SPEAK_RATE), SPEAK_RATE)
    body = SpeechBody(input="Hello there.", task_type="Base", ref_audio=to_data_url(wav, "audio/wav"), ref_text="Any")
    step, first = pocket.Pocket(random_pocket, tmp_path, quietly).speak(body)
    (second,) = pocket.Pocket(random_pocket, tmp_path, quietly).speak(body)
    assert isinstance(step, Progress)
    for sound in (first, second):
        assert sound.dtype == np.float32 and 0 < np.abs(sound).max() <= 1
    (file,) = tmp_path.iterdir()
    assert file.name.startswith(hashlib.sha256(wav).hexdigest())


def test_random_weights_fail_the_check_and_the_fallback_says_so(random_pocket, tmp_path):
    capabilities = load_model(
        random_pocket.model_copy(update={"fallback": CLONE.fallback}), tmp_path, quietly
    ).capabilities
    assert (capabilities.model, capabilities.resemblance_only) == (KOKORO, True)
    assert "could not be understood" in capabilities.advice[0]


def test_a_model_that_says_the_sentence_passes_the_check(random_pocket, tmp_path, monkeypatch):
    said = decode_audio(example("capital.flac").read_bytes(), 10, SPEAK_RATE)
    monkeypatch.setattr(pocket, "_CHECK_SENTENCE", "What is the capital of France?")
    monkeypatch.setattr(pocket.Pocket, "_say", lambda *_: said)
    capabilities = load_model(random_pocket, tmp_path, quietly).capabilities
    assert (capabilities.family, capabilities.note, capabilities.resemblance_only) == ("pocket-tts", "", False)


def test_damaged_weights_without_a_fallback_are_a_setup_error(random_pocket, tmp_path):
    (tmp_path / "config.yaml").write_bytes(Path(random_pocket.model, "config.yaml").read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"broken off")
    with pytest.raises(SetupError, match="could not be loaded"):
        load_model(random_pocket.model_copy(update={"model": str(tmp_path)}), tmp_path, quietly)


@pytest.fixture
def start_with_hub(tmp_path):
    """Starts the cpu profile's cloner in a new process, on a machine that has started it once before."""
    load_model(CLONE.model_copy(update={"model": KOKORO, "revision": REVISION}), tmp_path, quietly)
    kokoro = f"models--{KOKORO.replace('/', '--')}"
    (tmp_path / kokoro).symlink_to(Path(HF_HUB_CACHE, kokoro))

    def start(port):
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        environment = os.environ | hub | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "PYTHONDONTWRITEBYTECODE": ""}
        return json.loads(subprocess.check_output([sys.executable, "-c", START], env=environment, cwd=ROOT))

    return start


def test_a_refused_download_falls_back_and_never_asks_for_the_variant_that_cannot_clone(start_with_hub):
    asked = []

    class GatedHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            started = start_with_hub(hub.server_port)
        finally:
            hub.shutdown()
    assert (started["model"], started["torch"]) == (KOKORO, False)
    assert started["note"] == "In use: Kokoro's voice match."
    assert "refused" in started["advice"] and "HF_TOKEN" in started["advice"]
    assert [path.partition("/resolve/")[0] for path in asked] == ["/kyutai/pocket-tts"]


def test_a_later_start_needs_no_network(start_with_hub):
    started = start_with_hub(free_port())
    assert started["model"] == KOKORO and "could not be downloaded" in started["advice"]
