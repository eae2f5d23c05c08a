"""The gate against vLLM-Omni's own validator."""

from itertools import product

import httpx
import pytest

from backend.config.profile import EngineSpec
from backend.gate.capabilities import Task
from backend.media.data_urls import to_data_url
from backend.voices.catalogue import bundled_voices
from harness.asking import enrol
from harness.servers import running_server
from tests.fakes import app_with, fake_listener
from tests.vllm.conftest import VARIABLES, vllm_python

pytestmark = pytest.mark.vllm
ADA = bundled_voices()["ada"].reference
OPTIONS = [
    {},
    {"instructions": "Warm and slow."},
    {"instructions": "x" * 501},
    {"x_vector_only_mode": True},
    {"x_vector_only_mode": False},
    {"ref_text": ADA.text},
    {"language": "fr", "instructions": "Brisk."},
    {"language": "French"},
    {"language": "sw"},
    {"speed": 1.5},
    {"speed": 0.5, "instructions": "Low."},
]


@pytest.fixture(scope="module")
def omni(tmp_path_factory):
    folder = tmp_path_factory.mktemp("omni")
    with running_server(lambda port: vllm_python("omni_routes.py", port, folder), "/base/log", VARIABLES) as url:
        yield url


@pytest.mark.parametrize(
    ("variant", "task", "voices_that_work"),
    [
        ("base", Task.CLONE, {"default", "bundled", "stored", "inline", "inline with a label"}),
        ("custom_voice", Task.PRESET, {"default", "preset"}),
        ("voice_design", Task.DESIGN, {"default"}),
    ],
)
def test_what_the_gate_admits_is_accepted_and_a_mismatch_never_arrives(omni, tmp_path, variant, task, voices_that_work):
    ears = fake_listener(ADA.text)
    speaker = EngineSpec(role="speak", kind="remote", model=str(tmp_path), urls=[f"{omni}/{variant}/v1"])
    with app_with(tmp_path, {"ears": ears}, specs={"ears": ears.spec(), "tts": speaker}) as app, httpx.Client() as http:
        assert app.fleet.loaded("speak")["tts"].task == task
        inline = {"ref_audio": to_data_url(ADA.wav, "audio/wav")}
        voices = {
            "default": {"voice": "default"},
            "preset": {"voice": "Ryan"},
            "bundled": {"voice": "milo"},
            "stored": {"voice": enrol(app, "me", ADA.wav).json().get("id", "ada")},
            "inline": inline,
            "inline with a label": {**inline, "voice": "alloy"},
            "unknown": {"voice": "nobody"},
        }
        probes, admitted = len(http.get(f"{omni}/{variant}/log").json()), []
        for kind, stated, options in product(voices, [None, *Task], OPTIONS):
            body = {"input": "Hello there.", "response_format": "wav", "task_type": stated, **voices[kind], **options}
            response = http.post(f"{app.url}/v1/audio/speech", json=body, headers={"X-Visitor": "me"}, timeout=60)
            assert response.status_code in (200, 400), (kind, stated, options, response.text)
            if response.is_success:
                assert stated in (None, task)
                admitted.append(kind)
        assert http.get(f"{omni}/{variant}/log").json()[probes:] == [200] * len(admitted)
        assert set(admitted) == voices_that_work
